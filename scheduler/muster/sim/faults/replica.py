"""One scheduler process: the real engine, behind watches and a writer that suffer the run's faults."""

from collections.abc import Callable, Iterator
from functools import partial

from muster.engine.engine import Engine
from muster.engine.events import Answer, Configured, Event, Leading, Synced, Tick
from muster.framework.intents import (
    Bind,
    Create,
    Evict,
    Intent,
    Log,
    Patch,
    PatchStatus,
    Read,
    RecordEvent,
    Report,
    Request,
    SetPodCondition,
    WakeAt,
)
from muster.sim.faults.decision_checker import DecisionChecker
from muster.sim.faults.history import History
from muster.sim.faults.objects import KINDS, Claim, InvariantError, Stored
from muster.sim.faults.replica_view import ReplicaView
from muster.sim.faults.server import ApiServer, Response, WatchEvent

MAX_IN_FLIGHT = 5.0
"""A request that was in flight when its sender stopped leading arrives within this many seconds, or never."""

_IDLE_STEPS = 30


class Replica:
    def __init__(self, server: ApiServer, history: History, inject_race: Callable[[], None]) -> None:
        self._server, self._clock, self._rng, self._faults = (
            server,
            server.clock,
            server.rng,
            server.faults,
        )
        self._history, self._inject_race = history, inject_race
        self._engine = Engine()
        self._view = ReplicaView()
        self._checker = DecisionChecker(self._view, history)
        self._up_to_date = True
        """No event has been applied since the present step began."""
        self._alive, self._busy = True, False
        self._term: object | None = None
        self._lost_lease_at: dict[object, float] = {}
        """When each of its terms ended."""
        self._wake = self._ticked_at = 0.0
        self._listing = object()
        self._watches: dict[type[Stored], float] = {}
        """For each kind that has been listed, when the last event of its watch is due."""
        self._unsent: dict[object, Report] = {}
        self._idle_steps = 0
        # An audit costs as much as a step, and a miscount stays until one finds it.
        self._steps_per_audit = 1 if self._rng.chance(0.1) else 20
        server.watchers.append(self._watch)
        self.apply(Configured(history.configuration.profile()))

    def relist(self, outage: float, lead: bool = False) -> None:
        """Breaks the watches, losing their undelivered events. After the outage, each kind is listed again."""
        self._listing = object()
        self._watches.clear()
        self.apply(Synced(False))
        for kind in KINDS:
            self._clock.after(outage + self._rng.random(), self._list, self._listing, kind, lead)

    @property
    def leads(self) -> bool:
        return self._term is not None

    def stand_down(self, crash: bool) -> None:
        self._lost_lease_at[self._term], self._term = self._clock.now, None
        self._unsent.clear()
        self._view.stop_leading()
        self.apply(Leading(False))
        if crash:
            self._alive = False
            self._server.watchers.remove(self._watch)

    def audit(self) -> None:
        for differences in self._engine.audit():
            for difference in differences:
                raise InvariantError("a clean audit", *difference.fields.values())

    def apply(self, event: Event) -> None:
        if self._alive:
            self._engine.apply(event, self._clock.now)
            self._up_to_date = False
            self._idle_steps = self._idle_steps if isinstance(event, Tick) else 0
            self._schedule_step()

    def _list(self, listing: object, kind: type[Stored], lead: bool) -> None:
        if listing is not self._listing:
            return
        self._watches[kind] = self._clock.now
        for uid in dict.fromkeys(obj.uid for obj in (*self._server.all(kind), *self._view.observed.all(kind))):
            self._deliver(listing, self._server.latest[uid])
        if len(self._watches) == len(KINDS):
            self._clock.note("in sync, and leading" if lead or self.leads else "in sync")
            self.apply(Synced(True))
            if lead:
                self._term = object()
                self.apply(Leading(True))

    def _watch(self, change: WatchEvent) -> None:
        kind, rng = type(change.after), self._rng
        if kind not in self._watches:
            return
        due = self._clock.now + self._faults.delay(rng)
        if self._faults.disorder:
            due += rng.choice((0, 0, 0, 3)) * rng.random()
            if rng.chance(self._faults.disorder):
                self._clock.at(due + rng.uniform(0, 30), self._deliver, self._listing, change)
        else:
            due = self._watches[kind] = max(due, self._watches[kind])
        self._clock.at(due, self._deliver, self._listing, change)

    def _deliver(self, listing: object, change: WatchEvent) -> None:
        if listing is self._listing and self._alive:
            self._clock.note("    told", "-" if change.gone else "+", change.after)
            self._view.observe(change)
            self.apply(change.event)

    def _schedule_step(self) -> None:
        if not self._busy and self._term:
            self._busy = True
            self._clock.after(self._rng.uniform(0, 0.05), self._step)

    def _step(self) -> None:
        if not (self._alive and self._engine.pending(self._clock.now)):
            self._busy = False
            return
        self._history.counts["steps"] += 1
        self._idle_steps += 1
        if self._idle_steps > _IDLE_STEPS:
            raise InvariantError("no busy loop", f"{_IDLE_STEPS} steps in a row, with no event")
        self._up_to_date = True
        self._resume(self._engine.step(self._clock.now))

    def _resume(self, step: Iterator[list[Intent]]) -> None:
        if not self._alive:
            return
        for intents in step:
            self._dispatch(intents)
            if self._rng.chance(self._faults.pauses):
                self._clock.after(self._rng.choice((0.01, 0.03, 0.5)), self._resume, step)
                return
        if self._history.counts["steps"] % self._steps_per_audit == 0:
            self.audit()
        self._clock.after(0.001, self._step)

    def _dispatch(self, intents: list[Intent]) -> None:
        for intent in intents:
            if isinstance(intent, WakeAt):
                self._wake_at(intent.time)
            elif isinstance(intent, Log) and intent.level == "error":
                raise InvariantError("no error", intent.event, *intent.fields.values())
            elif self._term:
                self._send(intent)
        if self._term:
            # With claims, gangs are placed some time before they are bound, and the checks cannot see when.
            self._checker.check(intents, self._up_to_date and not self._history.configuration.devices)

    def _wake_at(self, time: float) -> None:
        if time != self._wake:
            self._wake = time
            self._clock.at(time + 0.002, self._tick, time)

    def _tick(self, time: float) -> None:
        if time == self._wake:
            self._wake = 0.0
            self._idle_steps = 0 if self._clock.now - self._ticked_at > 0.2 else self._idle_steps
            self._ticked_at = self._clock.now
            self.apply(Tick())

    def _send(self, intent: Request | Report | RecordEvent | Log) -> None:
        if not isinstance(intent, SetPodCondition | PatchStatus):
            self._clock.note("  >", intent)
        self._history.counts[type(intent).__name__] += 1
        self._server.written_at = self._clock.now
        if isinstance(intent, SetPodCondition | PatchStatus):
            key = intent.pod.uid if isinstance(intent, SetPodCondition) else (intent.target.uid, intent.subresource)
            if key not in self._unsent:
                self._later(partial(self._report, key))
            self._unsent[key] = intent
        elif not isinstance(intent, RecordEvent | Log):
            self._clock.after(self._faults.delay(self._rng), self._arrive, self._term, intent)
            is_for_claim = isinstance(intent, Patch) and intent.target.kind == Claim.KIND[1]
            if (isinstance(intent, Bind | Evict) or is_for_claim) and self._rng.chance(self._faults.races):
                self._clock.after(self._rng.uniform(0, 0.02), self._inject_race)

    def _later(self, call: Callable[[], None]) -> None:
        """Makes the call after a delay, unless this replica has lost the lease by then."""
        term = self._term
        self._clock.after(self._faults.delay(self._rng), lambda: call() if self._term is term else None)

    def _report(self, key: object) -> None:
        report = self._unsent.pop(key)
        if isinstance(report, SetPodCondition):
            self._server.set_condition(report)
        else:
            self._server.patch(report)

    def _arrive(self, term: object, request: Request) -> None:
        if term is not self._term:
            if self._clock.now < self._lost_lease_at[term] + MAX_IN_FLIGHT and self._rng.chance(0.5):
                self._serve(request)
            return
        status, message = self._serve(request)
        if self._rng.chance(self._faults.timeouts):
            self._clock.note("timed out:", request)
            self._clock.after(MAX_IN_FLIGHT, self._arrive, term, request)
            return
        found = self._server.latest[request.target.uid] if isinstance(request, Read) and status == 200 else None
        self._later(partial(self._answer, Answer(request, status, message), found))

    def _serve(self, request: Request) -> Response:
        match request:
            case Bind():
                return self._server.bind(request)
            case Evict():
                return self._server.evict(request)
            case Read(target):
                return (200, "") if self._server.find(target) else (404, "not found")
            case Create(target):
                return 405, f"the simulated API server cannot create a {target.kind}"
            case _:
                return self._server.patch(request)

    def _answer(self, answer: Answer, found: WatchEvent | None) -> None:
        if found:
            self._deliver(self._listing, found)
        self._clock.note("  <", answer.status, answer.request)
        self._view.answered(answer)
        self.apply(answer)
