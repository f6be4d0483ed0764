"""Sends requests to the API server, with plain dicts as their bodies."""

import asyncio
import contextlib
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from muster.kube import protobuf
from muster.kube.connection_pool import ConnectionPool, Headers, Response
from muster.kube.connector import direct_connector
from muster.kube.credentials import ConnectionOptions, Credentials
from muster.model.errors import MusterError

Json = dict[str, Any]
_T = TypeVar("_T")
_Response = TypeVar("_Response", bound=aiohttp.ClientResponse | Response)

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
PROTOBUF = "application/vnd.kubernetes.protobuf"
"""A request of this type takes its body as bytes, and is answered in the same encoding."""
NO_REPLY = 0
"""The status of a request that timed out or lost its connection. It may have taken effect."""

PAGE_SIZE = 1000
_DEEPEST_JSON = 10_000
"""The API server stores custom resources that are nested this deeply, so any user can make us read one."""
_TOKEN_CHECK_S = 60.0
_RELOAD_GAP_S = 1.0
_NO_TIMEOUT = aiohttp.ClientTimeout()
_RETRIES = 10
_AFTER_429_S = 1.0
_AFTER_CUT_S = 0.2
_LONGEST_RETRY_AFTER_S = 60.0
_CUT = (aiohttp.ServerDisconnectedError, aiohttp.ClientPayloadError, aiohttp.ClientOSError, ConnectionResetError)


class Reply(NamedTuple):
    status: int
    content: bytes = b""
    retry_after: float = 0.0
    """After how many seconds the request is worth making again, if that is known."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Json:
        return msgspec.json.decode(self.content, type=dict)

    def error_body(self) -> Json:
        """Returns the server's Status object. A proxy may answer in plain text, which then becomes the message."""
        try:
            return {"message": ""} | self.json()
        except msgspec.DecodeError:
            return {"message": self.content[:300].decode(errors="replace").strip()}

    def message(self) -> str:
        return str(self.error_body()["message"])


class ApiError(MusterError):
    """A request has failed. The message names the cause and, where it can, the remedy."""

    def __init__(self, server: str, path: str, reply: Reply) -> None:
        self.reply = reply
        path, message = path.partition("?")[0], reply.message()
        if reply.status == NO_REPLY:
            text = f"cannot reach the API server at {server}: {message}"
        elif reply.status == 401:
            text = f"the API server at {server} does not accept our credentials: {message}"
        elif reply.status == 403:
            text = f"permission denied: {message}"
        elif reply.status == 404 and not reply.error_body().get("details", {}).get("name"):
            text = f"the API server does not serve {path}: is its CustomResourceDefinition installed?"
        else:
            text = f"the API server answered {reply.status}: {message}"
        super().__init__(text)
        self.topic = text if reply.status in (403, 404) else ("status", reply.status)
        """Errors that have the same cause have the same topic, so that the log reports the cause once."""


class _ListMeta(msgspec.Struct, rename={"version": "resourceVersion", "continue_token": "continue"}):
    version: str = ""
    continue_token: str = ""


class Page(msgspec.Struct):
    """One page of a listing. Its items stay encoded, so that the caller decodes only those that it needs."""

    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class ApiClient:
    """A connection pool to one API server. Use `connect`."""

    def __init__(self, credentials: Credentials, http: aiohttp.ClientSession) -> None:
        self._credentials = credentials
        self._http = http
        self._pool = _pool_for(credentials)
        self._read_at = time.monotonic()
        self._reading = asyncio.Lock()
        self._renewal_error = ""

    @property
    def server(self) -> str:
        return self._credentials.server

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context."""
        return self._credentials.namespace

    async def send(
        self, method: str, path: str, body: Any = None, content_type: str = JSON, timeout: float = 30.0
    ) -> Reply:
        """Sends a request and returns its reply, even if it failed. `path` must be percent-encoded."""
        return await _with_retries(lambda: self.send_once(method, path, body, content_type, timeout))

    async def send_once(
        self, method: str, path: str, body: Any = None, content_type: str = JSON, timeout: float = 30.0
    ) -> Reply:
        """Is `send` without retries, for a caller that must check before each try that it may still write."""
        data = body if body is None or content_type == PROTOBUF else msgspec.json.encode(body)
        try:
            async with asyncio.timeout(timeout):
                return self._reply(await self._authenticated(self._exchange, method, path, data, content_type))
        except (aiohttp.ClientError, OSError) as error:
            return _no_reply(method, error)

    async def call(self, method: str, path: str, body: Any = None, content_type: str = JSON) -> Json:
        """Sends a request and returns the body of its reply, or raises `ApiError`."""
        return self.checked(path, await self.send(method, path, body, content_type)).json()

    async def stream(self, path: str) -> aiohttp.ClientResponse:
        """Opens a watch and returns its response, which the caller must close."""
        opened = await _with_retries(lambda: self._open(path))
        if isinstance(opened, Reply):
            raise ApiError(self.server, path, opened)
        return opened

    async def pages(self, path: str, query: Mapping[str, str] | None = None) -> AsyncIterator[Page]:
        """Lists a collection page by page. The next page is fetched while the caller reads the current one."""

        async def fetch(position: dict[str, str]) -> Reply:
            parameters = urlencode({"limit": PAGE_SIZE, **(query or {}), **position})
            return await self.send("GET", f"{path}?{parameters}", timeout=70)

        next_page = asyncio.create_task(fetch({}))
        try:
            while True:
                page = msgspec.json.decode(self.checked(path, await next_page).content, type=Page)
                if page.metadata.continue_token:
                    next_page = asyncio.create_task(fetch({"continue": page.metadata.continue_token}))
                    await asyncio.sleep(0)
                yield page
                if not page.metadata.continue_token:
                    return
        finally:
            next_page.cancel()

    async def list(self, path: str, query: Mapping[str, str] | None = None) -> AsyncIterator[Json]:
        """Yields every object of a collection, such as `/api/v1/pods`."""
        async for page in self.pages(path, query):
            for item in page.items or ():
                yield msgspec.json.decode(item)

    def checked(self, path: str, reply: Reply) -> Reply:
        if not reply.ok:
            raise ApiError(self.server, path, reply)
        return reply

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    async def _open(self, path: str) -> aiohttp.ClientResponse | Reply:
        try:
            async with asyncio.timeout(10):
                opened = await self._authenticated(self._open_once, path)
                return self._reply(opened) if isinstance(opened, Response) else opened
        except (aiohttp.ClientError, OSError) as error:
            return _no_reply("GET", error)

    async def _open_once(self, path: str) -> aiohttp.ClientResponse | Response:
        response = await self._start("GET", path, None, JSON)
        return response if response.status == 200 else await _read(response)

    async def _exchange(self, method: str, path: str, data: bytes | None, content_type: str) -> Response:
        if data is None or self._pool is None:
            return await _read(await self._start(method, path, data, content_type))
        return await self._pool.request(method, path, _headers(self._credentials, content_type), data)

    def _reply(self, response: Response) -> Reply:
        status, content, wait = response
        if status < 300 and not content.startswith((b"{", protobuf.PREFIX)):
            return Reply(502, b"what came was not JSON: is that the address of an API server?")
        if status == 401 and self._renewal_error:
            return Reply(401, msgspec.json.encode({"message": self._renewal_error}))
        asks_to_wait = (status == 429 or status >= 500) and wait.isdecimal()
        return Reply(status, content, min(float(wait), _LONGEST_RETRY_AFTER_S) if asks_to_wait else 0.0)

    async def _authenticated(self, attempt: Callable[..., Awaitable[_Response]], *arguments: object) -> _Response:
        """Keeps the credentials fresh, and makes the attempt once more if the server rejects them."""
        if time.monotonic() > self._read_at + _TOKEN_CHECK_S and not self._reading.locked():
            await self._refresh(rejected=False)
        used = self._credentials
        response = await attempt(*arguments)
        if response.status != 401:
            return response
        if used is self._credentials:
            await self._refresh(rejected=True)
        return await attempt(*arguments)

    def _start(
        self, method: str, path: str, data: bytes | None, content_type: str
    ) -> Awaitable[aiohttp.ClientResponse]:
        credentials = self._credentials
        return self._http.request(
            method,
            URL(credentials.server + path, encoded=True),
            data=data,
            headers=_headers(credentials, content_type),
            ssl=credentials.tls,
            server_hostname=credentials.server_name,
            proxy=credentials.http_proxy,
            allow_redirects=False,
        )

    async def _refresh(self, rejected: bool) -> None:
        """Reads the credentials again, once for all the requests that were rejected together."""
        async with self._reading:
            if time.monotonic() < self._read_at + _RELOAD_GAP_S:
                return
            self._renewal_error = ""
            try:
                if rejected or not self._credentials.authorization:
                    self._credentials = await asyncio.to_thread(self._credentials.read_again)
                else:
                    await asyncio.to_thread(self._credentials.renew_token)
            except Exception as error:
                # The old credentials may still be good. If they are not, the next 401 reports this and tries again.
                self._renewal_error = str(error)
            self._read_at = time.monotonic()
            if self._pool and self._pool.tls is not self._credentials.tls:
                self.close()
                self._pool = _pool_for(self._credentials)


@contextlib.asynccontextmanager
async def connect(connection: ConnectionOptions, compress: bool = True) -> AsyncIterator[ApiClient]:
    """`compress` asks for gzip, unless the kubeconfig has `disable-compression`."""
    credentials = Credentials(connection)
    encoding = "gzip" if compress and credentials.may_compress else "identity"
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_JSON + 2000))
    async with aiohttp.ClientSession(
        connector=_connector(credentials.socks_proxy),
        headers={"Accept-Encoding": encoding},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_NO_TIMEOUT,
        read_bufsize=2**18,
    ) as http:
        with contextlib.closing(ApiClient(credentials, http)) as api:
            yield api


def _pool_for(credentials: Credentials) -> ConnectionPool | None:
    server = URL(credentials.server)
    needs_aiohttp = credentials.http_proxy or credentials.socks_proxy or server.user
    return None if needs_aiohttp else ConnectionPool(server, credentials.tls, credentials.server_name)


def _headers(credentials: Credentials, content_type: str) -> Headers:
    accepted = PROTOBUF if content_type == PROTOBUF else JSON
    return ("User-Agent", "muster"), ("Content-Type", content_type), ("Accept", accepted), *credentials.headers()


async def _read(response: aiohttp.ClientResponse) -> Response:
    return Response(response.status, await response.read(), response.headers.get("Retry-After", ""))


def _connector(socks_proxy: URL | None) -> aiohttp.TCPConnector:
    if socks_proxy is None:
        return direct_connector()
    from muster.kube.socks_connector import SocksConnector  # Few need it, so the others start without it.

    return SocksConnector(socks_proxy)


def _no_reply(method: str, error: Exception) -> Reply:
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its own text has the proxy's URL, password included.
        return Reply(NO_REPLY, f"the proxy answered {error.status} {error.message}".encode())
    cause = error.os_error if type(error) is aiohttp.ClientConnectorError else error
    was_cut = isinstance(error, _CUT) and not isinstance(error, aiohttp.ClientConnectorError)
    return Reply(NO_REPLY, (str(cause) or "timed out").encode(), _AFTER_CUT_S if was_cut and method == "GET" else 0.0)


async def _with_retries(attempt: Callable[[], Awaitable[_T]]) -> _T:
    """Makes a request again as client-go does: after a 429, a 5xx with `Retry-After`, or a read that was cut off."""
    for _ in range(_RETRIES):
        result = await attempt()
        if not isinstance(result, Reply) or not (result.retry_after or result.status == 429):
            return result
        await asyncio.sleep(result.retry_after or _AFTER_429_S)
    return await attempt()
