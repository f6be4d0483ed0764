"""A session is one pass of the actions over the gangs that are ready. It works on the live ledger, not on a copy."""

import contextlib
import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from muster.actions.decisions import Decision, EvictionDecision, Placed
from muster.framework.equivalence import gang_likeness
from muster.framework.intents import Log
from muster.framework.profile import Profile
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.refusals import Change, Reason, Refusal
from muster.placement.attempt import Attempt, attempt_for
from muster.quota.debts import settle
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Gang, Hold
from muster.state.scheduler_state import SchedulerState

DEFAULT_PATIENCE = 300.0
_RETRY_AFTER_ERROR = 30.0


class Session(SchedulerView):
    def __init__(self, state: SchedulerState, profile: Profile, now: Time) -> None:
        super().__init__(state, profile, now)
        self.waitlist, self.changes = state.waitlist, state.changes
        self.decisions: list[Decision] = []
        self.touched: dict[GangKey, Gang] = {}
        self._refused: dict[GangKey, Gang] = {}
        self._refusals: list[Gang] = []
        self._offered: Counter[Hashable] = Counter()

    def is_refused(self, gang: Gang) -> bool:
        return gang.key in self._refused

    def is_live(self, gang: Gang) -> bool:
        """Whether the gang still exists. Events are applied between attempts, and may have removed it."""
        return self.ledger.gangs.get(gang.key) is gang

    def refused(self) -> list[Gang]:
        return [gang for gang in self._refused.values() if self.is_live(gang)]

    def newly_refused(self, action: Hashable) -> Iterator[Gang]:
        """The refused gangs that have not been offered to that action yet, in the order of their turns."""
        while self._offered[action] < len(self._refusals):
            gang = self._refusals[self._offered[action]]
            self._offered[action] += 1
            if self.is_live(gang) and self.is_refused(gang):
                yield gang

    def attempt(self, gang: Gang) -> contextlib.AbstractContextManager[Attempt]:
        return attempt_for(gang, self)

    def commit(self, gang: Gang, members: Sequence[Pod], borrows: bool) -> None:
        """Makes the attempt's placement final, and has the engine bind it."""
        self.ledger.commit()
        self.drop_hold(gang)
        self.holds.forget(gang)
        self.decide(Placed(gang, [pod.uid for pod in members], borrows))

    def evict(self, victims: list[Entry], beneficiary: Gang, because: str) -> None:
        """Counts the victims as leaving from now on, and has the engine evict them."""
        self.ledger.put_all(entry.moved_to(State.LEAVING) for entry in victims)
        self.ledger.commit()
        self.decide(EvictionDecision(victims, because, beneficiary))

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
        self.touch(gang)

    def unpark(self, gang: Gang) -> None:
        self._refused.pop(gang.key, None)
        self.waitlist.remove(gang)
        self.touch(gang)

    def drop_hold(self, gang: Gang) -> None:
        if gang.hold:
            self.holds.drop(gang)
            self.touch(gang)

    def overdue_at(self, gang: Gang) -> Time:
        subject = gang.group or gang.only_pod
        stated = (
            subject.patience if subject else None,
            *(plugin.patience(gang) for plugin in self.profile.tiers.patiences),
        )
        patience = next((seconds for seconds in stated if seconds is not None), DEFAULT_PATIENCE)
        return gang.waiting_since + max(patience, self.settings.patience_floor)

    def close(self) -> Iterable[tuple[Gang, Time | None]]:
        """Parks the refused gangs, and gives for each the time at which to try it again whatever happens."""
        for gang in list(self._refused.values()):
            if not self.is_live(gang) or not gang.refusal:
                continue
            alike: Hashable = gang.key
            times = []
            with self.guard(gang):
                alike, times = gang_likeness(gang, self), [self.overdue_at(gang), gang.reserve_after]
            self.waitlist.park(gang, gang.refusal, alike)
            times.append(gang.refusal.retry_at or 0.0)
            yield gang, min((time for time in times if time > self.now), default=None)


Action = Callable[[Session], Iterator[None]]
"""An action yields between attempts. The engine then carries out the decisions so far, and may apply events."""
