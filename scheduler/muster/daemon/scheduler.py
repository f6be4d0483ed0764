"""Hosts the engine. It applies watch events, runs sessions in short slices between them, and dispatches intents."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from functools import partial

import structlog

from muster.codec.kind import Kind
from muster.codec.kinds import BY_NAME, KINDS
from muster.codec.queues import QUEUE
from muster.daemon.configuration import Configuration
from muster.daemon.dispatcher import IntentDispatcher, ShadowDispatcher, expect_success
from muster.daemon.leadership import Leadership
from muster.daemon.options import Options
from muster.daemon.timings import Timings
from muster.daemon.usage_recorder import UsageRecorder
from muster.engine.engine import Engine
from muster.engine.events import Configured, Event, Gone, Leading, Seen, Serving, Synced, Tick
from muster.framework.intents import Intent, Log, RecordEvent, WakeAt
from muster.framework.profile import Profile
from muster.kube.client import Json
from muster.kube.informers import SharedInformers, WatchSet
from muster.kube.lease import Term
from muster.kube.list_differ import Identity
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import log_exception, warn_throttled
from muster.kube.usage_store import UsageStore
from muster.kube.watch import Watch
from muster.kube.writer import BACKLOG, Call, Urgency, Write, Writer
from muster.model.errors import InputError
from muster.model.groups import VOLCANO, PodGroup
from muster.model.objects import Object, Ref
from muster.model.pods import Pod

log = structlog.get_logger()

AUDIT_S = 300.0
_SLICE_S = 0.01
_YIELD_S = 0.001
_APPLY_EVENTS_S = 0.05
"""Between two slices of a session, how long watch events may go on being applied."""
_AFTER_FAILURE_S = 1.0
_SIBLINGS_S = 0.05


class Scheduler:
    def __init__(
        self,
        options: Options,
        informers: SharedInformers,
        also_watched: Iterable[Watch],
        configuration: Configuration,
        leadership: Leadership,
        writer: Writer,
        notifier: ChangeNotifier,
        identity: str,
        usage_store: UsageStore,
    ) -> None:
        self.engine = Engine(options.settings)
        self.watch_set = WatchSet([*also_watched, *configuration.watches, *informers.subscribe(self, KINDS)])
        self.dispatcher = (ShadowDispatcher if options.shadow else IntentDispatcher)(
            writer, identity, self._apply, self._observe_read_object, self.engine.wants
        )
        self.usage_recorder = UsageRecorder(usage_store, self.engine, writer, self._apply)
        self.term: Term | None = None
        """The term in which the engine knows that it leads."""
        self.audits = self.audit_differences = 0
        self.timings = Timings(self.engine.stats)
        self.engine_lock = asyncio.Lock()
        """This is held while a step or an audit of the engine is under way."""
        self._options = options
        self._configuration = configuration
        self._leadership = leadership
        self._writer = writer
        self._notifier = notifier
        self._synced = False
        self._profile: Profile | None = None
        self._work = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._siblings_due = 0.0
        self._audit_due = False
        self._audited = 0
        notifier.subscribe(self._sync_engine_state)

    def observe(self, kind: Kind, body: Json) -> None:
        try:
            seen = kind.decode(body)
        except InputError as error:
            target = kind.ref(body)
            warn_throttled(f"{target} {error.line()}", ("invalid", kind.name))
            self._dispatch([RecordEvent(target, "Invalid", f"{target} {error}", warning=True)])
            return
        self._tell_engine(Seen(seen))
        if self.term and _is_new_work(seen):
            self._writer.defer_reports()
            if isinstance(seen, Pod) and self.engine.awaits_siblings(seen):
                self._work_soon()
                return
        self._work.set()

    def _work_soon(self) -> None:
        """A gang's pods are made together, and a session for each would only keep the last one waiting."""
        if (now := time.monotonic()) > self._siblings_due:
            self._siblings_due = now + _SIBLINGS_S
            asyncio.get_running_loop().call_later(_SIBLINGS_S + 0.002, self._work.set)

    def forget(self, kind: Kind, identity: Identity) -> None:
        self._apply(Gone(Ref(kind.api_version, kind.name, identity.namespace, identity.name, identity.uid)))

    async def follow_leadership(self) -> None:
        written = [self.watch_set.find(kind) for kind in KINDS if kind.written]
        async for term in self._leadership.terms(self.watch_set, self._writer, written):
            await self.usage_recorder.restore()
            self._begin(term)
            recording = asyncio.create_task(self._record_usage(term))
            try:
                await self._notifier.wait_for(lambda: not self.term)
            finally:
                recording.cancel()

    async def _record_usage(self, term: Term) -> None:
        if not self._options.shadow:
            await self.usage_recorder.run(term, lambda warning: self._dispatch([warning]))

    async def run_sessions(self) -> None:
        asyncio.get_running_loop().call_later(AUDIT_S, self._ask_for_audit)
        while True:
            await self._work.wait()
            await self._yield_to_loop(pause=0)
            self._work.clear()
            try:
                async with self.engine_lock:
                    await self._do_what_is_due()
            except Exception as error:
                log_exception("scheduling", error)
                await asyncio.sleep(_AFTER_FAILURE_S)
                self._audit_due = True
                self._work.set()

    async def _do_what_is_due(self) -> None:
        if self._audit_due:
            self._audit_due = False
            await self._audit()
        if self.engine.pending(time.time()):
            await self._in_slices(self.timings.measure(self.engine.step(time.time())))
            self._work.set()

    async def _in_slices(self, work: Iterable[Sequence[Intent]]) -> int:
        """Runs the work in short slices, dispatches its intents, and returns how many there were."""
        count, until = 0, time.monotonic() + _SLICE_S
        for intents in work:
            count += len(intents)
            was_idle = not self._writer.backlog(Urgency.SCHEDULING)
            self._dispatch(intents)
            # The first binds after a lull go out at once, and do not wait for the rest of the slice.
            if time.monotonic() > until or (was_idle and self._writer.backlog(Urgency.SCHEDULING)):
                await self._yield_to_loop(pause=_YIELD_S)
                until = time.monotonic() + _SLICE_S
        return count

    async def _yield_to_loop(self, pause: float) -> None:
        """Lets pending events and requests progress. kopf hands over only one event in each turn of the loop."""
        await asyncio.sleep(pause)
        until = time.monotonic() + _APPLY_EVENTS_S
        while self.watch_set.oldest_event() and time.monotonic() < until:
            await asyncio.sleep(pause)
        while self._writer.backlog(Urgency.SCHEDULING) > BACKLOG:
            await asyncio.sleep(_APPLY_EVENTS_S)

    def _dispatch(self, intents: Iterable[Intent]) -> None:
        for intent in intents:
            if isinstance(intent, WakeAt):
                self._wake_at(intent.time)
            elif isinstance(intent, Log):
                getattr(log, intent.level)(intent.event, **intent.fields)
            elif self.term:
                self.dispatcher.send(intent, self.term)

    def _apply(self, event: Event) -> None:
        self._tell_engine(event)
        self._work.set()

    def _tell_engine(self, event: Event) -> None:
        try:
            self.engine.apply(event, time.time())
        except Exception as error:
            log_exception(f"applying {type(event).__name__}", error)
            self._audit_due = True

    def _observe_read_object(self, target: Ref, body: Json) -> None:
        self.observe(BY_NAME[target.api_version, target.kind], body)

    def _sync_engine_state(self) -> None:
        """Tells the engine of a change in sync, configuration or leadership."""
        if self.term and self.term is not self._leadership.term:
            self.term = None
            self._apply(Leading(False))
        if (profile := self._configuration.profile) and profile is not self._profile:
            self._profile = profile
            self._apply(Configured(profile))
        if self.watch_set.synced != self._synced:
            self._synced = not self._synced
            log.info("in sync with the cluster" if self._synced else "paused until the watches are in sync")
            self._apply(Synced(self._synced))
        if self.term and not self._options.shadow:
            self._configuration.publish(self.term, self._writer, lambda note: self._dispatch([note]))

    def _begin(self, term: Term) -> None:
        self.term = term
        self._apply(Serving(self._leadership.names))
        self._apply(Leading(True))
        if not self._options.shadow:
            self._create_missing_queues(term)
        self._sync_engine_state()

    def _create_missing_queues(self, term: Term) -> None:
        queues = self.watch_set.find(QUEUE)
        for name in {"root", "default", self._options.settings.default_queue}:
            if not queues.has(name):
                spec = {"weight": 1, "reclaimable": name != "root"}
                body = {"apiVersion": VOLCANO, "kind": "Queue", "metadata": {"name": name}, "spec": spec}
                call = partial(Call, "POST", QUEUE.path(), body)
                done = expect_success(f"cannot create the Queue {name}")
                self._writer.submit(Write(Urgency.SCHEDULING, "", term, call, done))

    def _wake_at(self, moment: float) -> None:
        if self._timer:
            self._timer.cancel()
        # The loop's timers can fire a little early, and its clock is not the wall's.
        delay = max(moment - time.time(), 0) + 0.002
        self._timer = asyncio.get_running_loop().call_later(delay, self._on_timer, moment)

    def _on_timer(self, moment: float) -> None:
        if time.time() < moment:
            self._wake_at(moment)
        else:
            self._apply(Tick())

    def _ask_for_audit(self) -> None:
        asyncio.get_running_loop().call_later(AUDIT_S, self._ask_for_audit)
        if self.engine.changes != self._audited:
            self._audit_due = True
            self._work.set()

    async def _audit(self) -> None:
        self._audited = self.engine.changes
        self.audit_differences += await self._in_slices(self.engine.audit())
        self.audits += 1


def _is_new_work(seen: Object) -> bool:
    if isinstance(seen, PodGroup):
        return seen.status.phase is None
    return isinstance(seen, Pod) and not seen.node and not seen.scheduled_condition
