"""The cluster around the engine: jobs arrive, bound pods run at once, and evicted pods are made again."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf

from msgspec.structs import replace

from muster.codec.pods import decode_bind_records
from muster.codec.vgpu import decode_assignment
from muster.engine.engine import Engine
from muster.engine.events import Answer, Configured, Event, Gone, Leading, Seen, Synced, UsageRestored
from muster.framework.intents import Bind, Evict, Intent, Log, Patch, Read, WakeAt
from muster.framework.profile import Profile
from muster.model.errors import InputError, MusterError
from muster.model.limits import LATEST_TIME
from muster.model.objects import Time
from muster.model.pods import QUEUE_GATE, Pod, PodPhase
from muster.model.queues import OPEN, Queue
from muster.model.usage import UsageRecord
from muster.sim.replay.meter import Meter
from muster.sim.replay.workload import Job, Workload
from muster.state.settings import Settings

QUIET = 3 * 3600.0
"""How long the engine's own timers are followed, once no job is left to arrive or to end."""
_IDLE = 7 * 86400.0
"""After this long with no arrival and no end, the clock skips the engine's timers and goes to the next of those.

A reservation that gains nothing is given up and made again every two hours, which would make a long job slow to replay.
"""
_STEPS_AT_ONE_TIME = 10_000


@dataclass(eq=False, slots=True)
class JobRun:
    """What has become of one job."""

    job: Job
    pods: dict[str, Pod] = field(default_factory=dict)
    bound: int = 0
    since: Time | None = None
    """When its present run began."""
    started: bool = False
    first_wait: float | None = None
    """From arrival to its first start. None if it has not started, or was running from the outset."""
    stopped_at: Time | None = None
    """When an eviction took it below its minimum, if it has not started again."""
    later_waits: float = 0.0
    """The seconds from each such eviction to the start that followed it."""
    finished: bool = False
    timed_out: bool = False
    """Whether its queue's time limit ended it."""
    evicted: int = 0
    """How many of its pods were evicted."""
    stops: int = 0
    """How many of its runs an eviction cut short."""
    lost: float = 0.0
    """The GPU-seconds of runs that an eviction cut short."""

    def waited(self, end: Time) -> float:
        """Adds up all its waits. A job that was evicted, and has not started again, waits until `end`."""
        unfinished = 0.0 if self.stopped_at is None else end - self.stopped_at
        return (self.first_wait or 0.0) + self.later_waits + unfinished


class SimulatedCluster:
    def __init__(self, workload: Workload, profile: Profile, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        # If no pod ever ends, no reservation can succeed. Turning them off saves a search at each arrival.
        some_pod_ends = any(not pod.restarts_always for job in workload.jobs for pod in job.pods) or any(
            isinstance(each, Queue) and each.policy.max_run_time < inf for each in workload.objects
        )
        settings = replace(settings, report=False, reserve=settings.reserve and some_pod_ends)
        self.engine, self.meter = Engine(settings), Meter(workload)
        self.job_runs = [JobRun(job) for job in workload.jobs]
        self.now = self.start = self._last_job_event = workload.start
        self._run_of: dict[str, JobRun] = {}
        self._timers: list[tuple[Time, int, Callable[[], None]]] = []
        self._numbers = itertools.count()
        self._ending: set[JobRun] = set()
        self._wake = inf
        self._arrived = self._finished = self._waiting = 0
        self._load_objects(workload, settings.default_queue)
        for job_run in self.job_runs:
            self._at(self.start + job_run.job.arrives, partial(self._arrive, job_run))
        self._apply(Configured(profile), UsageRestored(workload.usage or UsageRecord()), Synced(True), Leading(True))
        queues = self.engine.view(self.now).queues
        limited = {each.name for each in queues if queues.policy(each.name).max_run_time < inf}
        self._timed_queues = limited if settings.evict else set()

    def run(self) -> Iterator[float]:
        """Runs to the end. After each moment it yields its progress, as a fraction of all arrivals and endings."""
        total = len(self.job_runs) + sum(
            each.job.runs is not None or self._has_time_limit(each) for each in self.job_runs
        )
        while True:
            while self._timers and self._timers[0][0] <= self.now:
                heapq.heappop(self._timers)[2]()
            self._run_engine()
            self.meter.sample(self.now - self.start, self._waiting)
            yield (self._arrived + self._finished) / max(total, 1)
            following = min(self._timers[0][0] if self._timers else inf, self._wake)
            if self._arrived == len(self.job_runs) and not self._ending and following > self._last_job_event + QUIET:
                return
            if self._timers and following > self._last_job_event + _IDLE:
                following = self._timers[0][0]
            if following > LATEST_TIME:
                raise InputError("the replay would go past the year 3000: check the work's times and durations")
            self.now = max(following, self.now)
            self._wake = self._wake if self._wake > self.now else inf

    def _load_objects(self, workload: Workload, default_queue: str) -> None:
        if not any(isinstance(each, Queue) and each.name == default_queue for each in workload.objects):
            self._apply(Seen(Queue(name=default_queue, uid=f"queue/{default_queue}", state=OPEN)))
        for each in workload.objects:
            self._apply(Seen(each))
            if isinstance(each, Pod) and not each.finished:
                self.meter.count(each, 1)
                if each.deletion_timestamp is not None:
                    self._at(each.deletion_timestamp, partial(self._remove, each))

    def _at(self, time: Time, callback: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (time, next(self._numbers), callback))

    def _apply(self, *events: Event) -> None:
        for event in events:
            self.engine.apply(event, self.now)

    def _run_engine(self) -> None:
        for _ in range(_STEPS_AT_ONE_TIME):
            if not self.engine.pending(self.now):
                return
            for intents in self.engine.step(self.now):
                for intent in intents:
                    self._dispatch(intent)
        raise MusterError(f"the engine does not come to rest, {self.now - self.start:,.0f} s from the start")

    def _dispatch(self, intent: Intent) -> None:
        match intent:
            case Bind(target) | Evict(target) | Patch(target):
                if job_run := self._run_of.get(target.uid):
                    self._serve(intent, job_run, job_run.pods[target.uid])
                self._apply(Answer(intent, 200 if job_run or isinstance(intent, Patch) else 404))
            case Read():
                self._apply(Answer(intent, 404))
            case WakeAt(time):
                self._wake = time
            case Log("error", event, fields):
                raise MusterError(f"{event}: {str(fields.get('exception', fields))[-300:]}")

    def _serve(self, request: Bind | Evict | Patch, job_run: JobRun, pod: Pod) -> None:
        match request:
            case Bind(node=node, annotations=annotations, dry_run=False):
                running = replace(pod, node=node, phase=PodPhase.RUNNING, started=self.now)
                if pod.shape.vgpu:
                    running = replace(running, cards=decode_assignment(annotations, pod.shape.vgpu))
                self._put(job_run, replace(running, ready=True, has_run=True, **decode_bind_records(annotations)))
                self._count_bound(job_run, running)
            case Evict(grace=grace) if self._is_out_of_time(pod):
                self._stop_at_limit(job_run, pod, pod.grace if grace is None else grace)
            case Evict(grace=grace) if pod.deletion_timestamp is None:
                self._evict(job_run, pod, pod.grace if grace is None else grace)
            case Patch(body={"spec": {"schedulingGates": _}}):
                self._put(job_run, replace(pod, gates=tuple(gate for gate in pod.gates if gate != QUEUE_GATE)))

    def _put(self, job_run: JobRun, pod: Pod) -> None:
        job_run.pods[pod.uid], self._run_of[pod.uid] = pod, job_run
        self._apply(Seen(pod))

    def _remove(self, pod: Pod) -> None:
        self.meter.count(pod, -1)
        self._apply(Gone(pod.ref))

    def _arrive(self, job_run: JobRun) -> None:
        self._arrived, self._waiting, self._last_job_event = self._arrived + 1, self._waiting + 1, self.now
        if job_run.job.group:
            self._apply(Seen(job_run.job.group))
        for pod in job_run.job.pods:
            self._put(job_run, pod)
            if pod.node:
                self._count_bound(job_run, pod)
        job_run.first_wait = None

    def _count_bound(self, job_run: JobRun, pod: Pod) -> None:
        self.meter.count(pod, 1)
        job_run.bound += 1
        if job_run.bound != job_run.job.minimum:
            return
        job_run.since = since = pod.started or self.now
        self._waiting -= 1
        if not job_run.started:
            job_run.started, job_run.first_wait = True, self.now - self.start - job_run.job.arrives
        if job_run.stopped_at is not None:
            job_run.later_waits += self.now - job_run.stopped_at
            job_run.stopped_at = None
        if job_run.job.runs is not None or self._has_time_limit(job_run):
            self._ending.add(job_run)
        if job_run.job.runs is not None:
            self._at(since + job_run.job.runs, partial(self._finish, job_run, since))

    def _finish(self, job_run: JobRun, since: Time) -> None:
        if job_run.since != since or job_run.finished:
            return
        job_run.finished, self._finished, self._last_job_event = True, self._finished + 1, self.now
        self._ending.remove(job_run)
        for uid, pod in job_run.pods.items():
            del self._run_of[uid]
            self._remove(pod)
        job_run.pods.clear()
        if job_run.job.group:
            self._apply(Gone(job_run.job.group.ref))

    def _has_time_limit(self, job_run: JobRun) -> bool:
        return job_run.job.queue in self._timed_queues

    def _is_out_of_time(self, pod: Pod) -> bool:
        gang = self.engine.ledger.entries[pod.uid].gang
        return gang is not None and self.engine.ledger.gangs[gang].deadline <= self.now

    def _stop_at_limit(self, job_run: JobRun, pod: Pod, grace: float) -> None:
        """The job ends for good, as a Job does."""
        self._put(job_run, replace(pod, deletion_timestamp=self.now + grace))
        if not job_run.timed_out:
            job_run.timed_out, job_run.since = True, self.now
            self._ending.add(job_run)
            self._at(self.now + grace, partial(self._finish, job_run, self.now))

    def _evict(self, job_run: JobRun, pod: Pod, grace: float) -> None:
        job_run.evicted += 1
        job_run.bound -= 1
        self._put(job_run, replace(pod, deletion_timestamp=self.now + grace))
        self._at(self.now + grace, partial(self._recreate, job_run, pod))
        if job_run.since is not None and job_run.bound < job_run.job.minimum:
            gpus = sum(self.meter.milli_gpus(each) for each in job_run.pods.values() if each.node) / 1000
            job_run.lost += gpus * (self.now - job_run.since)
            job_run.stops += 1
            job_run.since, job_run.stopped_at, self._waiting = None, self.now, self._waiting + 1
            self._ending.discard(job_run)

    def _recreate(self, job_run: JobRun, pod: Pod) -> None:
        if job_run.pods.pop(pod.uid, None):
            del self._run_of[pod.uid]
            self._remove(pod)
            fresh = replace(pod, uid=f"again/{next(self._numbers)}", created=self.now, node="", started=None)
            self._put(
                job_run,
                replace(
                    fresh, phase=PodPhase.PENDING, ready=False, has_run=False, hold=None, **decode_bind_records({})
                ),
            )
