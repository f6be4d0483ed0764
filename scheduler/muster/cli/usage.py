"""`muster usage` reports the hours of each resource that queues and namespaces have used."""

import sys
import time
from enum import StrEnum
from typing import Annotated

from typer import Option

from muster.cli import readonly_common
from muster.cli.options import CONFIGMAP, ConfigMap, Context, Kubeconfig, UsageConfigMap, split_commas, split_configmap
from muster.model.errors import InputError
from muster.model.usage import USAGE_CONFIGMAP


class UsageFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def usage(
    since: Annotated[str, Option(metavar="TIME", help="A date, or a duration ago. Its whole day counts.")] = "30d",
    until: Annotated[
        str | None, Option(metavar="TIME", help="Likewise. A date means the start of that day. Default: now.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Any of queue, namespace, day and month. Default: queue.")
    ] = None,
    output: Annotated[UsageFormat, Option("--output", "-o", help="The form of the output.")] = UsageFormat.TEXT,
    configmap: ConfigMap = CONFIGMAP,
    usage_configmap: UsageConfigMap = USAGE_CONFIGMAP,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Report the hours of each resource that were used, by queue or namespace. Days are in UTC."""
    from muster.cli.times import moment_or_age
    from muster.explain.display import terminal
    from muster.explain.display.usage import as_csv, render
    from muster.explain.usage_report import DIMENSIONS, days_between, read_usage, usage_report
    from muster.kube.usage_store import UsageStore

    now, dimensions = time.time(), list(dict.fromkeys(split_commas(by))) or ["queue"]
    if unknown := [each for each in dimensions if each not in DIMENSIONS]:
        raise InputError(f"--by: {unknown[0]!r:.60} is not one of {', '.join(DIMENSIONS)}")
    start, end = moment_or_age("--since", since, now), moment_or_age("--until", until or "0", now)
    if start > end:
        raise InputError(f"--since is after {'--until' if until else 'the present'}")
    days, namespace = days_between(start, end, now), split_configmap(configmap)[0]
    stored = readonly_common.run_with_client(
        kubeconfig, context, lambda api: read_usage(UsageStore(api, namespace, usage_configmap), days)
    )
    report = usage_report(stored, days, dimensions, now)
    if output is UsageFormat.JSON:
        terminal.show_json(report)
    elif output is UsageFormat.CSV:
        sys.stdout.write(as_csv(report))
        sys.stderr.writelines(f"Warning: {note}\n" for note in report.notes)
    else:
        terminal.show(render(report))
