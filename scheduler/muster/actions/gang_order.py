"""The order in which gangs are served. Incomplete gangs go first, and then the queue that ranks first has a turn."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator

from muster.actions.session import Session
from muster.framework.points import Rank
from muster.framework.scheduler_view import SchedulerView
from muster.state.entries import GangKey
from muster.state.gangs import Gang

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
    def __init__(self, session: Session, wanted: Callable[[Gang], bool]) -> None:
        self._session, self._wanted = session, wanted
        self._lines: dict[str, list[_GangRank]] = {}
        self._listed: dict[GangKey, Gang] = {}
        self._unranked: list[str] = []
        self._queues: list[_QueueRank] = []

    def add(self, gang: Gang) -> None:
        """Lists the gang for a turn, unless it is listed already."""
        if gang.key in self._listed:
            return
        try:
            rank = gang_rank(gang, self._session, gang.key.namespace in self._session.state.throttled_namespaces)
        except Exception as error:
            self._session.fail(gang, error)
            return
        queue = _INCOMPLETE if gang.incomplete else gang.queue
        if queue not in self._lines:
            self._lines[queue] = []
            self._unranked.append(queue)
        heapq.heappush(self._lines[queue], rank)
        self._listed[gang.key] = gang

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
            if self._wanted(gang := moved_up.pop()):
                self.add(gang)
        while (queue := self._next_queue()) is not None:
            line = self._lines[queue]
            gang = self._listed.pop(heapq.heappop(line)[-1])
            if line:
                self._unranked.append(queue)
            else:
                del self._lines[queue]
            if self._session.is_live(gang):
                return gang
        return None

    def _next_queue(self) -> str | None:
        if len(self._unranked) == 1 and not self._queues:
            return self._unranked.pop()  # With no rival, the shares need not be computed.
        while self._unranked:
            heapq.heappush(self._queues, self._queue_rank(self._unranked.pop()))
        while self._queues:
            # A sibling's turn may have filled their parent since this was ranked.
            rank = self._queue_rank(heapq.heappop(self._queues)[-1])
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
