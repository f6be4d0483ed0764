"""Runs reconcilers: one at a time for each object, fairly across namespaces, with bounded work in flight."""

import heapq
import itertools
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from muster.codec.events import EventBuilder
from muster.controllers import api
from muster.controllers.api import JsonReply, Request, RetryError, Steps
from muster.model.objects import Ref, Time

RECONCILERS = 64
REQUESTS = 128
"""At most this many requests are in flight. Reconcilers send in turn, so a large Job does not delay a small one."""
EVENT_REQUESTS = 8
EVENT_BACKLOG = 10_000
STARTS_PER_STEP = 64
FIRST_RETRY, SLOWEST_RETRY = 0.1, 15.0

Reconciler = Callable[[str], Steps[Time | None]]
"""Takes the name or uid of its object, and returns when to run again though nothing changes."""
Work = tuple[Reconciler, str, str]
"""A unit of work: a reconciler, the namespace that it counts against for fairness, and its argument."""


@dataclass(eq=False)
class _Run:
    work: Work
    steps: Steps[Time | None]
    batch: list[Request] | None = None
    sent: int = 0
    replies: dict[Request, JsonReply] = field(default_factory=dict)


class Runner:
    def __init__(self) -> None:
        self.now: Time = 0.0
        self.exceptions: list[tuple[str, Exception]] = []
        self.reset(active=False)

    def reset(self, *, active: bool) -> None:
        """Drops all work. The runner accepts new work afterwards only if `active` is true."""
        self.active = active
        self._due: OrderedDict[tuple[str, bool], OrderedDict[Work, None]] = OrderedDict()
        self._running: dict[Work, bool] = {}  # The value says whether the work must run again when it ends.
        self._resumable: deque[_Run] = deque()
        self._sending: deque[_Run] = deque()
        self._heavy: deque[_Run] = deque()
        self._in_flight: dict[Request, _Run] = {}
        self._failures: dict[Work, int] = {}
        self._timers: dict[Work, Time] = {}
        self._timer_heap: list[tuple[Time, int, Work]] = []
        self._order = itertools.count()
        self._events: deque[Request] = deque(maxlen=EVENT_BACKLOG)
        self._events_in_flight: set[Request] = set()

    def wake(self, work: Work, *, is_new: bool = False) -> None:
        """Schedules the work. New objects queue apart, so that a flood of them does not delay those under way."""
        if work in self._running:
            self._running[work] = True
        elif self.active:
            self._due.setdefault((work[1], is_new), OrderedDict())[work] = None

    def report(self, about: Ref, reason: str, message: str, *, warning: bool = True) -> None:
        """Queues an Event. It is never retried, because nothing depends on its arrival."""
        path, body = EventBuilder(about, reason, message, warning).for_core_api(self.now, uuid.uuid4().hex[:16])
        self._events.append(Request("POST", path, body, body["metadata"]["namespace"], api.Purpose.EVENT))

    @property
    def wake_at(self) -> Time | None:
        can_start = self._due and len(self._running) < RECONCILERS
        can_send = self._sending and len(self._in_flight) < REQUESTS
        can_report = self._events and len(self._events_in_flight) < EVENT_REQUESTS
        if self._resumable or self._heavy or can_start or can_send or can_report:
            return 0.0
        return self._timer_heap[0][0] if self._timer_heap else None

    def step(self, now: Time) -> list[Request]:
        self.now = now
        self._fire_timers()
        if self._heavy:
            self._resumable.append(self._heavy.popleft())
        while self._resumable:
            self._resume(self._resumable.popleft())
        for _ in range(STARTS_PER_STEP):
            if not self._due or len(self._running) >= RECONCILERS:
                break
            self._start(self._next_due())
        return self._outgoing()

    def receive_reply(self, request: Request, reply: JsonReply) -> None:
        self._events_in_flight.discard(request)
        if run := self._in_flight.pop(request, None):
            run.replies[request] = reply
            if len(run.replies) == len(run.batch or ()):
                self._resumable.append(run)

    def _fire_timers(self) -> None:
        while self._timer_heap and self._timer_heap[0][0] <= self.now:
            when, _, work = heapq.heappop(self._timer_heap)
            if self._timers.get(work) == when:
                del self._timers[work]
                self.wake(work)

    def _set_timer(self, work: Work, when: Time | None) -> None:
        if when is None:
            self._timers.pop(work, None)
        elif self._timers.get(work) != when:
            self._timers[work] = when
            heapq.heappush(self._timer_heap, (when, next(self._order), work))

    def _next_due(self) -> Work:
        key, queue = self._due.popitem(last=False)
        work, _ = queue.popitem(last=False)
        if queue:
            self._due[key] = queue
        return work

    def _start(self, work: Work) -> None:
        reconcile, _, subject = work
        if work in self._running:  # It was queued both as a new object and as a known one.
            self._running[work] = True
        else:
            self._running[work] = False
            self._resume(_Run(work, reconcile(subject)))

    def _resume(self, run: _Run) -> None:
        try:
            if run.batch is None:
                batch = next(run.steps)
            else:
                batch = run.steps.send([run.replies[request] for request in run.batch])
        except StopIteration as done:
            self._failures.pop(run.work, None)
            self._end(run.work, done.value)
        except Exception as error:  # A bug that one object triggers must not stop the controllers.
            if not isinstance(error, RetryError):
                self.exceptions.append((f"{run.work[0].__qualname__} of {run.work[2]}", error))
            self._end(run.work, self._retry_time(run.work))
            self._failures[run.work] = self._failures.get(run.work, 0) + 1
        else:
            run.batch, run.sent, run.replies = batch, 0, {}
            (self._sending if batch else self._heavy).append(run)

    def _retry_time(self, work: Work) -> Time:
        return self.now + min(FIRST_RETRY * (1 << min(self._failures.get(work, 0), 16)), SLOWEST_RETRY)

    def _end(self, work: Work, again_at: Time | None) -> None:
        self._set_timer(work, again_at)
        if self._running.pop(work):
            self.wake(work)

    def _outgoing(self) -> list[Request]:
        requests = []
        while self._sending and len(self._in_flight) < REQUESTS:
            run = self._sending.popleft()
            batch = run.batch or []
            requests.append(batch[run.sent])
            self._in_flight[requests[-1]] = run
            run.sent += 1
            if run.sent < len(batch):
                self._sending.append(run)
        while self._events and len(self._events_in_flight) < EVENT_REQUESTS:
            requests.append(self._events.popleft())
            self._events_in_flight.add(requests[-1])
        return requests
