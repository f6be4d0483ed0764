"""A session is one pass of the actions over the gangs that are ready. It works on the live ledger, not on a copy."""

import contextlib
import traceback
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import inf

import numpy as np

from muster.actions.decisions import Decision, EvictionDecision, Placed
from muster.actions.wakeups import Wakeups
from muster.eviction.consolidation import Move
from muster.framework.equivalence import gang_likeness
from muster.framework.intents import Log
from muster.framework.profile import Profile
from muster.framework.scheduler_view import SchedulerView
from muster.model.nodes import Node
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.refusals import Change, Reason, Refusal, RefusalKind
from muster.placement.attempt import Attempt, attempt_for
from muster.placement.needs import need_of
from muster.quota.debts import settle
from muster.reservation.turns import begin_turn
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Gang, Hold
from muster.state.scheduler_state import SchedulerState
from muster.state.waitlist import Line

DEFAULT_PATIENCE = 300.0
_RETRY_AFTER_ERROR = 30.0


class Session(SchedulerView):
    def __init__(self, state: SchedulerState, profile: Profile, now: Time) -> None:
        super().__init__(state, profile, now)
        self.waitlist, self.changes, self.turns = state.waitlist, state.changes, state.turns
        self.wakeups = Wakeups(self)
        self.changed_nodes, state.ledger.changed_nodes = state.ledger.changed_nodes, set()
        self.decisions: list[Decision] = []
        self.touched: dict[GangKey, Gang] = {}
        self.behind_borrowers: list[Gang] = []
        """The gangs whose reservations have nothing in their way but borrowers that have overrun."""
        self._refused: dict[GangKey, Gang] = {}
        self._refusals: deque[Gang] = deque()
        self._retried: list[Gang] = []

    def is_refused(self, gang: Gang) -> bool:
        return gang.key in self._refused

    def is_live(self, gang: Gang) -> bool:
        """Whether the gang still exists. Events are applied between attempts, and may have removed it."""
        return self.ledger.gangs.get(gang.key) is gang

    def refused(self) -> list[Gang]:
        return [gang for gang in self._refused.values() if self.is_live(gang)]

    def newly_refused(self) -> Iterator[Gang]:
        """The gangs that have been refused since the last call, in the order of their turns."""
        while self._refusals:
            if self.is_live(gang := self._refusals.popleft()) and self.is_refused(gang):
                yield gang

    def unable_to_start(self) -> list[Gang]:
        """The gangs with reservations that will not start just by waiting for the pods in their way."""
        refused = (
            gang
            for gang in self.refused()
            if gang.hold
            and (gang.hold.is_clear or gang.hold.by_rule or not (gang.refusal and gang.refusal.kind.reservable))
        )
        gangs = dict.fromkeys((*refused, *filter(self.is_live, self.behind_borrowers)))
        return [gang for gang in gangs if gang.hold and gang.hold.state is State.RESERVED]

    def attempt(self, gang: Gang) -> contextlib.AbstractContextManager[Attempt]:
        return attempt_for(gang, self)

    def planning(self, gang: Gang) -> contextlib.AbstractContextManager[Attempt]:
        """An attempt that plans for pods to go, and so reads the table of pods."""
        self.ledger.pods.current()
        return attempt_for(gang, self)

    def commit(self, gang: Gang, members: Sequence[Pod], borrows: bool) -> None:
        """Makes the attempt's placement final, and has the engine bind it."""
        self.ledger.commit()
        has_turn = begin_turn(gang, members, self)
        self.turns.withdraw(gang)
        self.drop_hold(gang)
        self.decide(Placed(gang, [pod.uid for pod in members], borrows, has_turn))

    def evict(
        self, victims: list[Entry], beneficiary: Gang, because: Callable[[Gang], str], moves: Sequence[Move] = ()
    ) -> None:
        """Counts the victims as leaving from now on, and has the engine evict them."""
        unprotected = frozenset(entry.pod.uid for entry in victims if self.overrides_budget(entry))
        self.ledger.put_all(entry.moved_to(State.LEAVING) for entry in victims)
        self.ledger.commit()
        self.decide(EvictionDecision(victims, because, beneficiary, unprotected, moves))

    def hold(self, gang: Gang, placement: Sequence[Entry], hold: Hold) -> None:
        self.holds.keep(gang, placement, hold)
        self.touch(gang)

    @contextlib.contextmanager
    def guard(self, gang: Gang) -> Iterator[None]:
        """Catches an exception, a plugin's or our own, so that it fails only this gang."""
        try:
            yield
        except Exception as error:
            self.fail(gang, error)

    @contextlib.contextmanager
    def before_placing(self) -> Iterator[None]:
        """What is changed here is seen by the actions that follow, and so needs no further session."""
        earlier = set(self.changes)
        yield
        self.waitlist.note(self.changes - earlier)
        self.changes &= earlier

    def fail(self, gang: Gang, error: Exception) -> None:
        self.log_error(f"scheduling {gang.key} failed", error)
        text = f"The scheduler failed on this gang, and will try again: {type(error).__name__}: {error}"
        self.drop_hold(gang)
        self.park(gang, Refusal(rule="error", reason=Reason.ERROR, text=text, retry_at=self.now + _RETRY_AFTER_ERROR))

    def log_error(self, what: str, error: Exception) -> None:
        self.decide(Log("error", what, {"exception": "".join(traceback.format_exception(error))}))

    def decide(self, decision: Decision) -> None:
        self.decisions.append(decision)

    def touch(self, gang: Gang) -> None:
        """Brings what the gang is owed up to date, and has its status looked at."""
        self.touched[gang.key] = gang
        if settle(self.ledger, gang, self.now):
            self.changes.add(Change.DEBTS)

    def park(self, gang: Gang, refusal: Refusal) -> None:
        """Records why the gang was refused. Later actions may yet help it, so it joins the waitlist only at `close`."""
        gang.refusal = refusal
        if self._refused.get(gang.key) is not gang:
            self._refused[gang.key] = gang
            self._refusals.append(gang)
            gang.refusals += 1
        self.touch(gang)

    def unpark(self, gang: Gang) -> None:
        self._refused.pop(gang.key, None)
        self.waitlist.remove(gang)
        self.touch(gang)

    def drop_hold(self, gang: Gang) -> None:
        if gang.hold:
            self.holds.drop(gang)
            self.touch(gang)

    def retry(self, gang: Gang) -> None:
        """Has the gang tried again: in this session if it has not been yet, and otherwise in the next."""
        self.waitlist.wake(gang)
        self._retried.append(gang)

    def postpone_reservation(self, gang: Gang, until: Time) -> None:
        self.holds.postpone(gang, until)
        self.waitlist.postpone(gang, until)
        self.touch(gang)

    def may_reserve_at(self, gang: Gang) -> Time:
        return max(self.overdue_at(gang), gang.reserve_after)

    def overdue_at(self, gang: Gang) -> Time:
        subject = gang.group or gang.only_pod
        stated = (
            subject.patience if subject else None,
            *(plugin.patience(gang) for plugin in self.profile.tiers.patiences),
        )
        patience = next((seconds for seconds in stated if seconds is not None), DEFAULT_PATIENCE)
        return gang.waiting_since + max(patience, self.settings.patience_floor)

    def close(self) -> Iterator[tuple[Gang, Time | None]]:
        """Parks the refused gangs, and gives for each the time at which to try it again whatever happens."""
        lines: dict[Line, Gang] = {}
        for gang in self.refused():
            if not gang.refusal:
                continue
            alike: Hashable = gang.key
            times = []
            with self.guard(gang):
                alike, times = gang_likeness(gang, self), [self.overdue_at(gang), gang.reserve_after]
                times.append(self.precedence(gang).changes_at or 0.0)
            lines[self.waitlist.park(gang, gang.refusal, alike)] = gang
            times.append(gang.refusal.retry_at or 0.0)
            yield gang, min((time for time in times if time > self.now), default=None)
        self.wakeups.finish()
        if lines:
            self.waitlist.counts.update()
            rows = [self._describe(line, gang) for line, gang in lines.items()]
            self.wakeups.parked(
                np.array(rows), unseen_room=not self.changes.isdisjoint((Change.ROOM, Change.HOLDS, Node))
            )
        for gang in filter(self.is_live, self._retried):
            if gang.refusal:
                self.waitlist.wake(gang)

    def _describe(self, line: Line, gang: Gang) -> int:
        need, due, precedence, refusal = None, inf, 0.0, gang.refusal
        # A plugin that fails here has failed in the attempt too, and then the line is simply always tried.
        with contextlib.suppress(Exception):
            precedence = self.precedence(line.first()).value
            if (
                refusal
                and (refusal.kind.evictable or refusal.reason is Reason.EVICTION)
                and gang.run.admitted is not None
            ):
                if not (gang.hold and gang.hold.by_rule) and refusal.kind is not RefusalKind.GUARANTEE:
                    need = need_of(gang, [entry.pod for entry in gang.waiting.values()], refusal, self)
                if gang.short() and not gang.hold:
                    due = self.may_reserve_at(line.first())
        return self.waitlist.describe(line, need, due, precedence, self.now)


Action = Callable[[Session], Iterator[None]]
"""An action yields between attempts. The engine then carries out the decisions so far, and may apply events."""
