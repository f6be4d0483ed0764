"""Opens the connections to the API server through a SOCKS proxy."""

import socket
from typing import Any

import aiohttp
from aiohttp.abc import ResolveResult
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy
from yarl import URL

from muster.kube.connector import POOL, kept_alive

_SOCKS_PORT = 1080


class SocksConnector(aiohttp.TCPConnector):
    """Leaves TLS to aiohttp. The connector of aiohttp-socks does not, and so ignores `tls-server-name`."""

    def __init__(self, url: URL) -> None:
        super().__init__(**POOL)
        self._proxy = ProxyType.SOCKS5, str(url.host), url.port or _SOCKS_PORT, url.user, url.password

    async def _resolve_host(self, host: str, port: int, traces: Any = None) -> list[ResolveResult]:
        """Leaves the name as it is, because often only the proxy can resolve it."""
        return [ResolveResult(hostname=host, host=host, port=port, family=socket.AF_INET, proto=0, flags=0)]

    async def _wrap_create_connection(self, *args: Any, **options: Any) -> Any:
        server = options["req"].url
        try:
            tunnel = await Proxy(*self._proxy, rdns=True).connect(server.raw_host, server.port)
        except (ProxyError, OSError) as error:
            raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from error
        tls = {"ssl": options["ssl"], "server_hostname": options["server_hostname"]}
        return await self._loop.create_connection(*args, sock=kept_alive(tunnel), **tls)
