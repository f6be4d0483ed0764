"""Serves the daemon's HTTP port. It uses threads, so that it can still report an event loop that is stuck."""

import asyncio
import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import NamedTuple, TypeVar

import structlog

from muster.model.errors import MusterError

log = structlog.get_logger()

STUCK_S = 10.0
_SAMPLE_INTERVAL_S = 0.1
_LOOP_TIMEOUT_S = 4.0

_T = TypeVar("_T")


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


Routes = Mapping[str, Callable[[], Response]]


def probe_response(error: str) -> Response:
    return Response(503, f"{error}\n".encode()) if error else Response(200, b"ok\n")


class LoopMonitor:
    """Measures the event loop's stalls, and lets other threads run code on the loop."""

    def __init__(self) -> None:
        self._stalls: deque[float] = deque(maxlen=round(60 / _SAMPLE_INTERVAL_S))
        self._loop = asyncio.get_running_loop()
        self._last = time.monotonic()
        self._sample()

    @property
    def longest_stall(self) -> float:
        """The longest stall of the last minute, in seconds."""
        return max(0.0, *self._stalls)

    def liveness_error(self) -> str:
        silent = time.monotonic() - self._last
        return f"the event loop has been stuck for {silent:.0f} s" if silent > STUCK_S else ""

    def call_on_loop(self, function: Callable[[], Coroutine[None, None, _T]]) -> _T:
        """Calls `function` on the loop, the only place where the daemon's state may be read."""
        return asyncio.run_coroutine_threadsafe(function(), self._loop).result(_LOOP_TIMEOUT_S)

    def _sample(self) -> None:
        now = time.monotonic()
        self._stalls.append(now - self._last - _SAMPLE_INTERVAL_S)
        self._last = now
        self._loop.call_later(_SAMPLE_INTERVAL_S, self._sample)


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, routes: Routes) -> None:
        self.routes = routes
        if ":" in host or (not host and socket.has_dualstack_ipv6()):
            self.address_family = socket.AF_INET6
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would wait for a reverse DNS lookup.


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        route = self.server.routes.get(self.path.partition("?")[0])
        try:
            response = route() if route else Response(404, b"not found\n")
        except TimeoutError:
            response = probe_response("the event loop does not answer")
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        """Logs nothing, because probes come every few seconds."""


@contextlib.contextmanager
def serving(host: str, port: int, routes: Routes) -> Iterator[None]:
    try:
        server = _Server(host, port, routes)
    except OSError as error:
        raise MusterError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        log.info("listening", address=f"{host}:{server.server_address[1]}")
        try:
            yield
        finally:
            server.shutdown()
