"""What came of a replay, in numbers. These values are the JSON output."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct

from muster.model.resources import CPU, GPU, MEMORY
from muster.sim.replay.meter import Sample
from muster.sim.replay.simulated_cluster import Life, Stage

_Key = TypeVar("_Key", str, int)
_SIZES = ((1, "1"), (2, "2-7"), (8, "8-31"), (32, "32-127"), (128, "128+"))


class Waits(Struct, frozen=True, rename="camel"):
    """Seconds from arrival to first start, among the jobs that started."""

    started: int
    never_started: int
    median: float | None = None
    p95: float | None = None
    worst: float | None = None


class Level(Struct, frozen=True, rename="camel"):
    mean: float
    while_arriving: float | None
    """The mean until the last job arrives, so without the time in which the cluster drains."""
    peak: float


class Evictions(Struct, frozen=True, rename="camel"):
    pods: int
    jobs: int
    lost_gpu_hours: float


class Figures(Struct, frozen=True, rename="camel"):
    configuration: str
    seconds: float
    jobs: int
    finished: int
    utilisation: dict[str, Level]
    stranded_gpus: Level
    evictions: Evictions
    waits: Waits
    waits_by_queue: dict[str, Waits]
    waits_by_gang_size: dict[str, Waits]


def measure(configuration: str, stage: Stage) -> Figures:
    lives, total = stage.lives, stage.meter.total
    series = dict(zip(Sample._fields, np.array(stage.meter.samples, np.float64).T, strict=True))
    at, last_arrival = series["at"], max((life.job.arrives for life in lives), default=0.0)

    def level(name: str, whole: int = 1) -> Level:
        values = series[name] / whole
        mean = _mean(at, values, at[-1]) if at[-1] else float(values[-1])
        return Level(mean, _mean(at, values, last_arrival) if last_arrival else None, float(values.max()))

    queued = [life for life in lives if life.wait is not None or not life.started]
    by_size = _waits_by(queued, lambda life: sum(life.job.minimum >= least for least, _ in _SIZES[1:]))
    return Figures(
        configuration=configuration,
        seconds=float(at[-1]),
        jobs=len(lives),
        finished=sum(life.finished for life in lives),
        utilisation={
            resource: level(name, total[resource])
            for resource, name in ((GPU, "gpus"), (CPU, "cpu"), (MEMORY, "memory"))
            if total[resource]
        },
        stranded_gpus=level("stranded"),
        evictions=Evictions(
            sum(life.evicted for life in lives),
            sum(life.evicted > 0 for life in lives),
            sum(life.lost for life in lives) / 3600,
        ),
        waits=waits(queued),
        waits_by_queue=_waits_by(queued, lambda life: life.job.queue),
        waits_by_gang_size={_SIZES[index][1]: each for index, each in by_size.items()},
    )


def waits(lives: Sequence[Life]) -> Waits:
    known = [life.wait for life in lives if life.wait is not None]
    ranks = np.quantile(known, (0.5, 0.95, 1)).tolist() if known else ()
    return Waits(len(known), len(lives) - len(known), *ranks)


def _waits_by(lives: Sequence[Life], key: Callable[[Life], _Key]) -> dict[_Key, Waits]:
    sorts: defaultdict[_Key, list[Life]] = defaultdict(list)
    for life in lives:
        sorts[key(life)].append(life)
    return {name: waits(sorts[name]) for name in sorted(sorts)}


def _mean(at: np.ndarray, values: np.ndarray, until: float) -> float:
    return float(values @ np.diff(np.minimum(at, until), append=until) / until)
