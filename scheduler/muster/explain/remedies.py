"""Finds the smallest changes that would let a gang start.

Each change is tried in the engine with all the other waiting work, since that may take the new room first.
"""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from muster.engine.engine import Engine
from muster.engine.events import Gone, Seen
from muster.explain.adjustments import Adjustment, SuggestedChange, lower_minimum, more_room
from muster.explain.forecast import what_if
from muster.model.objects import Object, Time
from muster.state.entries import State
from muster.state.gangs import Gang

CPU_BUDGET_S = 0.5
"""After this much processor time, the search settles for the smallest change that it has seen work."""

_MAX_CHANGES = 6

_Plan = dict[Hashable, tuple[Adjustment, int]]


class Remedy(Struct, frozen=True):
    text: str
    changes: tuple[SuggestedChange, ...]
    """All of these changes are needed."""
    smallest: bool
    """This is false if the search ran out of time, so that a smaller change might also work."""

    @classmethod
    def of(cls, *changes: SuggestedChange, evicts: bool = False, smallest: bool = True) -> "Remedy":
        text = ", and ".join(change.text for change in changes)
        text += "; it then evicts other work." if evicts else "."
        text += "" if smallest else " A smaller change might be enough."
        return cls(text[0].upper() + text[1:], changes, smallest)


class TrialResult(NamedTuple):
    """Whether the gang would start, and if not, which adjustments are worth trying next."""

    starts: bool
    evicts: bool = False
    room: Adjustment | None = None
    minimum: Adjustment | None = None
    nodes: frozenset[str] = frozenset()
    """If it starts, these are the nodes that its waiting members get."""


class RemedySearch:
    """Searches for the remedies of one gang. The engine must be on standby, as for `forecast`."""

    def __init__(self, engine: Engine, gang: Gang, now: Time, fixed_size: bool = False) -> None:
        """A gang of `fixed_size` could do no work with fewer members, so a lower minimum is no remedy for it."""
        self._engine, self._gang, self._now, self._fixed_size = engine, gang, now, fixed_size
        self._deadline = 0.0
        self._has_minimum = bool(gang.placed) and not gang.short()

    def current_result(self) -> TrialResult:
        """Reads the result from an engine that is inside `what_if`."""
        gang = self._gang
        if gang.refusal is None or (gang.placed and not gang.short() and not self._has_minimum):
            return TrialResult(starts=True, nodes=frozenset(entry.node for entry in gang.unbound()))
        if gang.hold and gang.hold.state is State.HELD:
            return TrialResult(starts=True, evicts=True, nodes=frozenset(gang.held_nodes()))
        room = more_room(gang, gang.refusal, self._engine.view(self._now))
        return TrialResult(False, room=room, minimum=None if self._fixed_size else lower_minimum(gang, gang.refusal))

    def result_with(self, objects: list[Object]) -> TrialResult:
        """Runs the engine as if these objects had been created or changed, and then undoes that."""
        with self._with_objects(objects), what_if(self._engine, self._now):
            return self.current_result()

    def remedies(self, unchanged: TrialResult, cpu_budget: float = CPU_BUDGET_S) -> list[Remedy]:
        self._deadline = time.process_time() + cpu_budget
        found = self._add_room(unchanged), unchanged.minimum and self._lower(unchanged.minimum)
        return [remedy for remedy in found if remedy]

    def _add_room(self, result: TrialResult) -> Remedy | None:
        """Overcomes one refusal after another, because a gang may need both more capability and more nodes."""
        plan: _Plan = {}
        smallest = True
        for left in reversed(range(_MAX_CHANGES)):
            if result.room is None:
                return None
            adjustment, size = plan.get(result.room.key, (result.room, 0))
            guesses = [size + more for more in result.room.guesses]
            found = self._smallest_passing(plan, adjustment, size, guesses, _gets_past(adjustment) if left else _starts)
            if found is None:
                return None
            size, result, exact = found
            plan[adjustment.key], smallest = (adjustment, size), smallest and exact and left > 0
            if result.starts:
                return _remedy(plan.values(), result, smallest)
        return None

    def _lower(self, adjustment: Adjustment) -> Remedy | None:
        found = self._smallest_passing({}, adjustment, 0, adjustment.guesses, _starts)
        return found and _remedy([(adjustment, found[0])], found[1], found[2])

    def _smallest_passing(
        self, plan: _Plan, adjustment: Adjustment, fails: int, guesses: list[int], passes: Callable[[TrialResult], bool]
    ) -> tuple[int, TrialResult, bool] | None:
        """Returns the smallest size found to pass, its result, and whether the size below it is known to fail."""
        for works in guesses:
            if passes(best := self._trial(plan | {adjustment.key: (adjustment, works)})):
                break
            fails = works
        else:
            return None
        size = works - 1  # A guess that works is usually right.
        while size > fails and time.process_time() < self._deadline:
            if passes(result := self._trial(plan | {adjustment.key: (adjustment, size)})):
                works, best = size, result
            else:
                fails = size
            size = (fails + works) // 2
        return works, best, works == fails + 1

    def _trial(self, plan: _Plan) -> TrialResult:
        engine = self._engine
        with contextlib.ExitStack() as undo:
            for adjustment, size in plan.values():
                undo.enter_context(self._with_objects(adjustment.objects(size, engine.catalog)))
            undo.enter_context(what_if(engine, self._now))
            return self.current_result()

    @contextlib.contextmanager
    def _with_objects(self, objects: list[Object]) -> Iterator[None]:
        engine, entries = self._engine, self._engine.ledger.entries
        before = [entries[each.uid].pod if each.uid in entries else engine.catalog.by_uid(each.uid) for each in objects]
        for each in objects:
            engine.apply(Seen(each), self._now)
        try:
            yield
        finally:
            for each, was in zip(objects, before, strict=True):
                engine.apply(Seen(was) if was else Gone(each.ref), self._now)


def _starts(result: TrialResult) -> bool:
    return result.starts


def _gets_past(adjustment: Adjustment) -> Callable[[TrialResult], bool]:
    return lambda result: result.starts or (result.room is not None and result.room.key != adjustment.key)


def _remedy(plan: Iterable[tuple[Adjustment, int]], result: TrialResult, smallest: bool) -> Remedy:
    return Remedy.of(*(adjustment.change(size) for adjustment, size in plan), evicts=result.evicts, smallest=smallest)
