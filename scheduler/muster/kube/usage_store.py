"""Reads the ConfigMaps in which use is stored.

The current one has today's totals and the present rates. Days that have ended move to a ring of archives, whose names
are fixed so that a Role can list them. A day that is in both is read from the current one, so no day counts twice.
"""

import asyncio
from collections.abc import Iterable

from muster.codec.paths import path_of
from muster.codec.usage import decode_configmap
from muster.kube.client import ApiClient
from muster.model.usage import DAYS_KEPT, UsageRecord

DAYS_IN_AN_ARCHIVE = 16
ARCHIVES = DAYS_KEPT // DAYS_IN_AN_ARCHIVE + 1


class UsageStore:
    def __init__(self, api: ApiClient, namespace: str, name: str) -> None:
        self.namespace, self.current = namespace, name
        self._api = api

    def archive_of(self, day: int) -> str:
        return f"{self.current}-{day // DAYS_IN_AN_ARCHIVE % ARCHIVES}"

    def archives_of(self, days: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(map(self.archive_of, days)))

    def path(self, name: str = "") -> str:
        return path_of("v1", "configmaps", self.namespace, name)

    def describe(self, name: str) -> str:
        return f"The ConfigMap {self.namespace}/{name}"

    async def read(self, name: str) -> UsageRecord | None:
        """Returns None if it does not exist. It raises `InputError` if it is damaged, and otherwise `ApiError`."""
        reply = await self._api.send("GET", self.path(name))
        if reply.status == 404:
            return None
        return await asyncio.to_thread(decode_configmap, self._api.checked(self.path(name), reply).json())
