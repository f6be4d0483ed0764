"""Feeds the cluster's changes to a standby engine, and sends the page new data when something has changed."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable
from typing import NoReturn

import msgspec

from muster.codec.fields import Json
from muster.codec.kind import Kind
from muster.codec.kinds import KINDS
from muster.engine.engine import Engine
from muster.engine.events import Configured, Event, Gone, Seen, Synced, UsageRestored
from muster.explain.configuration import runnable_profile
from muster.explain.explanation import explain
from muster.explain.loading import LoadedEngine
from muster.explain.pruning import JOB, prune
from muster.explain.snapshot import Snapshot
from muster.explain.starts import Start, find_starts
from muster.explain.subjects import GROUPS, Subject
from muster.kube.client import ApiClient
from muster.kube.configmaps import ConfigurationMaps
from muster.kube.informers import SharedInformers, WatchSet
from muster.kube.list_differ import Identity
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import log_exception
from muster.kube.watch import Watch
from muster.model.objects import Ref, Time
from muster.model.queues import Queue
from muster.model.usage import UsageRecord
from muster.state.entries import GangKey
from muster.state.settings import Settings
from muster.ui.liveness import Liveness
from muster.ui.page_data import page_data
from muster.ui.usage_chart import UsageChart

_PAUSE_S = 0.5
_START_BUDGET_S = 2.0
_REFRESH_S = 15.0
"""The data is also rebuilt this often, because a gang gets a reservation just by waiting long enough."""


class Observer:
    """Watches the cluster. The engine runs in a worker thread, so a large cluster stalls neither watches nor pages."""

    def __init__(self, api: ApiClient, settings: Settings, namespace: str, configmap: str, usage: UsageChart) -> None:
        self._engine, self._server, self._source = Engine(settings), api.server, f"{namespace}/{configmap}"
        self._informers = SharedInformers(api, ChangeNotifier())
        self._maps = ConfigurationMaps(namespace, configmap)
        self._map_watches = [Watch(api, each.collection, each, lambda: None, optional=True) for each in self._maps]
        self._watch_set = WatchSet([*self._informers.subscribe(self, KINDS), *self._map_watches])
        # Any scheduler makes this queue when it starts, and the real one then hides ours.
        default = Queue(name=settings.default_queue, uid="default-queue")
        self._pending_events: dict[str, Event] = {default.uid: Seen(default), "synced": Synced(True)}
        self._configured: list[str | None] = []
        self._notes: list[str] = []
        self._usage, self._starts, self._starts_due = usage, dict[GangKey, Start](), 0.0
        self._message, self._sent, self._viewers = b"", ChangeNotifier(), 0
        self._liveness, self._engine_lock = Liveness(api), asyncio.Lock()
        self._subjects: dict[str, Json] = {}
        """The PodGroups and Jobs, by uid. An explanation reads more of them than the engine keeps."""

    def observe(self, kind: Kind, body: Json) -> None:
        seen = kind.decode(body)
        self._pending_events[seen.uid] = Seen(seen)
        if kind.key == JOB or kind.key in GROUPS:
            self._subjects[seen.uid] = prune(kind.key, body) | {"apiVersion": kind.api_version, "kind": kind.name}

    def forget(self, kind: Kind, identity: Identity) -> None:
        ref = Ref(kind.api_version, kind.name, identity.namespace, identity.name, identity.uid)
        self._pending_events[ref.uid] = Gone(ref)
        self._subjects.pop(ref.uid, None)

    async def explain(self, name: str) -> bytes | None:
        """Returns what `muster why` would say of the gang with that `namespace/name`, or None if there is none."""
        # The engine stays locked until its thread has ended, even if the page has gone away.
        return await asyncio.shield(self._explain(name))

    async def _explain(self, name: str) -> bytes | None:
        async with self._engine_lock:
            gang = next((each for key, each in self._engine.ledger.gangs.items() if str(key) == name), None)
            if gang is None or (ref := gang.ref or next((each.pod.ref for each in gang.members()), None)) is None:
                return None
            uids = (gang.group.uid, gang.group.job) if gang.group else ()
            snapshot = Snapshot.of(filter(None, map(self._subjects.get, uids)), time.time())
            loaded = LoadedEngine(self._engine, [], [])
            return msgspec.json.encode(await asyncio.to_thread(explain, Subject(ref, {}), snapshot, loaded))

    async def messages(self) -> AsyncGenerator[bytes, None]:
        """Yields the latest data or error, and then each later one. A slow reader skips some."""
        self._viewers += 1
        try:
            last = b""
            while True:
                last = await self._next(last)
                yield last
        finally:
            self._viewers -= 1

    async def _next(self, last: bytes) -> bytes:
        return await self._sent.wait_for(lambda: self._message if self._message != last else None)

    async def run(self) -> None:
        watches = (each.run() for each in self._map_watches)
        await asyncio.gather(self._informers.run(), *watches, self._liveness.run(), self._refresh_loop())

    async def _refresh_loop(self) -> NoReturn:
        due = 0.0
        while True:
            began = time.monotonic()
            error = self._liveness.error or self._watch_set.sync_error()
            if not error:
                self._reconfigure()
            events, self._pending_events = self._pending_events, {}
            if events:
                async with self._engine_lock:
                    await asyncio.to_thread(self._apply, events.values())
            if not self._viewers:
                self._message, due = b"", 0.0
            elif error:
                self._send({"error": error})
                due = 0.0
            elif events or began >= due:
                await self._usage.refresh()
                async with self._engine_lock:
                    self._send(await asyncio.to_thread(self._page_data))
                due = began + _REFRESH_S
            # However large the cluster, this takes at most half of a core.
            await asyncio.sleep(max(_PAUSE_S, time.monotonic() - began))

    def _reconfigure(self) -> None:
        maps = self._maps
        if (texts := [each.text for each in maps]) == self._configured:
            return
        self._configured = texts
        profile, self._notes = runnable_profile(maps.text, maps.last_good.text)
        if maps.edited.text is None:
            used = maps.fallback_name
            self._notes.append(f"The ConfigMap {self._source} cannot be read, so the {used} one is assumed.")
        self._pending_events["configured"] = Configured(profile)

    def _apply(self, events: Iterable[Event]) -> None:
        for event in events:
            try:
                self._engine.apply(event, time.time())
            except Exception as error:
                log_exception("applying a change", error)

    def _page_data(self) -> Json:
        try:
            now = time.time()
            self._refresh_starts(now)
            loaded = LoadedEngine(self._engine, self._notes, [])
            return page_data(loaded, now, self._starts) | {"usage": self._usage.data}
        except Exception as error:
            log_exception("drawing the cluster", error)
            return {"error": "the engine failed on this cluster; see the output of muster ui"}

    def _refresh_starts(self, now: Time) -> None:
        """Running the engine forward may take only a tenth of the time, so on a busy cluster the starts lag."""
        if (began := time.monotonic()) >= self._starts_due:
            self._engine.apply(UsageRestored(self._usage.stored.current or UsageRecord()), now)
            self._starts, _ = find_starts(self._engine, now, _START_BUDGET_S)
            self._starts_due = began + 10 * (time.monotonic() - began)

    def _send(self, message: Json) -> None:
        self._message = msgspec.json.encode(message | {"server": self._server})
        self._sent.notify()
