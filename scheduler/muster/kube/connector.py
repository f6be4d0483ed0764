"""Opens the connections to the API server."""

import socket
from typing import Any

import aiohttp

POOL: dict[str, Any] = {"limit": 0, "keepalive_timeout": 60}
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}


def direct_connector() -> aiohttp.TCPConnector:
    return aiohttp.TCPConnector(**POOL, socket_factory=lambda address: kept_alive(socket.socket(*address[:3])))


def kept_alive(made: socket.socket) -> socket.socket:
    """Turns on TCP keepalive, which tells a quiet watch from one whose server has vanished."""
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made
