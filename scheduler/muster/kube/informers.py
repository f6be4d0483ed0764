"""Runs one watch for each kind, and shares it between the scheduler and the controllers."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Protocol

from muster.codec.kind import Kind
from muster.kube.client import ApiClient, Json
from muster.kube.collection import Collection
from muster.kube.list_differ import Identity
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import log_exception
from muster.kube.watch import Watch


class Subscriber(Protocol):
    def observe(self, kind: Kind, body: Json) -> None: ...

    def forget(self, kind: Kind, identity: Identity) -> None: ...


class _FanOut:
    """Passes a watch's events to every subscriber, and logs their exceptions so that the watch goes on."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.subscribers: list[Subscriber] = []

    def changed(self, body: Json) -> None:
        for subscriber in self.subscribers:
            try:
                subscriber.observe(self.kind, body)
            except Exception as error:
                log_exception(f"reading a {self.kind.name}", error, name=body["metadata"]["name"])

    def deleted(self, identity: Identity) -> None:
        for subscriber in self.subscribers:
            try:
                subscriber.forget(self.kind, identity)
            except Exception as error:
                log_exception(f"forgetting a {self.kind.name}", error, name=identity.name)


class WatchSet:
    """The watches that one subscriber depends on."""

    def __init__(self, watches: Iterable[Watch]) -> None:
        self.watches = list(watches)

    @property
    def synced(self) -> bool:
        return all(watch.synced for watch in self.watches)

    def sync_error(self) -> str:
        behind = [watch for watch in self.watches if not watch.synced]
        plurals = ", ".join(dict.fromkeys(watch.collection.plural for watch in behind))
        return next((watch.error for watch in behind if watch.error), plurals and f"listing {plurals}")

    def find(self, kind: Kind) -> Watch:
        wanted = Collection(kind.api_version, kind.plural)
        return next(watch for watch in self.watches if watch.collection == wanted)

    def oldest_event(self) -> float:
        """Returns for how many seconds the oldest event that has been read has waited to be applied."""
        now = time.monotonic()
        return now - min((watch.busy_since or now for watch in self.watches), default=now)


class SharedInformers:
    def __init__(self, api: ApiClient, notifier: ChangeNotifier, can_wait: Callable[[], bool] = lambda: False) -> None:
        self._api = api
        self._can_wait = can_wait
        self._notifier = notifier
        self._informers: dict[tuple[str, str], tuple[Watch, _FanOut]] = {}

    def subscribe(self, subscriber: Subscriber, kinds: Iterable[Kind]) -> list[Watch]:
        watches = []
        for kind in kinds:
            key = kind.api_version, kind.plural
            if key not in self._informers:
                fan_out = _FanOut(kind)
                self._informers[key] = (
                    Watch(self._api, Collection(*key), fan_out, self._notifier.notify, kind.optional, self._can_wait),
                    fan_out,
                )
            watch, fan_out = self._informers[key]
            fan_out.subscribers.append(subscriber)
            watches.append(watch)
        return watches

    @property
    def watches(self) -> list[Watch]:
        return [watch for watch, _ in self._informers.values()]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for watch in self.watches:
                group.create_task(watch.run())
