"""Reads the watch streams that follow one listing, and tracks whether they have caught up with the server."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any
from urllib.parse import urlencode

import aiohttp
import msgspec

from muster.kube import kopf_adapter
from muster.kube.client import ApiClient, ApiError, Json
from muster.kube.collection import Collection
from muster.kube.decoding import decoders_for
from muster.kube.list_differ import ListDiffer
from muster.kube.tasks import run_until

STREAM_S = 600
"""How long the server is asked to keep a stream open, give or take a quarter."""
SLOW_S = 1.0
"""A listing or a reconnection that took longer is followed by a wait for the stream to catch up."""
BY_KOPF = frozenset({"pods", "podgroups", "queues"})
"""The collections that kopf watches.

The others are read directly, because each would need a kopf operator of its own, and kopf would process every node
heartbeat.
"""
_ECHOING = frozenset({"pods", "podgroups"})
"""Updates of these are most of all events, and most of them only echo a status that we or a kubelet wrote."""
_IDLE_S = 0.5
_QUIET_S = 0.15
_READ_BYTES = 2**18
_BATCH_DELAY_S = 0.1
_RECONNECT_GAP_S = 0.25
"""The least time between two streams, in case a server closes each one at once."""


class WatchStream:
    """Passes a watch's events to a `ListDiffer`, in the server's order.

    kopf keeps order only within one object, so it is given one batch at a time, and the batch is sorted afterwards.
    Updates of pods and PodGroups join the batch directly.
    """

    def __init__(
        self,
        api: ApiClient,
        collection: Collection,
        differ: ListDiffer,
        set_synced: Callable[[bool], None],
        can_wait: Callable[[], bool],
    ) -> None:
        self.busy_since: float | None = None
        """When the batch that kopf is working through was read."""
        self._api = api
        self._collection = collection
        self._is_by_kopf, self._echoes = collection.plural in BY_KOPF, collection.plural in _ECHOING
        self._decode = decoders_for(collection.plural).event
        self._set_synced = set_synced
        self._can_wait = can_wait
        self._differ = differ
        self._stopped: asyncio.Future[ApiError | None] = asyncio.get_running_loop().create_future()
        self._lagging = False
        self._version = self._read_version = 0
        self._batch: list[Json] = []
        self._expected = 0
        self._last_read = 0.0
        self._handled = asyncio.Event()
        self._catching_up: asyncio.Task[None] | None = None

    async def run(self, version: str, lagging: bool) -> None:
        self._version, self._lagging = int(version), lagging
        started = time.monotonic()
        try:
            if self._is_by_kopf:
                await kopf_adapter.follow(self._collection, version, self._stream, self._collect, self._stopped)
            else:
                await run_until([asyncio.create_task(self._read_without_kopf(version))], self._stopped)
        finally:
            self.stop()
        if error := self._stopped.result():
            raise error
        await asyncio.sleep(started + _RECONNECT_GAP_S - time.monotonic())

    def stop(self, error: ApiError | None = None) -> None:
        if not self._stopped.done():
            self._stopped.set_result(error)
        self.busy_since = None
        self._mark_lagging()

    def _mark_lagging(self) -> None:
        self._lagging = True
        if self._catching_up:
            self._catching_up.cancel()
        self._set_synced(False)

    async def _read_without_kopf(self, version: str) -> None:
        while True:
            async with aclosing(self._stream(version)) as stream:
                async for _ in stream:
                    pass

    def _collect(self, event: Any) -> None:
        self._batch.append(event)
        if len(self._batch) == self._expected:
            self._handled.set()

    async def _stream(self, version: str) -> AsyncGenerator[bytes, None]:
        seconds = round(STREAM_S * random.uniform(0.75, 1.25))
        try:
            async with await self._open(version, seconds) as response:
                opened, rest = time.monotonic(), b""
                self._last_read = opened
                while data := await _read_some(response, opened + seconds + 30 - time.monotonic()):
                    lines, _, rest = (rest + data).rpartition(b"\n")
                    yield self._begin_batch(lines)
                    await self._deliver()
                    # In a burst, events may accumulate for a moment, because a batch costs less than each by itself.
                    if len(data) < _READ_BYTES // 2 and self._can_wait():
                        await asyncio.sleep(_BATCH_DELAY_S)
                    self._last_read = time.monotonic()
        except ApiError as error:
            self.stop(error)
        except (TimeoutError, msgspec.DecodeError, _ExpiredError):
            self.stop()
        else:
            if abs(time.monotonic() - opened - seconds) > 2 * SLOW_S:
                await self._prepare_to_resume(opened)
        if self._stopped.done():
            await asyncio.Future()  # Hold kopf here until it is stopped: it would resume or relist unseen.

    async def _prepare_to_resume(self, opened: float) -> None:
        """Decides whether a stream that has ended early may have left events unread.

        The server closes a busy stream when its reader is too slow. A load balancer cuts an idle one, which has
        missed nothing, and must not pause scheduling each time.
        """
        if time.monotonic() - self._last_read < _IDLE_S:
            self._mark_lagging()
        await asyncio.sleep(opened + _RECONNECT_GAP_S - time.monotonic())

    async def _open(self, version: str, seconds: int) -> aiohttp.ClientResponse:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
            "resourceVersion": max(int(version), self._version),  # kopf has not seen every event.
        }
        path = f"{self._collection.path}?{urlencode(query | self._collection.selectors)}"
        slow = asyncio.get_running_loop().call_later(SLOW_S, self._mark_lagging)
        try:
            response = await self._api.stream(path)
        finally:
            slow.cancel()
        if self._stopped.done():
            return response
        if self._lagging:
            self._mark_lagging()
            self._catching_up = asyncio.create_task(self._catch_up())
        else:
            self._set_synced(True)
        return response

    async def _catch_up(self) -> None:
        """Marks the watch as synced once the stream reaches the current version, or has nothing more to replay."""
        try:
            newest = await self._api.call("GET", f"{self._collection.path}?limit=1")
        except ApiError as error:
            self.stop(error)
            return
        before = None
        while self._version < int(newest["metadata"]["resourceVersion"]):
            if before == self._version and self.busy_since is None:
                break
            before = self._version
            await asyncio.sleep(_QUIET_S)
        self._lagging = False
        self._set_synced(True)

    def _begin_batch(self, data: bytes) -> bytes:
        """Returns the lines that are left for kopf."""
        events = [(line, self._decode(line)) for line in data.split(b"\n") if line]
        if any(event["type"] == "ERROR" for _, event in events):
            raise _ExpiredError
        self._read_version = _version_of(events[-1][1]) if events else self._version
        self._expected = sum(event["type"] != "BOOKMARK" for _, event in events)
        if self._expected:
            self._handled.clear()
            self.busy_since = time.monotonic()
        left = []
        for line, event in events:
            if self._is_by_kopf and not (self._echoes and event["type"] == "MODIFIED"):
                left.append(line + b"\n")
            elif event["type"] != "BOOKMARK":
                self._collect(event)
        return b"".join(left)

    async def _deliver(self) -> None:
        if self._expected:
            await self._handled.wait()
            batch, self._batch = self._batch, []
            batch.sort(key=_version_of)
            for event in batch:
                self._differ.apply(event)
        self._version, self.busy_since = self._read_version, None


class _ExpiredError(Exception):
    """The server no longer has the events after our version. It reports that inside the stream, as status 410."""


async def _read_some(response: aiohttp.ClientResponse, timeout: float) -> bytes:
    """Returns nothing once the stream has ended, even if that is because its connection was cut."""
    try:
        async with asyncio.timeout(timeout):
            return await response.content.read(_READ_BYTES)
    except (aiohttp.ClientError, ConnectionError):
        return b""


def _version_of(event: Json) -> int:
    return int(event["object"]["metadata"]["resourceVersion"])
