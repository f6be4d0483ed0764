"""The cluster around the engine: jobs arrive, bound pods run at once, and evicted pods are made again."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf

from msgspec.structs import replace

from muster.codec.annotations import BORROWS
from muster.engine.engine import Engine
from muster.engine.events import Answer, Configured, Event, Gone, Leading, Seen, Synced
from muster.framework.intents import Bind, Evict, Intent, Log, Patch, Read, WakeAt
from muster.framework.profile import Profile
from muster.model.errors import MusterError
from muster.model.objects import Time
from muster.model.pods import QUEUE_GATE, Pod, PodPhase
from muster.model.queues import OPEN, Queue
from muster.model.resources import GPU
from muster.sim.replay.meter import Meter
from muster.sim.replay.workload import Job, Workload
from muster.state.settings import Settings

QUIET = 3 * 3600.0
"""How long the engine's own timers are followed, once no job is left to arrive or to end."""
_STEPS_AT_ONE_TIME = 10_000


@dataclass(eq=False, slots=True)
class Life:
    """What has become of one job."""

    job: Job
    pods: dict[str, Pod] = field(default_factory=dict)
    bound: int = 0
    since: Time | None = None
    """When its present run began."""
    started: bool = False
    wait: float | None = None
    """From arrival to its first start. None if it has not started, or was running from the outset."""
    finished: bool = False
    evicted: int = 0
    lost: float = 0.0
    """The GPU-seconds of runs that an eviction cut short."""


class Stage:
    def __init__(self, workload: Workload, profile: Profile, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        # Where no pod ever ends there is nothing to reserve, and the engine would find that out at each arrival.
        mortal = any(not pod.restarts_always for job in workload.jobs for pod in job.pods)
        settings = replace(settings, report=False, reserve=settings.reserve and mortal)
        self.engine, self.meter = Engine(settings), Meter(workload)
        self.lives = [Life(job) for job in workload.jobs]
        self.now = self.start = self._last_news = workload.start
        self._life_of: dict[str, Life] = {}
        self._agenda: list[tuple[Time, int, Callable[[], None]]] = []
        self._numbers = itertools.count()
        self._ending: set[Life] = set()
        self._wake = inf
        self._arrived = self._finished = self._waiting = 0
        self._furnish(workload, settings.default_queue)
        for life in self.lives:
            self._at(self.start + life.job.arrives, partial(self._arrive, life))
        self._tell(Configured(profile), Synced(True), Leading(True))

    def play(self) -> Iterator[float]:
        """Runs to the end, and says now and then what part of the jobs have arrived and ended."""
        total = len(self.lives) + sum(life.job.runs is not None for life in self.lives)
        while True:
            while self._agenda and self._agenda[0][0] <= self.now:
                heapq.heappop(self._agenda)[2]()
            self._settle()
            self.meter.sample(self.now - self.start, self._waiting)
            yield (self._arrived + self._finished) / max(total, 1)
            following = min(self._agenda[0][0] if self._agenda else inf, self._wake)
            if self._arrived == len(self.lives) and not self._ending and following > self._last_news + QUIET:
                return
            self.now = max(following, self.now)
            self._wake = self._wake if self._wake > self.now else inf

    def _furnish(self, workload: Workload, default_queue: str) -> None:
        if not any(isinstance(each, Queue) and each.name == default_queue for each in workload.objects):
            self._tell(Seen(Queue(name=default_queue, uid=f"queue/{default_queue}", state=OPEN)))
        for each in workload.objects:
            self._tell(Seen(each))
            if isinstance(each, Pod) and not each.finished:
                self.meter.count(each, 1)
                if each.deletion_timestamp is not None:
                    self._at(each.deletion_timestamp, partial(self._remove, each))

    def _at(self, time: Time, happen: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (time, next(self._numbers), happen))

    def _tell(self, *events: Event) -> None:
        for event in events:
            self.engine.apply(event, self.now)

    def _settle(self) -> None:
        for _ in range(_STEPS_AT_ONE_TIME):
            if not self.engine.pending(self.now):
                return
            for intents in self.engine.step(self.now):
                for intent in intents:
                    self._carry_out(intent)
        raise MusterError(f"the engine does not come to rest, {self.now - self.start:,.0f} s from the start")

    def _carry_out(self, intent: Intent) -> None:
        match intent:
            case Bind(target) | Evict(target) | Patch(target):
                if life := self._life_of.get(target.uid):
                    self._serve(intent, life, life.pods[target.uid])
                self._tell(Answer(intent, 200 if life or isinstance(intent, Patch) else 404))
            case Read():
                self._tell(Answer(intent, 404))
            case WakeAt(time):
                self._wake = time
            case Log("error", event, fields):
                raise MusterError(f"{event}: {str(fields.get('exception', fields))[-300:]}")

    def _serve(self, request: Bind | Evict | Patch, life: Life, pod: Pod) -> None:
        match request:
            case Bind(node=node, annotations=marks, dry_run=False):
                running = replace(pod, node=node, phase=PodPhase.RUNNING, started=self.now)
                self._put(
                    life,
                    replace(running, ready=True, has_run=True, bound_by_us=True, borrows=BORROWS in marks),
                )
                self._join(life, running)
            case Evict() if pod.deletion_timestamp is None:
                self._evict(life, pod)
            case Patch(body={"spec": {"schedulingGates": _}}):
                self._put(life, replace(pod, gates=tuple(gate for gate in pod.gates if gate != QUEUE_GATE)))

    def _put(self, life: Life, pod: Pod) -> None:
        life.pods[pod.uid], self._life_of[pod.uid] = pod, life
        self._tell(Seen(pod))

    def _remove(self, pod: Pod) -> None:
        self.meter.count(pod, -1)
        self._tell(Gone(pod.ref))

    def _arrive(self, life: Life) -> None:
        self._arrived, self._waiting, self._last_news = self._arrived + 1, self._waiting + 1, self.now
        if life.job.group:
            self._tell(Seen(life.job.group))
        for pod in life.job.pods:
            self._put(life, pod)
            if pod.node:
                self._join(life, pod)
        life.wait = None

    def _join(self, life: Life, pod: Pod) -> None:
        self.meter.count(pod, 1)
        life.bound += 1
        if life.bound != life.job.minimum:
            return
        life.since = since = pod.started or self.now
        self._waiting -= 1
        if not life.started:
            life.started, life.wait = True, self.now - self.start - life.job.arrives
        if life.job.runs is not None:
            self._ending.add(life)
            self._at(since + life.job.runs, partial(self._finish, life, since))

    def _finish(self, life: Life, since: Time) -> None:
        if life.since != since or life.finished:
            return
        life.finished, self._finished, self._last_news = True, self._finished + 1, self.now
        self._ending.remove(life)
        for uid, pod in life.pods.items():
            del self._life_of[uid]
            self._remove(pod)
        life.pods.clear()
        if life.job.group:
            self._tell(Gone(life.job.group.ref))

    def _evict(self, life: Life, pod: Pod) -> None:
        life.evicted += 1
        life.bound -= 1
        self._put(life, replace(pod, deletion_timestamp=self.now + pod.grace))
        self._at(self.now + pod.grace, partial(self._make_again, life, pod))
        if life.since is not None and life.bound < life.job.minimum:
            gpus = sum(each.shape.requests[GPU] for each in life.pods.values() if each.node)
            life.lost += gpus * (self.now - life.since)
            life.since, self._waiting = None, self._waiting + 1
            self._ending.discard(life)

    def _make_again(self, life: Life, pod: Pod) -> None:
        if life.pods.pop(pod.uid, None):
            del self._life_of[pod.uid]
            self._remove(pod)
            fresh = replace(pod, uid=f"again/{next(self._numbers)}", created=self.now, node="", started=None)
            self._put(
                life,
                replace(fresh, phase=PodPhase.PENDING, ready=False, has_run=False, borrows=False, hold=None),
            )
