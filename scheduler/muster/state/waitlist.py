"""Which gangs are worth another try.

A refused gang is parked until a change that could cure it. Gangs that are alike, and were refused alike,
stand in one line, and a change wakes only the first. The next is woken when that one leaves the line. So
a pod that ends costs one attempt, however many thousands of its kind are waiting.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from muster.model.objects import Time
from muster.model.queues import Queue
from muster.model.refusals import Cure, Refusal
from muster.state.entries import GangKey
from muster.state.gangs import Gang


@dataclass(eq=False, slots=True)
class _Line:
    key: Hashable
    cures: frozenset[Cure]
    gangs: dict[GangKey, Gang] = field(default_factory=dict)
    order: list[tuple[Time, GangKey]] = field(default_factory=list)

    def first(self) -> Gang:
        if len(self.order) > 2 * len(self.gangs) + 16:
            self.order = sorted((gang.created, key) for key, gang in self.gangs.items())
        while self.order[0][1] not in self.gangs:
            heapq.heappop(self.order)
        return self.gangs[self.order[0][1]]


class Waitlist:
    def __init__(self) -> None:
        self.ready: dict[GangKey, Gang] = {}
        self.moved_up: list[Gang] = []
        """Ready because the one before it left the line. The session in progress takes these in."""
        self._lines: dict[Hashable, _Line] = {}
        self._line_of: dict[GangKey, _Line] = {}
        self._waiting_on: defaultdict[Cure, dict[Hashable, _Line]] = defaultdict(dict)

    def wake(self, gang: Gang) -> None:
        self.ready[gang.key] = gang

    def awaits(self, changes: Iterable[Cure]) -> bool:
        return any(self._waiting_on[change] for change in changes)

    def wake_on(self, changes: Iterable[Cure]) -> None:
        for change in sorted(changes, key=str):
            for line in self._waiting_on[change].values():
                self.wake(line.first())

    def firsts(self) -> Iterator[Gang]:
        return (line.first() for line in self._lines.values())

    def park(self, gang: Gang, refusal: Refusal, likeness: Hashable) -> None:
        key = likeness, refusal.cause, refusal.cured_by
        line = self._lines.get(key)
        if line is None or self._line_of.get(gang.key) is not line:
            self.remove(gang)
            line = line or self._open(key, refusal.cured_by | {Queue})
            line.gangs[gang.key] = gang
            heapq.heappush(line.order, (gang.created, gang.key))
            self._line_of[gang.key] = line
        self.ready.pop(gang.key, None)
        gang.refusal = refusal

    def remove(self, gang: Gang) -> None:
        """The gang waits for nothing now."""
        gang.refusal = None
        self.ready.pop(gang.key, None)
        if (line := self._line_of.pop(gang.key, None)) is None:
            return
        del line.gangs[gang.key]
        if line.gangs:
            if (first := line.first()).key not in self.ready:
                self.wake(first)
                self.moved_up.append(first)
        else:
            del self._lines[line.key]
            for cure in line.cures:
                del self._waiting_on[cure][line.key]

    def _open(self, key: Hashable, cures: frozenset[Cure]) -> _Line:
        line = self._lines[key] = _Line(key, cures)
        for cure in cures:
            self._waiting_on[cure][key] = line
        return line
