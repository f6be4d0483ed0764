"""Follows the ResourceClaims of a chaos run, and notes each device that is ever in two of them."""

import asyncio
import contextlib

import aiohttp

from muster.model.devices import DRA
from muster.sandbox.api import ApiError, Json
from muster.sandbox.cluster import Cluster

_CLAIMS = f"/apis/{DRA}/resourceclaims"


class ClaimHistory:
    def __init__(self) -> None:
        self.allocated: set[str] = set()
        """The uids of the claims that have had devices."""
        self.doubled: list[str] = []
        self._devices: dict[str, set[str]] = {}

    async def follow(self, cluster: Cluster) -> None:
        while True:
            with contextlib.suppress(ApiError, aiohttp.ClientError):
                listing = await cluster.request("GET", _CLAIMS)
                self._devices.clear()
                for claim in listing["items"]:
                    self.observe(claim, gone=False)
                async for change, claim in cluster.watch(_CLAIMS, listing["metadata"]["resourceVersion"]):
                    self.observe(claim, gone=change == "DELETED")
            await asyncio.sleep(1)

    def observe(self, claim: Json, gone: bool) -> None:
        uid, allocation = claim["metadata"]["uid"], claim["status"].get("allocation")
        self._devices.pop(uid, None)
        if allocation and not gone:
            devices = {f"{each['pool']}/{each['device']}" for each in allocation["devices"]["results"]}
            self.doubled += (f"{each} is in two claims" for other in self._devices.values() for each in devices & other)
            self._devices[uid] = devices
            self.allocated.add(uid)
