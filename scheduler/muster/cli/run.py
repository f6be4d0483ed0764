"""`muster run` runs the scheduler and its controllers."""

import contextlib
import gc
import logging
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from muster.cli.options import (
    CONFIGMAP,
    ConfigMap,
    Context,
    Kubeconfig,
    SchedulerNames,
    UsageConfigMap,
    split_commas,
    split_configmap,
)
from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.usage import USAGE_CONFIGMAP

_SWITCHES = {"leader-elect", "controllers", "evict"}
_IGNORED_SWITCHES = {
    "alsologtostderr",
    "cache-dumper",
    "csi-storage",
    "enable-healthz",
    "enable-metrics",
    "enable-pprof",
    "logtostderr",
    "priority-class",
}
_IGNORED_FLAGS = {
    "ca-cert-file",
    "cache-dump-dir",
    "feature-gates",
    "ignored-provisioners",
    "leader-elect-resource-lock",
    "leader-elect-resource-name",
    "lock-object-namespace",
    "log-flush-frequency",
    "minimum-feasible-nodes",
    "minimum-percentage-nodes-to-find",
    "node-worker-threads",
    "percentage-nodes-to-find",
    "plugins-dir",
    "resync-period",
    "schedule-period",
    "tls-cert-file",
    "tls-private-key-file",
    "v",
    "vmodule",
}
_BOOLEANS = {"true": "", "t": "", "1": "", "false": "no-", "f": "no-", "0": "no-"}

_CLUSTER, _SERVING, _REPLICAS = "Cluster", "Health and logs", "Replicas"


class LogFormat(StrEnum):
    AUTO = "auto"
    JSON = "json"
    CONSOLE = "console"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def arguments(words: list[str]) -> list[str]:
    """Translates Go's `--switch=false`, and sets aside those of Volcano's flags that have no effect here."""
    translated, rest = [], iter(words)
    for word in rest:
        name, equals, value = word.lstrip("-").partition("=") if word.startswith("-") else ("", "", "")
        if name in _SWITCHES and value.lower() in _BOOLEANS:
            translated.append(f"--{_BOOLEANS[value.lower()]}{name}")
        elif name in _IGNORED_SWITCHES | _IGNORED_FLAGS:
            translated.append(f"--no-effect={name}")
            if name in _IGNORED_FLAGS and not equals:
                next(rest, None)
        elif word != "2>&1":  # Volcano's chart passes this as an argument.
            translated.append(word)
    return translated


def _option(text: str, panel: str | None = None, metavar: str | None = None) -> object:
    return Option(help=text, rich_help_panel=panel, metavar=metavar)


def run(
    scheduler_name: SchedulerNames = None,
    default_queue: Annotated[str, _option("The queue of work that names none.")] = "default",
    node_selector: Annotated[
        list[str] | None, _option("Use only nodes with one of these labels. Repeatable.", metavar="KEY:VALUE")
    ] = None,
    configmap: ConfigMap = CONFIGMAP,
    usage_configmap: UsageConfigMap = USAGE_CONFIGMAP,
    scheduler_conf: Annotated[Path | None, _option("Read the configuration from this file instead.")] = None,
    evict: Annotated[bool, _option("With --no-evict, what would be evicted is only reported.")] = True,
    min_reservation_wait: Annotated[
        str, _option("No gang gets a reservation sooner, whatever it asks for.", metavar="DURATION")
    ] = "0",
    reservation_horizon: Annotated[
        str, _option("A reservation that starts later than this holds less room.", metavar="DURATION")
    ] = "12h",
    shadow: Annotated[bool, Option("--shadow", help="Write nothing; log what would have been done.")] = False,
    controllers: Annotated[bool, _option("Run the controllers for Jobs, Commands and PodGroups.")] = True,
    command_namespace: Annotated[
        list[str] | None,
        _option(
            "Honour Queue Commands from here. Repeatable. Default: default and the ConfigMap's.",
            metavar="NAME",
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    master: Annotated[str | None, _option("The API server, instead of the kubeconfig's.", _CLUSTER)] = None,
    kube_api_qps: Annotated[float, _option("Requests a second; 0 is no limit.", _CLUSTER)] = 500,
    kube_api_burst: Annotated[int, _option("Requests at once, above that rate.", _CLUSTER)] = 1000,
    leader_elect: Annotated[bool, _option("Write only while holding a Lease.", _REPLICAS)] = True,
    leader_elect_resource_namespace: Annotated[
        str | None, _option("Where the Leases are. Default: the ConfigMap's namespace.", _REPLICAS)
    ] = None,
    leader_elect_lease_duration: Annotated[
        str, _option("How long a standby waits for a silent leader.", _REPLICAS, "DURATION")
    ] = "15s",
    leader_elect_renew_deadline: Annotated[
        str, _option("How long a leader writes without renewing.", _REPLICAS, "DURATION")
    ] = "10s",
    leader_elect_retry_period: Annotated[str, _option("The time between renewals.", _REPLICAS, "DURATION")] = "2s",
    listen_address: Annotated[
        str, _option("Where /healthz, /readyz and /metrics are served.", _SERVING, "[HOST]:PORT")
    ] = ":8080",
    healthz_address: Annotated[
        str | None, _option("Serve them here too, for Volcano's probes.", _SERVING, "[HOST]:PORT")
    ] = None,
    log_format: Annotated[LogFormat, _option("auto is console on a terminal.", _SERVING)] = LogFormat.AUTO,
    log_level: Annotated[LogLevel, _option("The least that is logged.", _SERVING)] = LogLevel.INFO,
    no_effect: Annotated[list[str] | None, Option(hidden=True)] = None,
) -> None:
    """Schedule pods until SIGTERM."""
    gc.disable()  # The imports make no garbage and are most of the start-up. `process.serve` enables it again.
    with _hidden("rich"):  # structlog would import it for coloured tracebacks, which the daemon does not print.
        import structlog

    from muster.daemon import logs, process
    from muster.daemon.options import Options
    from muster.kube.credentials import ConnectionOptions
    from muster.kube.lease import Timing
    from muster.state.settings import Settings

    namespace, name = split_configmap(configmap)
    timing = Timing(
        _duration("--leader-elect-lease-duration", leader_elect_lease_duration),
        _duration("--leader-elect-renew-deadline", leader_elect_renew_deadline),
        _duration("--leader-elect-retry-period", leader_elect_retry_period),
    )
    if not timing.duration > timing.renew_deadline > timing.retry_period > 0:
        raise InputError("the lease duration must be above the renew deadline, and that above the retry period")
    options = Options(
        connection=ConnectionOptions(kubeconfig, context, master),
        settings=Settings(
            scheduler_names=frozenset(split_commas(scheduler_name)) or Settings().scheduler_names,
            default_queue=default_queue,
            node_selector=tuple(map(_label, split_commas(node_selector))),
            evict=evict,
            patience_floor=_duration("--min-reservation-wait", min_reservation_wait),
            reservation_horizon=_duration("--reservation-horizon", reservation_horizon),
        ),
        addresses=tuple(dict.fromkeys(map(_address, filter(None, [listen_address, healthz_address])))),
        qps=kube_api_qps,
        burst=kube_api_burst,
        configmap=name,
        namespace=namespace,
        usage_configmap=usage_configmap,
        configuration_file=scheduler_conf,
        election=timing if leader_elect else None,
        lease_namespace=leader_elect_resource_namespace or namespace,
        controllers=controllers,
        command_namespaces=frozenset(split_commas(command_namespace) or ["default", namespace]),
        shadow=shadow,
    )
    as_json = log_format is LogFormat.JSON or (log_format is LogFormat.AUTO and not sys.stderr.isatty())
    logs.configure(as_json, logging.getLevelNamesMapping()[log_level.upper()])
    for flag in no_effect or ():
        structlog.get_logger().warning(f"Volcano's flag --{flag} has no effect in muster")
    process.serve(options)


@contextlib.contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Makes an import of that module fail, unless it has been imported already."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not sys.modules[module]:
            del sys.modules[module]


def _duration(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def _label(text: str) -> tuple[str, str]:
    key, separator, value = text.replace("=", ":", 1).partition(":")
    if not key or not separator:
        raise InputError(f"--node-selector: {text!r} is not a label such as pool:gpu")
    return key.strip(), value.strip()


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > 5 or int(port) > 65535:
        raise InputError(f"{text!r} is not an address to listen on, such as :8080 or 127.0.0.1:0")
    return host.strip("[]"), int(port)
