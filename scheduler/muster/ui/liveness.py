"""Notices that the API server has stopped answering. A watch would take over a minute to."""

import asyncio
from typing import NoReturn

from muster.kube.client import NO_REPLY, ApiClient

_PAUSE_S = 2.0
_TIMEOUT_S = 4.0


class Liveness:
    def __init__(self, api: ApiClient) -> None:
        self._api = api
        self.error = ""

    async def run(self) -> NoReturn:
        while True:
            reply = await self._api.send_once("GET", "/version", timeout=_TIMEOUT_S)
            self.error = "the API server does not answer" if reply.status == NO_REPLY or reply.status >= 500 else ""
            await asyncio.sleep(_PAUSE_S)
