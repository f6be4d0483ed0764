"""Hosts the controllers for Jobs, Commands and automatic PodGroups, on the scheduler's watches and writer."""

import asyncio
import contextlib
import time
from collections.abc import Iterable
from functools import partial

from muster import controllers
from muster.codec.kind import Kind
from muster.daemon.leadership import Leadership
from muster.daemon.options import Options
from muster.kube.api import Json, Reply
from muster.kube.collection import Collection
from muster.kube.informers import SharedInformers, WatchSet
from muster.kube.lease import Term
from muster.kube.list_differ import Identity
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import survive
from muster.kube.watch import Watch
from muster.kube.writer import Call, Urgency, Write, Writer

_URGENCY = {
    controllers.Urgency.PODS: Urgency.CONTROLLERS,
    controllers.Urgency.STATUS: Urgency.CONTROLLERS,
    controllers.Urgency.EVENT: Urgency.EVENTS,
}
_BREATH_S = 0.005


class ControllerHost:
    def __init__(
        self,
        options: Options,
        feeds: SharedInformers,
        also_watched: Iterable[Watch],
        leadership: Leadership,
        writer: Writer,
        bell: ChangeNotifier,
    ) -> None:
        self._controllers = controllers.Controllers(options.settings.scheduler_names, options.command_namespaces)
        self.view = WatchSet([*also_watched, *feeds.subscribe(self, self._controllers.KINDS)])
        self._leadership = leadership
        self._writer = writer
        self._work = asyncio.Event()
        self._alarm: float | None = None
        bell.listen(self._work.set)

    def observe(self, kind: Kind, body: Json) -> None:
        self._controllers.observe(kind, body)
        self._stir()

    def forget(self, kind: Kind, identity: Identity) -> None:
        self._controllers.forget(kind, identity.uid)
        self._stir()

    async def run(self) -> None:
        written = [watch for watch in self.view.watches if _controllers_write_to(watch.collection)]
        async for term in self._leadership.terms(self.view, self._writer, written):
            self._controllers.lead(True)
            while self._leadership.term is term:
                self._work.clear()
                if self.view.synced:
                    self._step(term)
                await asyncio.sleep(_BREATH_S)
                await self._wait_for_work()
            self._controllers.lead(False)

    def _stir(self) -> None:
        """Most events are about pods that belong to no Job, and are not worth a step."""
        self._log_faults()
        if self._controllers.wake_at != self._alarm:
            self._work.set()

    def _step(self, term: Term) -> None:
        try:
            for request in self._controllers.step(time.time()):
                call = partial(Call, request.method, request.path, request.body, request.content_type)
                done = partial(self._answer, request)
                urgency = _URGENCY[request.urgency]
                self._writer.submit(Write(urgency, request.namespace, term, call, done, retry=_throttled))
        except Exception as error:
            survive("running the controllers", error)
        self._log_faults()

    def _log_faults(self) -> None:
        for what, fault in self._controllers.drain_faults():
            survive("running the controllers", fault, on=what)

    async def _wait_for_work(self) -> None:
        self._alarm = wake_at = self._controllers.wake_at if self.view.synced else None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if wake_at is None else wake_at - time.time()):
                await self._work.wait()

    def _answer(self, request: controllers.Request, _: Write, reply: Reply) -> None:
        self._controllers.answer(request, reply.status, reply.json() if reply.ok else reply.failure())
        self._work.set()


def _controllers_write_to(collection: Collection) -> bool:
    return collection.plural == "pods" or ".volcano.sh/" in collection.api_version


def _throttled(_: Write, reply: Reply) -> bool:
    """The controllers do their own retrying, but a request that was turned away was never made."""
    return reply.status == 429
