"""One pass of the actions over the gangs that are ready. It copies nothing."""

import contextlib
import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from muster.actions.decisions import Decision
from muster.actions.gang_order import GangQueue
from muster.framework.equivalence import gang_likeness
from muster.framework.intents import Log
from muster.framework.profile import Profile
from muster.framework.view import View
from muster.model.objects import Time
from muster.model.refusals import Change, Cure, Reason, Refusal
from muster.placement.attempt import Attempt
from muster.quota.debts import settle
from muster.state.catalog import Catalog
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.ledger import Ledger
from muster.state.tree import QueueTree
from muster.state.waitlist import Waitlist

DEFAULT_PATIENCE = 300.0
_RETRY_AFTER_ERROR = 30.0


@dataclass
class SchedulerState:
    """What sessions share, and what each leaves for the engine and for the next."""

    ledger: Ledger
    catalog: Catalog = field(default_factory=Catalog)
    queues: QueueTree = field(default_factory=QueueTree)
    waitlist: Waitlist = field(default_factory=Waitlist)
    changes: set[Cure] = field(default_factory=set)
    eviction_backoff_until: dict[str, Time] = field(default_factory=dict)
    """Pods whose eviction was refused for too long, and until when they are left alone."""
    throttled_namespaces: frozenset[str] = frozenset()
    """Namespaces that took most of a session that was cut short."""
    may_evict: bool = True
    may_reserve: bool = True
    patience_floor: float = 0.0


class Session(View):
    def __init__(self, state: SchedulerState, profile: Profile, now: Time) -> None:
        super().__init__(state.ledger, state.catalog, state.queues, profile, now)
        self.state, self.waitlist, self.changes = state, state.waitlist, state.changes
        self.decisions: list[Decision] = []
        self.touched: dict[GangKey, Gang] = {}
        self._refused: dict[GangKey, Gang] = {}
        self._refusals: list[Gang] = []
        self._offered: Counter[str] = Counter()

    def gang_queue(self, wanted: Callable[[Gang], bool]) -> GangQueue:
        """The ready gangs that an action wants, in the order in which they are to be served."""
        return GangQueue(self, wanted)

    def is_refused(self, gang: Gang) -> bool:
        return gang.key in self._refused

    def is_live(self, gang: Gang) -> bool:
        """Events are applied between attempts, and may have removed it."""
        return self.ledger.gangs.get(gang.key) is gang

    def refused(self) -> list[Gang]:
        return [gang for gang in self._refused.values() if self.is_live(gang)]

    def newly_refused(self, action: str) -> Iterator[Gang]:
        """The refused gangs that have not been offered to that action yet, in the order of their turns."""
        while self._offered[action] < len(self._refusals):
            gang = self._refusals[self._offered[action]]
            self._offered[action] += 1
            if self.is_live(gang) and self.is_refused(gang):
                yield gang

    @contextlib.contextmanager
    def attempt(self, gang: Gang) -> Iterator[Attempt]:
        with self.ledger.transaction():
            yield Attempt(gang, self)

    @contextlib.contextmanager
    def guard(self, gang: Gang) -> Iterator[None]:
        """An exception, a plugin's or our own, costs only the gang in hand."""
        try:
            yield
        except Exception as error:
            self.fail(gang, error)

    def fail(self, gang: Gang, error: Exception) -> None:
        self.complain(f"scheduling {gang.key} failed", error)
        text = f"The scheduler failed on this gang, and will try again: {type(error).__name__}: {error}"
        self.drop_hold(gang)
        self.park(gang, Refusal(rule="error", reason=Reason.ERROR, text=text, retry_at=self.now + _RETRY_AFTER_ERROR))

    def complain(self, what: str, error: Exception) -> None:
        self.decide(Log("error", what, {"exception": "".join(traceback.format_exception(error))}))

    def decide(self, decision: Decision) -> None:
        self.decisions.append(decision)

    def touch(self, gang: Gang) -> None:
        """Brings what the gang is owed up to date, and has its status looked at."""
        self.touched[gang.key] = gang
        if settle(self.ledger, gang, self.now):
            self.changes.add(Change.DEBTS)

    def park(self, gang: Gang, refusal: Refusal) -> None:
        """Later actions may yet help it. It joins a line when the session closes."""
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
            self.ledger.put_all(entry.waiting() for entry in gang.held_entries())
            self.ledger.commit()
            gang.hold = None
            del self.ledger.gangs_with_holds[gang.key]
            self.changes.add(Change.ROOM)
            self.touch(gang)

    def overdue_at(self, gang: Gang) -> Time:
        subject = gang.group or gang.only_pod
        stated = (
            subject.patience if subject else None,
            *(plugin.patience(gang) for plugin in self.profile.tiers.patiences),
        )
        patience = next((seconds for seconds in stated if seconds is not None), DEFAULT_PATIENCE)
        return gang.waiting_since + max(patience, self.state.patience_floor)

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
"""It yields between attempts. The engine then carries out the decisions so far, and may apply events."""
