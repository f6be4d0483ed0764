"""`muster jobs` lists the work that runs, waits or is held."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from muster.cli import readonly_common
from muster.cli.completion import complete_queues
from muster.cli.options import CONFIGMAP, AllNamespaces, ConfigMap, Context, Kubeconfig, Namespace, SchedulerNames
from muster.cli.readonly_common import Format, Output, SnapshotFile
from muster.model.errors import InputError

if TYPE_CHECKING:
    from muster.explain.job_list import JobList

_LEAST_PAUSE_S = 2.0
_PAUSE_FACTOR = 4
"""`--watch` pauses this many times as long as a listing took, so that it is no burden on a large cluster."""


def jobs(
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    queue: Annotated[
        str | None, Option(help="Only the work of this queue, and of those below it.", autocompletion=complete_queues)
    ] = None,
    watch: Annotated[bool, Option("--watch", "-w", help="List again whenever something has changed.")] = False,
    output: Output = Format.TEXT,
    snapshot: SnapshotFile = None,
    configmap: ConfigMap = CONFIGMAP,
    scheduler_name: SchedulerNames = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List running, waiting and held work, with its queue, size, wait, expected start and reason."""
    from muster.explain.display import terminal
    from muster.explain.display.jobs import render
    from muster.explain.job_list import job_list
    from muster.explain.loading import load_engine
    from muster.explain.snapshot import Snapshot

    if watch and snapshot:
        raise InputError("--watch needs a cluster: a snapshot does not change")

    def read() -> "JobList":
        if snapshot:
            cluster, where, whole = Snapshot.load(snapshot), namespace, True
        else:
            cluster, where, whole = readonly_common.run_with_client(
                kubeconfig,
                context,
                lambda api: readonly_common.take_allowed_snapshot(api, configmap, namespace, all_namespaces),
            )
        loaded = load_engine(cluster, readonly_common.settings(scheduler_name))
        return job_list(cluster, loaded, None if all_namespaces else where, queue, whole)

    for listing in _changes(read) if watch else [read()]:
        if output is Format.JSON:
            terminal.show_json(listing)
        else:
            table = render(listing, with_namespace=all_namespaces or bool(snapshot and not namespace))
            terminal.show([*table, *([""] if watch else [])], widest=200)
        sys.stdout.flush()


def _changes(read: Callable[[], "JobList"]) -> Iterator["JobList"]:
    """Yields the first listing, and each later one that differs in more than its times."""
    shown = None
    while True:
        began, listing = time.monotonic(), read()
        rows = {(row.kind, row.namespace, row.name, row.state, row.queue, row.pods, row.reason) for row in listing.jobs}
        if rows != shown:
            shown = rows
            yield listing
        time.sleep(max(_LEAST_PAUSE_S, _PAUSE_FACTOR * (time.monotonic() - began)))
