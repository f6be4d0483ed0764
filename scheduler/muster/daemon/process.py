"""The process around the daemon: its event loop, its port, its signals and its garbage collector."""

import contextlib
import gc

import structlog
import uvloop

from muster.daemon.daemon import Daemon
from muster.daemon.metrics import Metrics
from muster.daemon.options import Options
from muster.daemon.server import Pulse, serving, verdict
from muster.kube import signals
from muster.kube.api import connect

log = structlog.get_logger()

_GC_THRESHOLDS = 20_000, 5, 20
"""Events make many short-lived objects and few cycles, so Python's default of 700 would collect in vain."""


def serve(options: Options) -> None:
    gc.freeze()  # What has been imported stays, so no collection need look at it.
    gc.set_threshold(*_GC_THRESHOLDS)
    gc.enable()
    uvloop.run(_serve(options))


async def _serve(options: Options) -> None:
    stop = signals.termination()
    async with connect(options.cluster) as api:
        log.info("starting", server=api.server, names=sorted(options.settings.scheduler_names))
        daemon, pulse = Daemon(options, api), Pulse()
        routes = {
            "/healthz": lambda: verdict(pulse.trouble()),
            "/readyz": lambda: verdict("stopping" if stop.is_set() else pulse.ask(daemon.trouble)),
            "/metrics": Metrics(daemon, pulse).scrape,
        }
        with contextlib.ExitStack() as ports:
            for host, port in options.addresses:
                ports.enter_context(serving(host, port, routes))
            await daemon.run(stop)
