"""The results of a replay. These values are the JSON that `muster simulate` prints."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from muster.model.objects import Time
from muster.model.resources import CPU, GPU, MEMORY
from muster.sim.replay.meter import Sample
from muster.sim.replay.simulated_cluster import JobRun, SimulatedCluster

_Key = TypeVar("_Key", str, int)
_SHORTEST_RUN = 10.0
_SIZES = ((1, "1"), (2, "2-7"), (8, "8-31"), (32, "32-127"), (128, "128+"))
_GPUS = ((0, "0"), (1, "1"), (2, "2-7"), (8, "8-15"), (16, "16-31"), (32, "32-63"), (64, "64-127"), (128, "128+"))


class Waits(Struct, frozen=True, rename="camel"):
    """The seconds that jobs waited, among those that started."""

    started: int
    never_started: int
    median: float | None = None
    p95: float | None = None
    worst: float | None = None
    slowdown: float | None = None
    """The mean bounded slowdown of the jobs that end: (wait + run) / max(run, 10 s), and at least 1."""


class Statistics(Struct, frozen=True, rename="camel"):
    mean: float
    while_arriving: float | None
    """The mean until the last job arrives, so without the time in which the cluster drains."""
    peak: float


class EvictedJob(Struct, frozen=True, rename="camel"):
    name: str
    queue: str
    pods: int
    stops: int
    """How many of its runs were cut short."""
    lost_gpu_hours: float
    waited: float


class Evictions(Struct, frozen=True, rename="camel"):
    pods: int
    jobs: int
    lost_gpu_hours: float
    most_stops: int
    """The most runs that one job had cut short."""
    never_restarted: int
    by_job: list[EvictedJob]
    """The jobs that lost a pod, those that were stopped most often first."""


class Results(Struct, frozen=True, rename="camel"):
    configuration: str
    seconds: float
    jobs: int
    finished: int
    timed_out: int
    """How many of those were ended by their queue's time limit."""
    utilisation: dict[str, Statistics]
    stranded_gpus: Statistics
    evictions: Evictions
    first_waits: Waits
    """From arrival to the first start. The other waits include the time from each eviction to the next start."""
    waits: Waits
    waits_by_queue: dict[str, Waits]
    waits_by_gang_size: dict[str, Waits]
    waits_by_gpus: dict[str, Waits]
    """By the GPUs that a gang asks for in all. It is empty for a cluster that has none."""


def measure(configuration: str, cluster: SimulatedCluster) -> Results:
    job_runs, total = cluster.job_runs, cluster.meter.total
    series = dict(zip(Sample._fields, np.array(cluster.meter.samples, np.float64).T, strict=True))
    at, last_arrival = series["at"], max((job_run.job.arrives for job_run in job_runs), default=0.0)

    def statistics(name: str, whole: int = 1) -> Statistics:
        values = series[name] / whole
        mean = _mean(at, values, at[-1]) if at[-1] else float(values[-1])
        return Statistics(mean, _mean(at, values, last_arrival) if last_arrival else None, float(values.max()))

    end = cluster.start + float(at[-1])
    queued = {each: each.waited(end) for each in job_runs if each.first_wait is not None or not each.started}
    by_size = _waits_by(queued, lambda job_run: sum(job_run.job.minimum >= least for least, _ in _SIZES[1:]))
    by_gpus = _waits_by(queued, _gpu_class) if total[GPU] else {}
    return Results(
        configuration=configuration,
        seconds=float(at[-1]),
        jobs=len(job_runs),
        finished=sum(job_run.finished for job_run in job_runs),
        timed_out=sum(job_run.timed_out for job_run in job_runs),
        utilisation={
            resource: statistics(name, total[resource])
            for resource, name in ((GPU, "gpus"), (CPU, "cpu"), (MEMORY, "memory"))
            if total[resource]
        },
        stranded_gpus=statistics("stranded"),
        evictions=_evictions([job_run for job_run in job_runs if job_run.evicted], end),
        first_waits=_waits({job_run: job_run.first_wait or 0.0 for job_run in queued}),
        waits=_waits(queued),
        waits_by_queue=_waits_by(queued, lambda job_run: job_run.job.queue),
        waits_by_gang_size={_SIZES[index][1]: each for index, each in by_size.items()},
        waits_by_gpus={_GPUS[index][1]: each for index, each in by_gpus.items()},
    )


def _gpu_class(job_run: JobRun) -> int:
    gpus = sum(pod.shape.requests[GPU] for pod in job_run.job.pods)
    return sum(gpus >= least for least, _ in _GPUS[1:])


def _evictions(victims: Sequence[JobRun], end: Time) -> Evictions:
    by_job = [
        EvictedJob(each.job.name, each.job.queue, each.evicted, each.stops, each.lost / 3600, each.waited(end))
        for each in sorted(victims, key=lambda each: (-each.stops, -each.evicted))
    ]
    return Evictions(
        pods=sum(each.evicted for each in victims),
        jobs=len(victims),
        lost_gpu_hours=sum(each.lost for each in victims) / 3600,
        most_stops=max((each.stops for each in victims), default=0),
        never_restarted=sum(each.stopped_at is not None for each in victims),
        by_job=by_job,
    )


def _waits(seconds: Mapping[JobRun, float]) -> Waits:
    known = [waited for job_run, waited in seconds.items() if job_run.started]
    ranks = np.quantile(known, (0.5, 0.95, 1)).tolist() if known else ()
    timed = ((waited, run.job.runs) for run, waited in seconds.items() if run.started and run.job.runs is not None)
    slowdowns = [max((waited + runs) / max(runs, _SHORTEST_RUN), 1.0) for waited, runs in timed]
    waits = Waits(len(known), len(seconds) - len(known), *ranks)
    return replace(waits, slowdown=fmean(slowdowns)) if slowdowns else waits


def _waits_by(seconds: Mapping[JobRun, float], key: Callable[[JobRun], _Key]) -> dict[_Key, Waits]:
    sorts: defaultdict[_Key, dict[JobRun, float]] = defaultdict(dict)
    for job_run, waited in seconds.items():
        sorts[key(job_run)][job_run] = waited
    return {name: _waits(sorts[name]) for name in sorted(sorts)}


def _mean(at: np.ndarray, values: np.ndarray, until: float) -> float:
    return float(values @ np.diff(np.minimum(at, until), append=until) / until)
