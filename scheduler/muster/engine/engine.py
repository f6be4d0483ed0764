"""The engine: events go in through `apply`, and intents come out of `step`."""

from collections.abc import Generator, Iterator
from contextlib import closing

from muster.actions.decisions import DryRun, EvictionDecision, Placed
from muster.actions.session import Session
from muster.actions.table import run_actions
from muster.engine.binding import Binder
from muster.engine.context import UNCONFIGURED, Context
from muster.engine.event_handlers import EventHandlers
from muster.engine.events import Answer, Configured, Event, Gone, Leading, Seen, Serving, Synced, UsageRestored
from muster.engine.evictions import Evictions
from muster.engine.lifecycle import Lifecycle
from muster.engine.status.queue_status import QueueStatusUpdater, findings
from muster.engine.status.scale_down import ScaleDownProtection
from muster.engine.status.status_updater import StatusUpdater
from muster.framework.intents import Bind, Create, Evict, Intent, Log, Patch, Read, Request, WakeAt
from muster.framework.points import Finding
from muster.framework.profile import Profile
from muster.framework.scheduler_view import SchedulerView
from muster.model.groups import PodGroup
from muster.model.nodes import Node
from muster.model.objects import Ref, Time
from muster.model.pods import Pod
from muster.model.queues import Queue
from muster.model.refusals import Change
from muster.state.audit import audit
from muster.state.gangs import Gang
from muster.state.scheduler_state import SchedulerState
from muster.state.settings import Settings
from muster.state.tree import QueueTree

_STRIDE = 200
_LOOKS_PER_HALF_LIFE = 10


class Engine:
    """Its public attributes are for reading. Only `apply`, `step` and `audit` change what it knows."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._context = context = Context(SchedulerState(settings or Settings()), self._forget)
        self.ledger, self.catalog, self.waitlist = context.state.ledger, context.state.catalog, context.state.waitlist
        self.stats, self.usage = context.stats, context.state.usage
        self.changes = 0
        """Grows with every event about an object."""
        self._evictions = Evictions(context)
        self._handlers = EventHandlers(context, self._evictions.is_chosen)
        self._binder = Binder(context, self._handlers.claims.given_back)
        self._lifecycle = Lifecycle(context, self._handlers.membership, self._binder, self._evictions)
        self.queue_status = QueueStatusUpdater(context)
        self.status = StatusUpdater(context, self._binder, self.queue_status)
        self._scale_down = ScaleDownProtection(context)
        self._synced = self._leading = self._is_taking_over = False
        self._epoch = 0
        self._wake_at: Time | None = None
        self._shares_due: Time | None = None

    @property
    def active(self) -> bool:
        return self._synced and self._leading and self._context.profile is not UNCONFIGURED

    @property
    def settings(self) -> Settings:
        return self._context.settings

    @property
    def profile(self) -> Profile:
        return self._context.profile

    def findings(self) -> list[Finding]:
        """What is wrong with the queues, and with the other objects that plugins read."""
        return findings(self._context)

    def view(self, now: Time) -> SchedulerView:
        """The cluster as the engine knows it, even while it does not lead. Don't call it in the middle of a step."""
        self._context.now = max(now, self._context.now)
        self._handlers.tick()
        self._rebuild_queues()
        return self._context.view()

    def apply(self, event: Event, now: Time) -> None:
        """Takes in one event, and decides nothing. It may be called at each pause of a step."""
        self._context.now = now
        match event:
            case Seen(obj):
                self.changes += 1
                self._handlers.seen(obj)
                if isinstance(obj, Node):
                    self._scale_down.seen(obj)
            case Gone(ref):
                self.changes += 1
                self._handlers.gone(ref)
            case Answer() if self._leading:
                self._answer(event)
            case Configured(profile):
                self._context.profile = profile
                self.usage.recent.half_life = timed.half_life if (timed := profile.tiers.fair_over_time) else None
                self._handlers.queues_changed = self._handlers.cluster_changed = True
                self._handlers.observe_grants()
                self._handlers.claims.reconfigure()
                self._start_over()
            case Synced(value) if value != self._synced:
                self._synced = value
                self._epoch += 1
                self._lifecycle.release.reset()
            case Leading(value) if value != self._leading:
                self._leading = self._is_taking_over = value
                self._handlers.vacancies.lead(value)
                self._scale_down.reset()
                self._start_over()
                if not value:
                    self._stand_by()
            case Serving(names):
                self._handlers.serve(names)
            case UsageRestored(record):
                self.usage.restore(record, now)

    def wants(self, request: Request) -> bool:
        """Whether a request that has waited, or failed, should still be sent. It may be asked at each pause."""
        match request:
            case Evict(pod):
                return self._evictions.wants(pod.uid)
            case Bind(dry_run=False):
                return self._binder.wants_bind(request)
            case Patch(target) if target.kind == PodGroup.KIND:
                return self._evictions.wants(target.uid)
            case Patch(Ref(kind=Pod.KIND), subresource=False):
                return True
            case Patch(target) | Create(target):
                return self._binder.wants_write(target)
        return True

    def awaits_siblings(self, pod: Pod) -> bool:
        """Whether the pod's gang has too few pods to start, so that a step for this one is not urgent."""
        entry = self.ledger.entries.get(pod.uid)
        gang = self.ledger.gangs[entry.gang] if entry and entry.gang else None
        return gang is not None and gang.size < gang.min_member

    def pending(self, now: Time) -> bool:
        """Whether a step has anything to do."""
        context, state, handlers = self._context, self._context.state, self._handlers
        if not self.active:
            return self._leading and bool(context.outbox)
        gangs = context.changed or context.stale or state.waitlist.ready or handlers.claims.has_work or self._has_news()
        queues = context.changed_queues or handlers.queues_changed or handlers.stale_queues
        if context.outbox or gangs or queues or handlers.cluster_changed or self._binder.queue.may_move():
            return True
        deadline = self._deadline()
        # An event may have moved the deadline, and only a step can ask for the `Tick`.
        return deadline is not None and (deadline <= now or deadline != self._wake_at)

    def step(self, now: Time) -> Iterator[list[Intent]]:
        """One session, and the reports that are due. It pauses often, with the intents so far."""
        self._context.now, epoch = now, self._epoch
        if self.active:
            with closing(self._work()) as work:
                for _ in work:
                    yield self._drain()
                    if epoch != self._epoch:
                        break
            if self.active and (deadline := self._deadline()) is not None:
                self._wake_at = deadline
                self._context.emit(WakeAt(deadline))
        yield self._drain()

    def audit(self) -> Iterator[list[Log]]:
        """Recounts the ledger and repairs it, with a log entry for each difference. It pauses as `step` does."""
        self.ledger.close_idle_accounts()
        for difference in audit(self.ledger):
            if difference:
                self._context.state.changes.add(Change.ROOM)
            yield ([Log("error", "the audit repaired the ledger", {"difference": difference})] if difference else [])

    def _work(self) -> Generator[None, None, None]:
        context, state = self._context, self._context.state
        if self._is_taking_over:
            self._is_taking_over = False
            for gang in self.ledger.gangs.values():
                gang.run.inherit()
        self._evictions.tick()
        if state.pending_writes.expire(context.now):
            self._handlers.cluster_changed = True
        self._handlers.tick()
        for key in context.timers.due(context.now):
            context.change(self.ledger.gangs[key])
        self._rebuild_queues()
        self._follow_drifting_shares()
        self._review_commits()
        known = self.changes
        yield from self._review_gangs()
        if self.changes != known:
            self._review_commits()  # What a commit waits for may have come in a pause.
        waitlist = state.waitlist
        is_due = self._has_news() or (waitlist.resumes is not None and waitlist.resumes <= context.now)
        waitlist.note(state.changes)
        state.changes.clear()
        if waitlist.ready or is_due:
            waitlist.resumes = None
            yield from self._session()
        self._binder.queue.run()
        self._binder.rollback.run()
        if context.settings.report:
            yield from self._report()
        else:
            self._handlers.cluster_changed = False
            for unreported in self._handlers.stale_queues, context.stale, context.changed_queues:
                unreported.clear()

    def _follow_drifting_shares(self) -> None:
        """Shares that follow past use move with time alone, so a waiting gang may come to have victims."""
        state, now = self._context.state, self._context.now
        if self._shares_due is not None and self._shares_due <= now:
            self._shares_due = None
            state.changes.add(Change.DEMAND)
        half_life = state.usage.recent.half_life
        if half_life and self._shares_due is None and "reclaim" in self.profile.actions and state.waitlist:
            self._shares_due = now + max(half_life / _LOOKS_PER_HALF_LIFE, 1.0)

    def _has_news(self) -> bool:
        """Whether something has changed that a waiting gang, or a hold, may depend on."""
        state = self._context.state
        return state.waitlist.awaits(state.changes) or bool(state.holds and state.ledger.changed_nodes)

    def _report(self) -> Iterator[None]:
        if self._handlers.cluster_changed:
            self._handlers.cluster_changed = False
            self.queue_status.inspect_soon()
        self.queue_status.touch(self._handlers.stale_queues)
        self._handlers.stale_queues.clear()
        self._scale_down.run()
        yield from self.status.run()
        self.queue_status.run()

    def _review_commits(self) -> None:
        if self._handlers.cluster_changed or self._context.state.changes:
            self._binder.review_all()

    def _review_gangs(self) -> Iterator[None]:
        changed = self._context.changed
        for count, key in enumerate(list(changed), 1):
            self._binder.review(key)
            self._handlers.vacancies.review(key)
            if gang := changed.pop(key, None):
                self._lifecycle.review(gang)
            if count % _STRIDE == 0:
                yield

    def _session(self) -> Iterator[None]:
        context = self._context
        session = Session(context.state, context.profile, context.now)
        self.stats.counts["sessions"] += 1
        try:
            for action in run_actions(session):
                self.stats.action = action
                self._carry_out(session)
                yield
        finally:
            self.stats.action = ""
            for gang, retry_at in session.close():
                if retry_at is not None:
                    context.timers.set(gang.key, retry_at)
            self._carry_out(session)

    def _carry_out(self, session: Session) -> None:
        for decision in session.decisions:
            if isinstance(decision, Placed):
                self._binder.start(decision)
            elif isinstance(decision, DryRun):
                self._binder.waits.start_dry_run(decision)
            elif isinstance(decision, EvictionDecision):
                self._evictions.start(decision)
                self._handlers.moves.keep(decision.moves)
            else:
                self._context.emit(decision)
        for key, gang in session.touched.items():
            if session.is_live(gang):
                self._context.stale[key] = gang
                self._lifecycle.watch_debt(gang)
                self._lifecycle.watch_hold(gang)
        session.decisions.clear()
        session.touched.clear()

    def _answer(self, answer: Answer) -> None:
        request = answer.request
        if isinstance(request, Read) and (
            answer.status == 404 or self._handlers.membership.is_owner_missing(request.target)
        ):
            self._handlers.gone(request.target)
        self._binder.answer(answer)
        self._evictions.answer(answer)

    def _rebuild_queues(self) -> None:
        if not self._handlers.queues_changed:
            return
        self._handlers.queues_changed = False
        state, before = self._context.state, self._context.state.queues
        queues, tiers = list(state.catalog.all(Queue)), self._context.profile.tiers
        nodes, charges = self.ledger.nodes, self.ledger.charges
        self.ledger.charge_by(tiers.dimensions(queues))
        total = nodes.total.plus(charges.totals(nodes.usable))
        in_service = nodes.total_in_service.plus(charges.totals(nodes.in_service))
        state.queues = QueueTree(queues, total, in_service, tiers.nested)
        for name in dict.fromkeys(each.name for tree in (before, state.queues) for each in tree):
            if has_new_policy := before.policy(name) != state.queues.policy(name):
                self._context.changed |= self.ledger.accounts[name].gangs
            if has_new_policy or before.lineage(name) != state.queues.lineage(name):
                self._handlers.stale_queues.update(before.lineage(name), state.queues.lineage(name))
                for gang in list(self.ledger.accounts[name].gangs.values()):
                    self._handlers.membership.resolve_queue(gang)

    def _start_over(self) -> None:
        self._epoch += 1
        self._context.changed |= self.ledger.gangs
        self._handlers.stale_queues.update(queue.name for queue in self._context.state.catalog.all(Queue))

    def _stand_by(self) -> None:
        """Forgets what we meant to do. What was decided is on the objects, for whoever leads next."""
        self._context.outbox.clear()
        for part in (
            self._binder,
            self._evictions,
            self._lifecycle.release,
            self._handlers.membership,
            self._handlers.moves,
            self.status,
            self.queue_status,
        ):
            part.reset()
        for gang in self.ledger.gangs.values():
            self._context.state.holds.drop(gang)
            self._context.state.turns.withdraw(gang)
            gang.run.await_restore()

    def _forget(self, gang: Gang) -> None:
        state = self._context.state
        state.holds.drop(gang)
        state.turns.withdraw(gang)
        state.turns.end(gang, self._context.now)
        state.usage.follow(gang, self._context.now)
        for part in self._binder, self._lifecycle.release, self._lifecycle.run_times, self.status:
            part.forget(gang.key)

    def _deadline(self) -> Time | None:
        times = (
            self._context.timers.next(),
            self._context.state.waitlist.resumes,
            self._evictions.timers.next(),
            self._handlers.maintenance.next(),
            self._handlers.moves.timers.next(),
            self._binder.rollback.due,
            self._context.state.pending_writes.due,
            self._binder.queue.due,
            self.status.due,
            self.queue_status.due,
            self._scale_down.due,
            self._shares_due,
        )
        return min((time for time in times if time is not None), default=None)

    def _drain(self) -> list[Intent]:
        intents, self._context.outbox = self._context.outbox, []
        return intents
