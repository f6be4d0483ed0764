"""One HTML page, with charts, that needs no script and no other file."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import jinja2
import numpy as np

from muster.model.resources import CPU, GPU
from muster.sim.replay.meter import Meter, Sample
from muster.sim.replay.results import Results, Waits
from muster.sim.replay.tables import format_duration, tables

_POINTS = 240
_TICKS = 4
_TIME_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200)

_Axis = list[tuple[float, str]]
"""Each tick's place, from 0 to 1, and its label."""


class _Lines(NamedTuple):
    title: str
    unit: str
    x_axis: _Axis
    y_axis: _Axis
    lines: list[list[tuple[float, float]]]


class _Bar(NamedTuple):
    median: float
    worst: float
    label: str


def page(source: str, runs: Sequence[tuple[Results, Meter]]) -> str:
    results, meters = [each for each, _ in runs], [each for _, each in runs]
    total = meters[0].total
    lines = [
        _lines(title, "Part of the cluster", meters, field, total[resource])
        for title, field, resource in (("GPUs in use", "gpus", GPU), ("cpu in use", "cpu", CPU))
        if total[resource]
    ]
    lines.append(_lines("Jobs waiting", "Jobs", meters, "waiting"))
    if total[GPU]:
        lines.append(_lines("Stranded GPUs", "GPUs", meters, "stranded"))
    bars = {
        "Waits by queue": _bars(results, lambda run: run.waits_by_queue),
        "Waits by pods in the gang": _bars(results, lambda run: run.waits_by_gang_size),
        "Waits by GPUs in the gang": _bars(results, lambda run: run.waits_by_gpus),
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template("report.html").render(
        source=source, gpus=total[GPU], runs=results, charts=lines, bars=bars, tables=tables(results)
    )


def _lines(title: str, unit: str, meters: Sequence[Meter], field: str, whole: int = 0) -> _Lines:
    """Shares of `whole` if there is one, and counts otherwise."""
    end = max(meter.samples[-1].at for meter in meters) or 1.0
    edges = np.linspace(0, end, _POINTS + 1)
    means = [_means(meter.samples, Sample._fields.index(field), edges) for meter in meters]
    step = whole / _TICKS or _round_step(max(each.max() for each in means) / _TICKS)
    y_axis = [(n / _TICKS, f"{n / _TICKS:.0%}" if whole else f"{n * step:,}") for n in range(_TICKS + 1)]
    pace = next((each for each in _TIME_STEPS if each * 6 >= end), 86400 * _round_step(end / 6 / 86400))
    x_axis = [(at / end, format_duration(at)) for at in range(0, int(end) + 1, pace)]
    places = np.linspace(0, 1, _POINTS).tolist()
    lines = [list(zip(places, (each / step / _TICKS).tolist(), strict=True)) for each in means]
    return _Lines(title, unit, x_axis, y_axis, lines)


def _means(samples: Sequence[Sample], column: int, edges: np.ndarray) -> np.ndarray:
    """The mean between each edge and the next."""
    table = np.array(samples, np.float64)
    at = np.append(table[:, 0], edges[-1] + 1)
    area = np.append(0, np.cumsum(table[:, column] * np.diff(at)))
    means: np.ndarray = np.diff(np.interp(edges, at, area)) / np.diff(edges)
    return means


def _round_step(least: float) -> int:
    least = max(round(least, 6), 1)
    power: int = 10 ** floor(log10(least))
    return power * next(digit for digit in (1, 2, 3, 5, 10) if digit >= ceil(least / power))


def _bars(runs: Sequence[Results], part: Callable[[Results], dict[str, Waits]]) -> dict[str, list[_Bar]]:
    longest = max((waits.worst or 0 for run in runs for waits in part(run).values()), default=0) or 1

    def bar(waits: Waits) -> _Bar:
        words = [f"{format_duration(waits.median)} / {format_duration(waits.worst)}"] if waits.started else []
        words += [f"{waits.never_started:,} never"] if waits.never_started else []
        return _Bar((waits.median or 0) / longest, (waits.worst or 0) / longest, ", ".join(words))

    return {name: [bar(part(run)[name]) for run in runs] for name in part(runs[0])}
