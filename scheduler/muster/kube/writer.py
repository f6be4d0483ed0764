"""Sends the daemon's requests in order of urgency, fairly across namespaces, and only while we lead.

Requests for the Lease bypass the writer and its rate limit, because they are more urgent than any other.
"""

import asyncio
import random
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from muster.kube.client import JSON, NO_REPLY, ApiClient, ApiError, Reply
from muster.kube.lease import Term
from muster.kube.throttled_log import warn_throttled

BACKLOG = 20_000
"""When this many writes are queued, new Events are dropped, and sessions wait for the binds to be sent.

Status updates need no limit, because a new one replaces the object's unsent one.
"""
_POLL_S = 0.01
_COALESCE_S = 0.1
"""Status updates and Events wait this long, because a newer one often replaces them."""
_MAX_SKIPS = 100
_MAX_SKIPS_OF_REASONS = 10
_MAX_WAIT_S = 1.0
"""A queue that waits behind a more urgent one may send once after that many requests, or after that long."""
_DEFER_REPORTS_S = 0.06
_SERIAL_REPORTS_S = 2.0
_SERIAL_GAP_S = 0.03
"""While reports are sent one at a time, each waits at most this long for the reply to the one before it."""
_EVENT_GAP_S = 0.01
"""Events are then also this far apart, unless so many wait that some might be dropped."""
_BACKOFF_S = 0.1, 10.0
_OUTAGE_PAUSE_S = 0.25


class Urgency(IntEnum):
    SCHEDULING = 0
    CONTROLLERS = 1
    REASONS = 2
    """Status that someone waits for: why work does not start, or that its pods may be made."""
    STATUS = 3
    EVENTS = 4


_CONCURRENCY = dict(zip(Urgency, (32, 16, 4, 4, 4), strict=True))
_LONG_BURST, _CONCURRENCY_IN_LONG_BURST = 2000, 96
"""The API server does more with more requests in hand, but only a long burst repays their connections."""


class Call(NamedTuple):
    method: str
    path: str
    body: Any = None
    content_type: str = JSON
    timeout: float = 30.0


WITHDRAWN = Reply(499, b"the request was no longer wanted")
"""This stands for the reply to a write that was given up before a try, because `is_wanted` said no."""


def is_transient(_: "Write", reply: Reply) -> bool:
    return reply.status in (NO_REPLY, 401, 408, 429) or reply.status >= 500


def retry_briefly(write: "Write", reply: Reply) -> bool:
    """Retries a transient failure twice. It suits a write whose sender decides again when it hears of the failure."""
    return write.failures < 2 and is_transient(write, reply)


@dataclass(slots=True, eq=False)
class Write:
    """A request that the writer sends, and retries for as long as `retry` says.

    `done` is called with the final reply. It is not called if the write is replaced or withdrawn, or if its term ends.
    """

    urgency: Urgency
    namespace: str
    term: Term
    call: Callable[[], Call]
    """Builds the request. It is called just before sending, so that a write that is never sent costs little."""
    done: Callable[["Write", Reply], None]
    key: Hashable = None
    """Writes with the same key are sent one at a time, and a later one replaces an unsent one."""
    retry: Callable[["Write", Reply], bool] = is_transient
    is_wanted: Callable[["Write"], bool] = lambda _: True
    """It is asked just before each try, because the reason for a write can go while the write waits."""
    failures: int = 0
    slowest: float = 0.0
    """The duration of its longest failed try, in seconds."""


class _Pending:
    """A position in a send queue. Writes with the same key share one, until the latest of them is answered."""

    __slots__ = ("key", "waits_at", "write")

    def __init__(self, write: Write) -> None:
        self.key = write.key
        self.write: Write | None = write
        self.waits_at: Urgency | None = None
        """The queue that it is in. It is in none while a request is in flight or backing off."""


class _SendQueue:
    """The writes of one urgency. Namespaces take turns."""

    def __init__(self, urgency: Urgency) -> None:
        self.urgency, self.concurrency = urgency, _CONCURRENCY[urgency]
        self.deferrable = urgency >= Urgency.REASONS
        self.max_skips = _MAX_SKIPS_OF_REASONS if urgency is Urgency.REASONS else _MAX_SKIPS
        self.overtaking = self.concurrency if urgency is Urgency.REASONS else 1
        """How many of its requests may be in flight while more urgent ones wait."""
        self.queued = self.in_flight = self.backing_off = self.skips = 0
        self.not_before = self.last_sent = 0.0
        self._in_flight_by_namespace: Counter[str] = Counter()
        self._by_namespace: OrderedDict[str, deque[_Pending]] = OrderedDict()

    def push(self, namespace: str, pending: _Pending) -> None:
        if not self.queued and not self.in_flight:
            self.not_before = self.last_sent = time.monotonic() + (_COALESCE_S if self.deferrable else 0)
            self.skips, self.concurrency = 0, _CONCURRENCY[self.urgency]
        self.queued += 1
        if self.queued > _LONG_BURST and self.urgency is Urgency.SCHEDULING:
            self.concurrency = _CONCURRENCY_IN_LONG_BURST
        if (waiting := self._by_namespace.get(namespace)) is None:
            waiting = self._by_namespace[namespace] = deque()
        waiting.append(pending)

    def next_namespace(self) -> str | None:
        """Returns the namespace that may send next, or None if too many requests are in flight.

        A namespace whose requests hang, behind a slow webhook for example, can use up `concurrency` alone. So a
        namespace with nothing in flight may still send, up to a total of twice `concurrency`.
        """
        if self.in_flight >= 2 * self.concurrency:
            return None
        return next(
            (
                each
                for each in self._by_namespace
                if self.in_flight < self.concurrency or each not in self._in_flight_by_namespace
            ),
            None,
        )

    def add_in_flight(self, namespace: str, change: int) -> None:
        self.in_flight += change
        self._in_flight_by_namespace[namespace] += change
        if not self._in_flight_by_namespace[namespace]:
            del self._in_flight_by_namespace[namespace]

    def pop(self, namespace: str) -> _Pending:
        waiting = self._by_namespace.pop(namespace)
        if len(waiting) > 1:
            self._by_namespace[namespace] = waiting
        self.queued -= 1
        return waiting.popleft()

    def full_for(self, namespace: str) -> bool:
        """Says whether the queue is full and this namespace already has its equal part of it.

        That way, one namespace with very many Events does not cause the Events of the others to be dropped.
        """
        return self.queued >= BACKLOG and len(self._by_namespace.get(namespace, ())) >= BACKLOG // len(
            self._by_namespace
        )


class _TokenBucket:
    """Limits the rate of requests as client-go does. A rate of 0 means no limit."""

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
    def __init__(self, api: ApiClient, qps: float, burst: int) -> None:
        self.replies: Counter[tuple[Urgency, int]] = Counter()
        self.dropped_events = 0
        self._api = api
        self._bucket = _TokenBucket(qps, burst)
        self._max_wait = max(_MAX_WAIT_S, 20 / qps) if qps > 0 else _MAX_WAIT_S
        self._queues = [_SendQueue(urgency) for urgency in Urgency]
        self._pending_by_key: dict[Hashable, _Pending] = {}
        self._in_flight: dict[asyncio.Task[None], Term] = {}
        self._paused_until = self._deferred_until = self._serial_reports_until = 0.0
        self._send_scheduled = self._poll_scheduled = False
        self._loop = asyncio.get_running_loop()

    def submit(self, write: Write) -> None:
        if pending := self._pending_by_key.get(write.key):
            if pending.waits_at is None or pending.waits_at <= write.urgency:
                pending.write = write
                return
            pending.key = pending.write = None  # The new write takes a place in its own, more urgent queue.
        if write.urgency is Urgency.EVENTS and self._queues[write.urgency].full_for(write.namespace):
            self.dropped_events += 1
            write.done(write, Reply(429, b"the backlog of Events is full"))
            return
        pending = _Pending(write)
        if write.key is not None:
            self._pending_by_key[write.key] = pending
        self._enqueue(write, pending)

    def withdraw(self, key: Hashable) -> None:
        if pending := self._pending_by_key.get(key):
            pending.write = None

    def defer_reports(self) -> None:
        """Holds back status updates and Events for a moment, so that the API server is free for the coming binds.

        They are never held back for more than half of the time. If binds are occasional, reports are then sent one at a
        time for a while, so that the next bind finds the server idle. If binds are constant, reports go at full speed,
        because they would otherwise fall behind.
        """
        now = time.monotonic()
        if (gap := now - self._deferred_until) > _DEFER_REPORTS_S:
            self._serial_reports_until = now + _SERIAL_REPORTS_S if gap > 2 * _DEFER_REPORTS_S else 0.0
            self._deferred_until = now + _DEFER_REPORTS_S

    def backlog(self, urgency: Urgency) -> int:
        queue = self._queues[urgency]
        return queue.queued + queue.in_flight + queue.backing_off

    async def drain(self, lowest: Urgency, timeout: float) -> None:
        """Waits until every write that is at least as urgent as `lowest` is done, or until the timeout."""
        deadline = time.monotonic() + timeout
        while any(self.backlog(each) for each in Urgency if each <= lowest) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)

    async def wait_for_in_flight(self, term: Term) -> None:
        """Waits for the replies to the requests that were sent in this term."""
        if in_flight := [task for task, sent_in in self._in_flight.items() if sent_in is term]:
            await asyncio.wait(in_flight)

    def _enqueue(self, write: Write, pending: _Pending) -> None:
        pending.waits_at = write.urgency
        self._queues[write.urgency].push(write.namespace, pending)
        self._wake()

    def _wake(self) -> None:
        if not self._send_scheduled:
            self._send_scheduled = True
            self._loop.call_soon(self._send_ready)

    def _poll(self) -> None:
        self._poll_scheduled = False
        self._send_ready()

    def _send_ready(self) -> None:
        self._send_scheduled = False
        now = time.monotonic()
        while now >= self._paused_until and self._bucket.ready(now) and (queue := self._choose(now)):
            if (namespace := queue.next_namespace()) is None:
                break
            pending = queue.pop(namespace)
            pending.waits_at = None
            if pending.write is None or not pending.write.term.is_active():
                self._pending_by_key.pop(pending.key, None)
                continue
            self._bucket.spend()
            queue.add_in_flight(namespace, 1)
            for other in self._queues:
                other.skips += bool(other.queued)
            queue.last_sent, queue.skips = now, 0
            if pending.write.urgency is Urgency.SCHEDULING:
                self.defer_reports()
            self._in_flight[self._loop.create_task(self._send(pending, pending.write, queue))] = pending.write.term
        if not self._poll_scheduled and any(queue.queued for queue in self._queues):
            self._poll_scheduled = True
            self._loop.call_later(_POLL_S, self._poll)

    def _choose(self, now: float) -> _SendQueue | None:
        """Returns the most urgent queue that has work. A queue that has waited too long goes first, so none starves."""
        first = None
        for queue in self._queues:
            if queue.queued:
                if queue.in_flight < queue.overtaking and (
                    queue.skips >= queue.max_skips or now > queue.last_sent + self._max_wait
                ):
                    return queue
                first = first or queue
        return None if first and first.deferrable and self._is_deferred(first, now) else first

    def _is_deferred(self, queue: _SendQueue, now: float) -> bool:
        is_spaced = queue is self._queues[Urgency.EVENTS] and queue.queued < BACKLOG // 2
        gap = _SERIAL_GAP_S if queue.in_flight else _EVENT_GAP_S if is_spaced else 0.0
        serial_until = min(self._serial_reports_until, queue.last_sent + gap)
        return now < max(queue.not_before, self._deferred_until, serial_until)

    async def _send(self, pending: _Pending, write: Write, queue: _SendQueue) -> None:
        began = time.monotonic()
        try:
            reply = await self._try(write)
        finally:
            queue.add_in_flight(write.namespace, -1)
            del self._in_flight[asyncio.current_task()]  # type: ignore[arg-type]
            self._wake()
        if reply is not None and not reply.ok and write.retry(write, reply):
            error = ApiError(self._api.server, write.call().path, reply)
            warn_throttled(error.line(), error.topic, will="retry")
            queue.backing_off += 1
            write.slowest = max(write.slowest, time.monotonic() - began)
            self._loop.call_later(self._back_off(write, reply), self._resume, pending, write, queue)
            return
        if pending.write is write or pending.write is None:
            self._pending_by_key.pop(pending.key, None)
        else:
            self._enqueue(pending.write, pending)
        if reply is not None and write.term.is_active():
            write.done(write, reply)

    async def _try(self, write: Write) -> Reply | None:
        # The term is checked once more, because this task may have waited behind a long one.
        if not write.term.is_active():
            return None
        if not write.is_wanted(write):
            return WITHDRAWN
        reply = await self._api.send_once(*write.call())
        self.replies[write.urgency, reply.status] += 1
        return reply

    def _back_off(self, write: Write, reply: Reply) -> float:
        """Returns the delay before this write is retried. A server that is down pauses all writes for a moment.

        A 429 delays only the write that got it, as in client-go, because the server throttles each flow by itself.
        """
        if reply.status in (NO_REPLY, 401):
            self._paused_until = time.monotonic() + _OUTAGE_PAUSE_S
        write.failures += 1
        delay: float = min(_BACKOFF_S[0] * 2 ** min(write.failures, 16), _BACKOFF_S[1])
        return max(reply.retry_after, delay * random.uniform(0.5, 1))

    def _resume(self, pending: _Pending, write: Write, queue: _SendQueue) -> None:
        queue.backing_off -= 1
        self._enqueue(write, pending)
