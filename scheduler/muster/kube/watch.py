"""Keeps one collection in step with the API server, and says whether it is synced."""

import asyncio
import random
import time
from collections.abc import Callable

import structlog

from muster.kube.client import ApiClient, ApiError
from muster.kube.collection import Collection
from muster.kube.decoding import decoders_for
from muster.kube.list_differ import ListDiffer, Sink
from muster.kube.stream import SLOW_S, WatchStream
from muster.kube.throttled_log import warn_throttled

log = structlog.get_logger()

_ABSENT_POLL_S = 3.0
_RETRY_S = 0.25, 3.0
_SLICE_S = 0.02


class Watch:
    """Lists a collection and then watches it. A stream that ends or is cut is resumed. Other failures cause a relist.

    An optional collection that the server does not have, or has never let us read, counts as empty.
    """

    def __init__(
        self,
        api: ApiClient,
        collection: Collection,
        sink: Sink,
        notify: Callable[[], None],
        optional: bool = False,
        can_wait: Callable[[], bool] = lambda: False,
    ) -> None:
        """`can_wait` says whether the events of a burst may be left to accumulate for a moment."""
        self.collection = collection
        self.synced = False
        self.error = ""
        self.listings = 0
        self._api = api
        self._differ = ListDiffer(sink, decoders_for(collection.plural).item)
        self._notify = notify
        self._optional = optional
        self._can_wait = can_wait
        self._listed_at = float("inf")
        self._absent = False
        self._stream: WatchStream | None = None

    @property
    def busy_since(self) -> float | None:
        """When the oldest event that the sink has yet to hear of was read."""
        return self._stream.busy_since if self._stream else None

    def has(self, name: str) -> bool:
        return self._differ.has(f"{self.collection.namespace}/{name}")

    async def run(self) -> None:
        delay = _RETRY_S[0]
        while True:
            started = time.monotonic()
            try:
                await self._list_and_follow()
            except ApiError as error:
                if self._is_absent(error):
                    await self._treat_as_empty(error)
                    continue
                self._listed_at, self.error = float("inf"), error.line()
                self._set_synced(False)
                warn_throttled(self.error, error.topic)
                delay = _RETRY_S[0] if time.monotonic() - started > 10 else min(delay * 2, _RETRY_S[1])
                await asyncio.sleep(max(error.reply.retry_after, delay * random.uniform(0.5, 1)))

    def refresh(self, moment: float) -> None:
        """Stays out of sync until the sink has seen everything that was written before `moment`."""
        if self._listed_at < moment and self._stream:
            self._stream.stop()

    def _set_synced(self, synced: bool) -> None:
        if synced:
            self.error = ""
        if synced != self.synced:
            self.synced = synced
            self._notify()

    async def _list_and_follow(self) -> None:
        self._stream = stream = WatchStream(self._api, self.collection, self._differ, self._set_synced, self._can_wait)
        self._listed_at = time.monotonic()
        try:
            version = await self._list()
            await stream.run(version, lagging=time.monotonic() - self._listed_at > SLOW_S)
        finally:
            self._stream = None

    async def _list(self) -> str:
        unseen, time_slice = self._differ.keys(), _TimeSlice()
        async for page in self._api.pages(self.collection.path, self.collection.selectors):
            self._absent = False
            self._set_synced(False)
            for item in page.items or ():
                if unseen:
                    unseen.discard(self._differ.listed(item))
                else:
                    self._differ.add(item)
                if time_slice.is_over():
                    await asyncio.sleep(0)
        await self._remove_all(unseen)
        self.listings += 1
        return page.metadata.version

    async def _remove_all(self, keys: set[str]) -> None:
        time_slice = _TimeSlice()
        for key in keys:
            self._differ.remove(key)
            if time_slice.is_over():
                await asyncio.sleep(0)

    def _is_absent(self, error: ApiError) -> bool:
        """Says whether the error means that an optional collection is not available.

        A 403 on a collection that we could read before does not, because a server that is starting also answers 403.
        """
        unread = self._absent or not self.listings
        return self._optional and (error.reply.status == 404 or (error.reply.status == 403 and unread))

    async def _treat_as_empty(self, error: ApiError) -> None:
        if error.reply.status == 403 and not self._absent:
            log.warning(f"{error.line()}; going on without them")
        self._absent = True
        await self._remove_all(self._differ.keys())
        self._set_synced(True)
        await asyncio.sleep(_ABSENT_POLL_S)


class _TimeSlice:
    """Tells a long loop when to let other tasks run."""

    def __init__(self) -> None:
        self._until = time.monotonic() + _SLICE_S

    def is_over(self) -> bool:
        now = time.monotonic()
        if now < self._until:
            return False
        self._until = now + _SLICE_S
        return True
