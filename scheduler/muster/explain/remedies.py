"""The smallest changes that would let a gang start. Each is tried in the engine, with all the other work in line."""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from muster.engine.engine import Engine
from muster.engine.events import Gone, Seen
from muster.explain.adjustments import Adjustment, SuggestedChange, lower_minimum, more_room
from muster.explain.forecast import rehearsal
from muster.model.objects import Object, Time
from muster.state.entries import State
from muster.state.gangs import Gang

PATIENCE = 0.5
"""Seconds of processor time after which a change that works is no longer narrowed down."""

_MOST_CHANGES = 6

_Plan = dict[Hashable, tuple[Adjustment, int]]


class Remedy(Struct, frozen=True):
    text: str
    changes: tuple[SuggestedChange, ...]
    """All of them are needed."""
    smallest: bool
    """False if the search was cut short, so that less may do."""


class Verdict(NamedTuple):
    starts: bool
    evicts: bool = False
    room: Adjustment | None = None
    minimum: Adjustment | None = None


class Search:
    """For an engine that stands by, as `forecast` takes it."""

    def __init__(self, engine: Engine, gang: Gang, now: Time) -> None:
        self._engine, self._gang, self._now = engine, gang, now
        self._deadline = 0.0
        self._has_minimum = bool(gang.placed) and not gang.short()

    def verdict(self) -> Verdict:
        """During a rehearsal."""
        gang = self._gang
        if gang.refusal is None or (gang.placed and not gang.short() and not self._has_minimum):
            return Verdict(starts=True)
        if gang.hold and gang.hold.state is State.HELD:
            return Verdict(starts=True, evicts=True)
        room = more_room(gang, gang.refusal, self._engine.view(self._now))
        return Verdict(False, room=room, minimum=lower_minimum(gang, gang.refusal))

    def remedies(self, as_it_is: Verdict, patience: float = PATIENCE) -> list[Remedy]:
        self._deadline = time.process_time() + patience
        found = self._add_room(as_it_is), as_it_is.minimum and self._lower(as_it_is.minimum)
        return [remedy for remedy in found if remedy]

    def _add_room(self, verdict: Verdict) -> Remedy | None:
        """Gets past one rule after another: more capability is of no use without the nodes."""
        plan: _Plan = {}
        smallest = True
        for _ in range(_MOST_CHANGES):
            if verdict.room is None:
                return None
            lever, size = plan.get(verdict.room.key, (verdict.room, 0))
            guesses = [size + more for more in verdict.room.guesses]
            found = self._least(plan, lever, size, guesses, _gets_past(lever))
            if found is None:
                return None
            size, verdict, exact = found
            plan[lever.key], smallest = (lever, size), smallest and exact
            if verdict.starts:
                return _remedy(plan.values(), verdict, smallest)
        return None

    def _lower(self, lever: Adjustment) -> Remedy | None:
        found = self._least({}, lever, 0, lever.guesses, lambda verdict: verdict.starts)
        return found and _remedy([(lever, found[0])], found[1], found[2])

    def _least(
        self, plan: _Plan, lever: Adjustment, fails: int, guesses: list[int], passes: Callable[[Verdict], bool]
    ) -> tuple[int, Verdict, bool] | None:
        """The least size that passes, its verdict, and whether one less is known to fail."""
        for works in guesses:
            if passes(best := self._trial(plan | {lever.key: (lever, works)})):
                break
            fails = works
        else:
            return None
        size = works - 1  # A guess that works is usually right.
        while size > fails and time.process_time() < self._deadline:
            if passes(verdict := self._trial(plan | {lever.key: (lever, size)})):
                works, best = size, verdict
            else:
                fails = size
            size = (fails + works) // 2
        return works, best, works == fails + 1

    def _trial(self, plan: _Plan) -> Verdict:
        engine = self._engine
        with contextlib.ExitStack() as undo:
            for lever, size in plan.values():
                undo.enter_context(self._supposing(lever.objects(size, engine.catalog)))
            undo.enter_context(rehearsal(engine, self._now))
            return self.verdict()

    @contextlib.contextmanager
    def _supposing(self, objects: list[Object]) -> Iterator[None]:
        engine, catalog = self._engine, self._engine.catalog
        before = [catalog.by_uid(each.uid) for each in objects]
        for each in objects:
            engine.apply(Seen(each), self._now)
        try:
            yield
        finally:
            for each, was in zip(objects, before, strict=True):
                engine.apply(Seen(was) if was else Gone(each.ref), self._now)


def _gets_past(lever: Adjustment) -> Callable[[Verdict], bool]:
    return lambda verdict: verdict.starts or (verdict.room is not None and verdict.room.key != lever.key)


def _remedy(plan: Iterable[tuple[Adjustment, int]], verdict: Verdict, smallest: bool) -> Remedy:
    changes = tuple(lever.change(size) for lever, size in plan)
    text = ", and ".join(change.text for change in changes)
    text += "; it then evicts other work" if verdict.evicts else ""
    return Remedy(f"{text[0].upper()}{text[1:]}.{'' if smallest else ' Less may do.'}", changes, smallest)
