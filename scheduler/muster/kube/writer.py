"""The one way out for requests: by urgency, fairly across namespaces, and only while we lead.

The Lease does not wait here. It is more urgent than anything, and outside the rate limit.
"""

import asyncio
import random
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from muster.kube.api import JSON, NO_ANSWER, Api, ApiError, Reply
from muster.kube.lease import Term
from muster.kube.throttled_log import complain

BACKLOG = 20_000
"""Past this many, Events are dropped, and sessions wait for binds. Merging bounds the rest."""
_POLL_S = 0.01
_LINGER_S = 0.1
"""Reports wait this long, since what comes next often replaces them."""
_TRICKLE = 100
_TRICKLE_S = 1.0
"""A lane that waits behind another gets one turn in that many, or after that long."""
_HUSH_S = 0.06
_GENTLE_S = 2.0
_GENTLE_GAP_S = 0.03
"""While gentle, a report waits this long for the answer to the one before it."""
_BACKOFF_S = 0.1, 10.0
_OUTAGE_PAUSE_S = 0.25
_LONGEST_RETRY_AFTER_S = 60.0


class Urgency(IntEnum):
    SCHEDULING = 0
    CONTROLLERS = 1
    STATUS = 2
    EVENTS = 3


_WIDTH = {Urgency.SCHEDULING: 32, Urgency.CONTROLLERS: 16, Urgency.STATUS: 4, Urgency.EVENTS: 4}


class Call(NamedTuple):
    method: str
    path: str
    body: Any = None
    content_type: str = JSON
    timeout: float = 30.0


def transient(_: "Write", reply: Reply) -> bool:
    return reply.status in (NO_ANSWER, 401, 408, 429) or reply.status >= 500


@dataclass(slots=True, eq=False)
class Write:
    """`done` gets the first reply that is not to be retried. It gets nothing if the write is replaced or
    withdrawn, or if its term ends first."""

    urgency: Urgency
    namespace: str
    term: Term
    call: Callable[[], Call]
    """Asked at the last moment, so that a write that never goes costs next to nothing."""
    done: Callable[["Write", Reply], None]
    key: Hashable = None
    """Writes with one key go one at a time, and a later one replaces one that is unsent."""
    retry: Callable[["Write", Reply], bool] = transient
    failures: int = 0
    slowest: float = 0.0
    """How long its longest failed try took."""


class _Slot:
    """A place in line. For a key, it lasts until the latest write for that key is answered."""

    __slots__ = ("key", "write")

    def __init__(self, write: Write) -> None:
        self.key = write.key
        self.write: Write | None = write


class _Lane:
    """The writes of one urgency. Namespaces take turns."""

    def __init__(self, urgency: Urgency) -> None:
        self.width = _WIDTH[urgency]
        self.patient = urgency >= Urgency.STATUS
        self.queued = self.flying = self.resting = self.passed_over = 0
        self.opens = self.last_sent = 0.0
        self._busy: Counter[str] = Counter()
        self._turns: OrderedDict[str, deque[_Slot]] = OrderedDict()

    def push(self, namespace: str, slot: _Slot) -> None:
        if not self.queued and not self.flying:
            self.opens = self.last_sent = time.monotonic() + (_LINGER_S if self.patient else 0)
            self.passed_over = 0
        self.queued += 1
        if (line := self._turns.get(namespace)) is None:
            line = self._turns[namespace] = deque()
        line.append(slot)

    def whose_turn(self) -> str | None:
        """One whose requests hang may fill the lane, so there are as many places again for those with none."""
        if self.flying >= 2 * self.width:
            return None
        return next((each for each in self._turns if self.flying < self.width or each not in self._busy), None)

    def count(self, namespace: str, flying: int) -> None:
        self.flying += flying
        self._busy[namespace] += flying
        if not self._busy[namespace]:
            del self._busy[namespace]

    def pop(self, namespace: str) -> _Slot:
        line = self._turns.pop(namespace)
        if len(line) > 1:
            self._turns[namespace] = line
        self.queued -= 1
        return line.popleft()

    def full_for(self, namespace: str) -> bool:
        """Past the bound, a namespace keeps an equal share, so that another's flood does not silence it."""
        return self.queued >= BACKLOG and len(self._turns.get(namespace, ())) >= BACKLOG // len(self._turns)


class _Bucket:
    """client-go's rate limit. A rate of 0 is no limit."""

    def __init__(self, rate: float, burst: int) -> None:
        self._rate, self._burst = rate, max(burst, 1)
        self._tokens, self._counted = float(self._burst), time.monotonic()

    def ready(self, now: float) -> bool:
        self._tokens = min(self._burst, self._tokens + (now - self._counted) * self._rate)
        self._counted = now
        return self._rate <= 0 or self._tokens >= 1

    def spend(self) -> None:
        self._tokens -= 1


class Writer:
    def __init__(self, api: Api, qps: float, burst: int) -> None:
        self.replies: Counter[tuple[Urgency, int]] = Counter()
        self.dropped_events = 0
        self._api = api
        self._bucket = _Bucket(qps, burst)
        self._trickle = max(_TRICKLE_S, 20 / qps) if qps > 0 else _TRICKLE_S
        self._lanes = [_Lane(urgency) for urgency in Urgency]
        self._slots: dict[Hashable, _Slot] = {}
        self._flying: dict[asyncio.Task[None], Term] = {}
        self._paused_until = self._hushed_until = self._gentle_until = 0.0
        self._pump_soon = self._pump_later = False
        self._loop = asyncio.get_running_loop()

    def submit(self, write: Write) -> None:
        if slot := self._slots.get(write.key):
            slot.write = write
            return
        if write.urgency is Urgency.EVENTS and self._lanes[write.urgency].full_for(write.namespace):
            self.dropped_events += 1
            write.done(write, Reply(429, b"the backlog of Events is full"))
            return
        slot = _Slot(write)
        if write.key is not None:
            self._slots[write.key] = slot
        self._enqueue(write, slot)

    def withdraw(self, key: Hashable) -> None:
        if slot := self._slots.get(key):
            slot.write = None

    def hush(self) -> None:
        """Binds are coming: leaves the API server to them for a moment, but never for over half the time.

        Where work comes now and then, reports go gently after that, so that the next finds the server free.
        Where it comes all the time, they must keep up.
        """
        now = time.monotonic()
        if (gap := now - self._hushed_until) > _HUSH_S:
            self._gentle_until = now + _GENTLE_S if gap > 2 * _HUSH_S else 0.0
            self._hushed_until = now + _HUSH_S

    def backlog(self, urgency: Urgency) -> int:
        lane = self._lanes[urgency]
        return lane.queued + lane.flying + lane.resting

    async def drain(self, least: Urgency, timeout: float) -> None:
        """Waits for everything that is at least that urgent."""
        deadline = time.monotonic() + timeout
        while any(self.backlog(each) for each in Urgency if each <= least) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)

    async def settle(self, term: Term) -> None:
        """Waits for the requests that left before the term ended."""
        if flying := [task for task, sent_in in self._flying.items() if sent_in is term]:
            await asyncio.wait(flying)

    def _enqueue(self, write: Write, slot: _Slot) -> None:
        self._lanes[write.urgency].push(write.namespace, slot)
        self._wake()

    def _wake(self) -> None:
        if not self._pump_soon:
            self._pump_soon = True
            self._loop.call_soon(self._pump)

    def _poll(self) -> None:
        self._pump_later = False
        self._pump()

    def _pump(self) -> None:
        self._pump_soon = False
        now = time.monotonic()
        while now >= self._paused_until and self._bucket.ready(now) and (lane := self._choose(now)):
            if (namespace := lane.whose_turn()) is None:
                break
            slot = lane.pop(namespace)
            if slot.write is None or not slot.write.term.holds():
                self._slots.pop(slot.key, None)
                continue
            self._bucket.spend()
            lane.count(namespace, 1)
            for other in self._lanes:
                other.passed_over += bool(other.queued)
            lane.last_sent, lane.passed_over = now, 0
            if slot.write.urgency is Urgency.SCHEDULING:
                self.hush()
            self._flying[self._loop.create_task(self._send(slot, slot.write, lane))] = slot.write.term
        if not self._pump_later and any(lane.queued for lane in self._lanes):
            self._pump_later = True
            self._loop.call_later(_POLL_S, self._poll)

    def _choose(self, now: float) -> _Lane | None:
        """The most urgent lane that has work, but for a trickle that keeps the others from starving."""
        first = None
        for lane in self._lanes:
            if lane.queued:
                if not lane.flying and (lane.passed_over >= _TRICKLE or now > lane.last_sent + self._trickle):
                    return lane
                first = first or lane
        return None if first and first.patient and self._gives_way(first, now) else first

    def _gives_way(self, lane: _Lane, now: float) -> bool:
        gentle = lane.flying > 0 and now < min(self._gentle_until, lane.last_sent + _GENTLE_GAP_S)
        return gentle or now < max(lane.opens, self._hushed_until)

    async def _send(self, slot: _Slot, write: Write, lane: _Lane) -> None:
        began = time.monotonic()
        try:
            call = write.call()
            # The last look at the clock: this task may have waited behind a long one.
            reply = await self._api.send(*call) if write.term.holds() else None
        finally:
            lane.count(write.namespace, -1)
            del self._flying[asyncio.current_task()]  # type: ignore[arg-type]
            self._wake()
        if reply is not None:
            self.replies[write.urgency, reply.status] += 1
        if reply is not None and not reply.ok and write.retry(write, reply):
            error = ApiError(self._api.server, call.path, reply)
            complain(error.line(), error.topic, will="retry")
            lane.resting += 1
            write.slowest = max(write.slowest, time.monotonic() - began)
            self._loop.call_later(self._back_off(write, reply), self._resume, slot, write)
            return
        if slot.write is write or slot.write is None:
            self._slots.pop(slot.key, None)
        else:
            self._enqueue(slot.write, slot)
        if reply is not None and write.term.holds():
            write.done(write, reply)

    def _back_off(self, write: Write, reply: Reply) -> float:
        """The delay for this write. A server that is away, or asks for time, gets it from all of them."""
        asked = min(reply.retry_after, _LONGEST_RETRY_AFTER_S)
        if reply.status in (NO_ANSWER, 401, 429):
            self._paused_until = max(self._paused_until, time.monotonic() + (asked or _OUTAGE_PAUSE_S))
        write.failures += 1
        delay: float = min(_BACKOFF_S[0] * 2 ** min(write.failures, 16), _BACKOFF_S[1])
        return max(asked, delay * random.uniform(0.5, 1))

    def _resume(self, slot: _Slot, write: Write) -> None:
        self._lanes[write.urgency].resting -= 1
        self._enqueue(write, slot)
