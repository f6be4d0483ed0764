"""The process around the daemon: its event loop, its port and its signals."""

import asyncio
import contextlib

import structlog
import uvloop

from muster.daemon.daemon import Daemon
from muster.daemon.gc_tuning import tame_collector
from muster.daemon.logs import loop_error
from muster.daemon.metrics import Metrics
from muster.daemon.options import Options
from muster.daemon.server import LoopMonitor, serving, verdict
from muster.kube import signals
from muster.kube.api import connect

log = structlog.get_logger()


def serve(options: Options) -> None:
    tame_collector()
    uvloop.run(_serve(options))


async def _serve(options: Options) -> None:
    asyncio.get_running_loop().set_exception_handler(loop_error)
    stop = signals.termination()
    async with connect(options.cluster) as api:
        daemon, pulse = Daemon(options, api), LoopMonitor()
        routes = {
            "/healthz": lambda: verdict(pulse.trouble()),
            "/readyz": lambda: verdict("stopping" if stop.is_set() else pulse.ask(daemon.trouble)),
            "/metrics": Metrics(daemon, pulse).scrape,
        }
        with contextlib.ExitStack() as ports:
            for host, port in options.addresses:
                ports.enter_context(serving(host, port, routes))
            log.info("starting", server=api.server, names=sorted(options.settings.scheduler_names))
            await daemon.run(stop)
