"""Sends requests over kept connections, with a quarter of the processor time that aiohttp needs for each.

It serves the writes, of which a burst has thousands. It knows nothing of proxies, compression or streams.
"""

import asyncio
import functools
import ssl
from typing import NamedTuple, cast

import httptools
from yarl import URL

from muster.kube.connector import kept_alive

_IDLE_S = 60.0

Headers = tuple[tuple[str, str], ...]


class Response(NamedTuple):
    status: int
    content: bytes
    retry_after: str


class _Connection(asyncio.Protocol):
    """Carries one request at a time. The methods whose names begin with `on_` are called by the parser."""

    transport: asyncio.Transport
    _response: asyncio.Future[Response] | None = None

    def __init__(self) -> None:
        self.idle_since = 0.0
        self._parser = httptools.HttpResponseParser(self)
        self._parts: list[bytes] = []
        self._retry_after = ""

    def send(self, request: bytes) -> asyncio.Future[Response]:
        self._response = asyncio.get_running_loop().create_future()
        self._parts, self._retry_after = [], ""
        self.transport.write(request)
        return self._response

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        kept_alive(transport.get_extra_info("socket"))

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.connection_lost(ConnectionError("the answer was not HTTP"))

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport.abort()
        if self._response and not self._response.done():
            self._response.set_exception(ConnectionError(str(exc or "") or "the server closed the connection"))

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after":
            self._retry_after = value.decode("latin-1")

    def on_body(self, body: bytes) -> None:
        self._parts.append(body)

    def on_message_complete(self) -> None:
        is_awaited = self._response is not None and not self._response.done()
        if self._response and is_awaited:
            content, self._parts = b"".join(self._parts), []
            self._response.set_result(Response(self._parser.get_status_code(), content, self._retry_after))
        if not (is_awaited and self._parser.should_keep_alive()):
            self.transport.abort()


class ConnectionPool:
    def __init__(self, server: URL, tls: ssl.SSLContext, server_name: str | None) -> None:
        self.tls = tls
        self._server = server
        self._server_name = server_name or server.raw_host
        self._prefix, self._host = server.raw_path.rstrip("/"), server.host_port_subcomponent
        self._idle: list[_Connection] = []
        self._is_closed = False

    async def request(self, method: str, path: str, headers: Headers, body: bytes) -> Response:
        """Raises `OSError` if no answer comes. `path` must be percent-encoded."""
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\nHost: {self._host}\r\nContent-Length: {len(body)}\r\n"
        loop = asyncio.get_running_loop()
        connection = self._take_idle(loop.time()) or await self._connect(loop)
        try:
            response = await connection.send(f"{head}{_lines(headers)}\r\n".encode() + body)
        except BaseException:
            connection.transport.abort()  # Its answer could otherwise be taken for that of the next request.
            raise
        connection.idle_since = loop.time()
        self._idle.append(connection)
        if self._is_closed:
            self.close()
        return response

    def close(self) -> None:
        """Closes the idle connections now, and the others when their answers have come."""
        self._is_closed = True
        while self._idle:
            self._idle.pop().transport.abort()

    def _take_idle(self, now: float) -> _Connection | None:
        """A connection that has been idle for long is not used, since a load balancer may have forgotten it."""
        while self._idle:
            connection = self._idle.pop()
            if not connection.transport.is_closing() and now < connection.idle_since + _IDLE_S:
                return connection
            connection.transport.abort()
        return None

    async def _connect(self, loop: asyncio.AbstractEventLoop) -> _Connection:
        server = self._server
        tls, name = (self.tls, self._server_name) if server.scheme == "https" else (None, None)
        made = loop.create_connection(
            _Connection, server.raw_host or "", server.port or 0, ssl=tls, server_hostname=name
        )
        return (await made)[1]


@functools.lru_cache(maxsize=8)
def _lines(headers: Headers) -> str:
    for name, value in headers:
        if not value.isprintable():
            raise ConnectionError(f"the header {name} has a control character")
    return "".join(f"{name}: {value}\r\n" for name, value in headers)
