"""The gangs that were refused, and what each of them waits for.

Gangs that are alike, and were refused alike, stand in one line. Only the first of a line is ever tried, and the next is
woken when that one leaves. A change that could cure a line only marks it as stale. The session then asks of all stale
lines at once which of them the change could really help. So a pod that ends costs a few attempts, however much waits.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from muster.model.nodes import Node
from muster.model.objects import Time
from muster.model.queues import Queue
from muster.model.refusals import Change, Cure, Refusal
from muster.model.resources import NOTHING, Resources
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.nodes import Nodes
from muster.state.room_counts import PodSize, RoomCounts
from muster.state.rows import Codes, Rows

_BITS: dict[Cure, int] = {cure: 1 << position for position, cure in enumerate((*Change, Node))}
"""The changes that are frequent. Any other wakes the lines that wait for it at once."""


class Need(NamedTuple):
    """What must be true before a gang can start. It may not be enough."""

    size: PodSize
    members: int
    """How many pods of that size must fit."""
    asked: Resources
    """The least that its queue's capability must have left."""
    scarce: str
    """The resource that it was refused for."""
    only_room: bool
    """Whether nothing but more room for that size could help."""
    length: float
    """How long it will run. It is infinite if that is unknown."""
    may_be_endless: bool
    """Whether any of the members that it may start has no known length."""
    may_evict: bool


@dataclass(eq=False, slots=True)
class Line:
    key: Hashable
    cures: frozenset[Cure]
    need: Need | None = None
    gangs: dict[GangKey, Gang] = field(default_factory=dict)
    order: list[tuple[Time, GangKey]] = field(default_factory=list)

    def first(self) -> Gang:
        if len(self.order) > 2 * len(self.gangs) + 16:
            self.order = sorted((gang.created, key) for key, gang in self.gangs.items())
        while self.order[0][1] not in self.gangs:
            heapq.heappop(self.order)
        return self.gangs[self.order[0][1]]


class Waitlist:
    def __init__(self, nodes: Nodes) -> None:
        self.ready: dict[GangKey, Gang] = {}
        """The gangs that the next session tries, whatever room there is."""
        self.moved_up: list[Gang] = []
        """Ready because the one before it left the line. The session in progress takes these in."""
        self.counts = RoomCounts(nodes)
        self.queues, self.resources = Codes(), Codes()
        self.lines: Rows[Line] = Rows(
            cures=int, tried=float, due=float, queue=int, priority=int, precedence=float, created=float, short=bool,
            incomplete=bool,
            size=int, members=int, scarce=int, only_room=bool, length=float, may_be_endless=bool, may_evict=bool,
            stale=bool, searched=bool, fitted=int, lent=int, gains=int, behind=int,
            no_use=bool, no_use_borrowing=bool,
        )  # fmt: skip
        """What is known of each line and its need. `actions/wakeups.py` reads these, and writes the last eight."""
        self.refresh_from: Time = -inf
        """Stale lines that nothing seems to help are tried again at a limited rate, and the next of them then."""
        self.screened_on: object = None
        """The state of the cluster in which it was found of no use to try the lines that are marked so."""
        self.resumes: Time | None = None
        """When a session is to take up work that the last one put off."""
        self._lines: dict[Hashable, Line] = {}
        self._line_of: dict[GangKey, Line] = {}
        self._waiting_on: defaultdict[Cure, dict[Hashable, Line]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._lines or self.ready)

    def wake(self, gang: Gang) -> None:
        self.ready[gang.key] = gang

    def resume_at(self, time: Time) -> None:
        self.resumes = min(time, self.resumes or time)

    def screen_again(self, basis: object = None) -> None:
        self.screened_on = basis
        self.lines["no_use"][:] = self.lines["no_use_borrowing"][:] = False

    def awaits(self, changes: Collection[Cure]) -> bool:
        return bool(changes) and (any(self._waiting_on[change] for change in changes) or self.has_stale)

    def note(self, changes: Iterable[Cure]) -> None:
        """Marks or wakes the lines that these changes could cure."""
        for change in sorted(changes, key=str):
            if change not in _BITS:
                for line in self._waiting_on[change].values():
                    self.wake(line.first())
            elif self._waiting_on[change]:
                self.lines["stale"][self.lines["cures"] & _BITS[change] > 0] = True
                if change is not Change.DEMAND:
                    self.screened_on = None

    @property
    def has_stale(self) -> bool:
        return bool(self._lines) and bool(self.lines["stale"].any())

    def firsts(self) -> Iterator[Gang]:
        return (line.first() for line in self._lines.values())

    def first_at(self, row: int) -> Gang:
        return self.lines.key(row).first()

    def park(self, gang: Gang, refusal: Refusal, likeness: Hashable) -> Line:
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
        return line

    def describe(self, line: Line, need: Need | None, due: Time, precedence: float, now: Time) -> int:
        """Records what a line that has just been refused needs, and when it may reserve room. It returns the row."""
        gang, cures = line.first(), sum(_BITS.get(cure, 0) for cure in line.cures)
        needs: tuple[object, ...] = 0, 0, 0, False, inf, False, False
        if need:
            size = self.counts.add(need.size)
            needs = (
                size,
                need.members,
                self.resources[need.scarce],
                need.only_room,
                need.length,
                need.may_be_endless,
                need.may_evict,
            )
        if line.need:
            self.counts.remove(line.need.size)
        line.need = need
        place = (
            self.queues[gang.queue if need or due < inf else ""],
            gang.priority,
            precedence,
            gang.created,
            bool(gang.short()),
            gang.incomplete,
        )
        return self.lines.put(
            line,
            (cures, now, due, *place, *needs, False, False, 0, 0, 0, 0, False, False),
            need.asked if need else NOTHING,
        )

    def postpone(self, gang: Gang, until: Time) -> None:
        """The gang's line gets no reservation before that time."""
        if (line := self._line_of.get(gang.key)) and line in self.lines:
            self.lines["due"][self.lines.row(line)] = until

    def remove(self, gang: Gang) -> None:
        """The gang waits for nothing now."""
        gang.refusal = None
        self.ready.pop(gang.key, None)
        if (line := self._line_of.pop(gang.key, None)) is None:
            return
        del line.gangs[gang.key]
        if not line.gangs:
            self._close(line)
        elif (first := line.first()).key not in self.ready:
            self.wake(first)
            self.moved_up.append(first)

    def _open(self, key: Hashable, cures: frozenset[Cure]) -> Line:
        line = self._lines[key] = Line(key, cures)
        for cure in cures:
            self._waiting_on[cure][key] = line
        return line

    def _close(self, line: Line) -> None:
        del self._lines[line.key]
        self.lines.remove(line)
        if line.need:
            self.counts.remove(line.need.size)
        for cure in line.cures:
            del self._waiting_on[cure][line.key]
