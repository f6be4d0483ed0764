"""Sets up the daemon's process: its event loop, its HTTP ports and its signal handlers."""

import asyncio
import contextlib
import sys

import structlog

from muster.daemon.daemon import Daemon
from muster.daemon.gc_tuning import tune_garbage_collector
from muster.daemon.logs import handle_loop_exception
from muster.daemon.metrics import Metrics
from muster.daemon.options import Options
from muster.daemon.server import LoopMonitor, probe_response, serving
from muster.kube import signals
from muster.kube.client import connect

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

log = structlog.get_logger()


def serve(options: Options) -> None:
    tune_garbage_collector()
    run(_serve(options))


async def _serve(options: Options) -> None:
    asyncio.get_running_loop().set_exception_handler(handle_loop_exception)
    stop = signals.termination()
    # Inside a cluster, compressing a listing costs the API server more than sending it.
    async with connect(options.connection, compress=False) as api:
        daemon, monitor = Daemon(options, api), LoopMonitor()
        routes = {
            "/healthz": lambda: probe_response(monitor.liveness_error()),
            "/readyz": lambda: probe_response(
                "stopping" if stop.is_set() else monitor.call_on_loop(daemon.readiness_error)
            ),
            "/metrics": Metrics(daemon, monitor).scrape,
        }
        with contextlib.ExitStack() as ports:
            for host, port in options.addresses:
                ports.enter_context(serving(host, port, routes))
            log.info("starting", server=api.server, names=sorted(options.settings.scheduler_names))
            await daemon.run(stop)
