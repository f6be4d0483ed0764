"""The order in which gangs are served. Incomplete gangs go first, and then the queue that ranks first has a turn."""

import contextlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from math import inf

import numpy as np

from muster.actions.session import Session
from muster.framework.points import Rank
from muster.framework.scheduler_view import SchedulerView
from muster.model.refusals import Refusal, RefusalKind
from muster.placement.member_selection import MemberSelector
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.nodes import Slots

TURNS = 512
"""A session serves about this many gangs, so that those that arrive meanwhile need not wait for a flood."""
REFUSALS_PER_NAMESPACE = 128

_INCOMPLETE = "/incomplete"
_GangRank = tuple[list[Rank], bool, float, GangKey]
_QueueRank = tuple[bool, list[Rank], str]


def gang_rank(gang: Gang, view: SchedulerView, throttled: bool = False) -> _GangRank:
    return (
        [plugin.gang_rank(gang, view) for plugin in view.profile.tiers.gang_orders],
        throttled,
        gang.created,
        gang.key,
    )


class GangQueue:
    def __init__(self, session: Session, wanted: Callable[[Gang], bool], screened: bool = False) -> None:
        """It serves the ready gangs that are wanted. If `screened`, it also wakes the promising lines in turn."""
        self._session, self._wanted, self._screened = session, wanted, screened
        self._promising: dict[str, Slots] = {}
        self._lines: dict[str, list[_GangRank]] = {}
        self._listed: dict[GangKey, Gang] = {}
        self._unranked: list[str] = []
        self._queues: list[_QueueRank] = []

    def add(self, gang: Gang) -> None:
        """Lists the gang for a turn, unless it is listed already."""
        if gang.key not in self._listed and (rank := self._rank(gang)):
            heapq.heappush(self._line(_INCOMPLETE if self._goes_first(gang) else gang.queue), rank)
            self._listed[gang.key] = gang

    def _goes_first(self, gang: Gang) -> bool:
        """An incomplete gang does, unless it would grow. A plugin that fails here fails again in the gang's turn."""
        if gang.incomplete:
            with contextlib.suppress(Exception):
                members = MemberSelector(gang, self._session).next()
                return isinstance(members, Refusal) or not gang.has_grown_with(members)
        return False

    def _add_if_wanted(self, gang: Gang) -> None:
        if self._wanted(gang):
            self.add(gang)

    def _rank(self, gang: Gang) -> _GangRank | None:
        try:
            return gang_rank(gang, self._session, gang.key.namespace in self._session.state.throttled_namespaces)
        except Exception as error:
            self._session.fail(gang, error)
            return None

    def _line(self, queue: str) -> list[_GangRank]:
        if queue not in self._lines:
            self._lines[queue] = []
            self._unranked.append(queue)
        return self._lines[queue]

    def __iter__(self) -> Iterator[Gang]:
        session = self._session
        waitlist = session.waitlist
        waitlist.moved_up[:] = waitlist.ready.values()
        # Making the queue costs as much as it is long, so a longer one gets more turns.
        scale = max(1, len(waitlist.ready) // (16 * TURNS))
        turns: Counter[str] = Counter()
        refusals: Counter[str] = Counter()
        for _ in range(TURNS * scale):
            gang = self._next()
            while gang and refusals[gang.key.namespace] >= REFUSALS_PER_NAMESPACE * scale:
                gang = self._next()
            if gang is None:
                break
            yield gang
            turns[gang.key.namespace] += 1
            refusals[gang.key.namespace] += session.is_refused(gang)
        if turns:
            session.state.throttled_namespaces = frozenset(
                name for name, count in turns.items() if self._listed and count >= TURNS // 2
            )

    def _next(self) -> Gang | None:
        moved_up = self._session.waitlist.moved_up
        while moved_up:
            self._add_if_wanted(moved_up.pop())
        if self._screened:
            self._find_promising()
        while (queue := self._next_queue()) is not None:
            self._unranked.append(queue)
            if queue in self._promising:
                self._wake_first(queue)
            if (line := self._lines[queue]) and self._session.is_live(
                gang := self._listed.pop(heapq.heappop(line)[-1])
            ):
                return gang
        return None

    def _find_promising(self) -> None:
        wakeups, waitlist = self._session.wakeups, self._session.waitlist
        rows, self._promising = wakeups.promising(), {}
        if not len(rows):
            return
        for row in rows[waitlist.lines["incomplete"][rows]].tolist():
            self._add_if_wanted(wakeups.take(row))
        codes, names = waitlist.lines["queue"][rows], list(waitlist.queues)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            self._promising[names[code]] = rows[codes == code]
            self._line(names[code])

    def _wake_first(self, queue: str) -> None:
        """Wakes the first promising line of the queue, unless a gang that is ready comes before it."""
        session, rows, line = self._session, self._promising.pop(queue), self._lines[queue]
        ranks = {}
        for row in rows[session.waitlist.lines["stale"][rows]].tolist():
            if rank := self._rank(session.waitlist.first_at(row)):
                ranks[row] = rank
        if ranks and (not line or min(ranks.values()) < line[0]):
            self._add_if_wanted(session.wakeups.take(min(ranks, key=ranks.__getitem__)))

    def _has_work(self, queue: str) -> bool:
        if not self._lines[queue] and queue not in self._promising:
            del self._lines[queue]
        return queue in self._lines

    def _next_queue(self) -> str | None:
        self._unranked = list(filter(self._has_work, self._unranked))
        if len(self._unranked) == 1 and not self._queues:
            return self._unranked.pop()  # With no rival, the shares need not be computed.
        while self._unranked:
            heapq.heappush(self._queues, self._queue_rank(self._unranked.pop()))
        while self._queues:
            # A sibling's turn may have filled their parent since this was ranked.
            if not self._has_work(queue := heapq.heappop(self._queues)[-1]):
                continue
            rank = self._queue_rank(queue)
            if not self._queues or rank <= self._queues[0]:
                return rank[-1]
            heapq.heappush(self._queues, rank)
        return None

    def _queue_rank(self, queue: str) -> _QueueRank:
        session = self._session
        if session.queues.get(queue) is None:
            return queue != _INCOMPLETE, [], queue
        try:
            return (True, [plugin.queue_rank(queue, session) for plugin in session.profile.tiers.queue_orders], queue)
        except Exception as error:
            session.log_error(f"ranking queue {queue} failed", error)
            return True, [], queue


class ShortestFirst:
    """The gangs that might borrow reserved room, in the order of their lengths, whatever their queues."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._heap: list[tuple[float, float, GangKey]] = []
        for gang in session.refused():
            if gang.refusal and gang.refusal.kind is RefusalKind.HELD:
                self.add(gang)

    def add(self, gang: Gang) -> None:
        length = min((gang.run_length([entry.pod]) for entry in gang.waiting.values()), default=inf)
        if length < inf and gang.run.admitted is not None:
            heapq.heappush(self._heap, (length, gang.created, gang.key))

    def __iter__(self) -> Iterator[Gang]:
        session, lines = self._session, self._session.waitlist.lines
        for _ in range(TURNS):
            while session.waitlist.moved_up:
                self.add(session.waitlist.moved_up.pop())
            if len(rows := session.wakeups.promising(borrowing=True)):
                row = int(rows[np.lexsort((lines["created"][rows], lines["length"][rows]))[0]])
                if not self._heap or (lines["length"][row], lines["created"][row]) < self._heap[0][:2]:
                    self.add(session.wakeups.take(row))
            if not self._heap:
                return
            if gang := session.ledger.gangs.get(heapq.heappop(self._heap)[-1]):
                yield gang
