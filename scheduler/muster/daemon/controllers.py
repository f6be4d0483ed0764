"""Hosts the controllers for Jobs, Commands and automatic PodGroups, on the scheduler's watches and writer."""

import asyncio
import contextlib
import time
from collections.abc import Iterable
from functools import partial

from muster import controllers
from muster.codec.kind import Kind
from muster.controllers.discovery import CONFIGMAP
from muster.daemon.leadership import Leadership
from muster.daemon.options import Options
from muster.kube.client import ApiClient, Json, Reply
from muster.kube.collection import Collection
from muster.kube.configmaps import ConfigMap
from muster.kube.informers import SharedInformers, WatchSet
from muster.kube.lease import Term
from muster.kube.list_differ import Identity
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import log_exception
from muster.kube.watch import Watch
from muster.kube.writer import Call, Urgency, Write, Writer, retry_briefly

_URGENCY = {
    controllers.Purpose.PODS: Urgency.CONTROLLERS,
    controllers.Purpose.STATUS: Urgency.CONTROLLERS,
    controllers.Purpose.EVENT: Urgency.EVENTS,
}
_STEP_GAP_S = 0.005


class ControllerHost:
    def __init__(
        self,
        api: ApiClient,
        options: Options,
        informers: SharedInformers,
        also_watched: Iterable[Watch],
        leadership: Leadership,
        writer: Writer,
        notifier: ChangeNotifier,
    ) -> None:
        self._controllers = controllers.Controllers(
            options.settings.scheduler_names, options.command_namespaces, options.settings.default_queue
        )
        self._configmap = ConfigMap(options.namespace, CONFIGMAP, self._configure)
        self._configmap_watch = Watch(api, self._configmap.collection, self._configmap, notifier.notify)
        self.watch_set = WatchSet([*also_watched, *informers.subscribe(self, self._controllers.KINDS)])
        self._leadership = leadership
        self._writer = writer
        self._work = asyncio.Event()
        self._planned_wake_at: float | None = None
        notifier.subscribe(self._work.set)

    def observe(self, kind: Kind, body: Json) -> None:
        self._controllers.observe(kind, body)
        self._wake_if_needed()

    def forget(self, kind: Kind, identity: Identity) -> None:
        self._controllers.forget(kind, identity.uid)
        self._wake_if_needed()

    async def run(self) -> None:
        await asyncio.gather(self._configmap_watch.run(), self._lead())

    def _configure(self) -> None:
        self._controllers.configure(self._configmap.ref, self._configmap.data or {})
        self._wake_if_needed()

    async def _lead(self) -> None:
        written = [watch for watch in self.watch_set.watches if _controllers_write_to(watch.collection)]
        async for term in self._leadership.terms(self.watch_set, self._writer, written):
            self._controllers.lead(True)
            while self._leadership.term is term:
                self._work.clear()
                if self.watch_set.synced:
                    self._step(term)
                await asyncio.sleep(_STEP_GAP_S)
                await self._wait_for_work()
            self._controllers.lead(False)

    def _wake_if_needed(self) -> None:
        """Wakes the controllers if they have new work. Most events are about pods of no Job, and give them none."""
        self._log_exceptions()
        if self._controllers.wake_at != self._planned_wake_at:
            self._work.set()

    def _step(self, term: Term) -> None:
        try:
            for request in self._controllers.step(time.time()):
                call = partial(Call, request.method, request.path, request.body, request.content_type)
                done = partial(self._on_reply, request)
                urgency = _URGENCY[request.purpose]
                self._writer.submit(Write(urgency, request.namespace, term, call, done, retry=_retry_if_throttled))
        except Exception as error:
            log_exception("running the controllers", error)
        self._log_exceptions()

    def _log_exceptions(self) -> None:
        for what, error in self._controllers.drain_exceptions():
            log_exception("running the controllers", error, on=what)

    async def _wait_for_work(self) -> None:
        self._planned_wake_at = wake_at = self._controllers.wake_at if self.watch_set.synced else None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if wake_at is None else wake_at - time.time()):
                await self._work.wait()

    def _on_reply(self, request: controllers.Request, _: Write, reply: Reply) -> None:
        self._controllers.receive_reply(request, reply.status, reply.json() if reply.ok else reply.error_body())
        self._work.set()


def _controllers_write_to(collection: Collection) -> bool:
    return collection.plural == "pods" or ".volcano.sh/" in collection.api_version


def _retry_if_throttled(write: Write, reply: Reply) -> bool:
    """Retries only a 429, which means that the request had no effect. After that, the controllers decide again."""
    return reply.status == 429 and retry_briefly(write, reply)
