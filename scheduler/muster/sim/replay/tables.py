"""Formats results as tables of text, with the configurations side by side, for the terminal and the report."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from muster.model.errors import printable
from muster.model.resources import CPU, GPU, MEMORY
from muster.sim.replay.results import Results, Statistics, Waits

_NAMES = {GPU: "GPUs", CPU: "cpu", MEMORY: "Memory"}
_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_EVICTED_JOBS_SHOWN = 5


class Table(NamedTuple):
    title: str
    rows: list[list[str]]
    """The first is the header."""
    labels: int
    """How many columns hold words. The rest hold figures."""


def tables(runs: Sequence[Results]) -> list[Table]:
    by_queue = _waits("Waits by queue", "Queue", runs, lambda run: run.waits_by_queue)
    by_size = _waits("Waits by gang size", "Pods", runs, lambda run: run.waits_by_gang_size)
    return [table for table in (_overall(runs), by_queue, by_size, _most_evicted(runs)) if len(table.rows) > 1]


def format_duration(seconds: float | None) -> str:
    """Formats a duration in its two largest units, as kubectl shows an age."""
    if seconds is None:
        return "-"
    left = round(seconds)
    parts: list[str] = []
    for size, unit in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def _overall(runs: Sequence[Results]) -> Table:
    columns = [_column(run) for run in runs]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    return Table("Overall", [["", *(printable(run.configuration) for run in runs)], *rows], 1)


def _column(run: Results) -> dict[str, str]:
    cells = {"Time simulated": format_duration(run.seconds), "Jobs": f"{run.jobs:,}", "  finished": f"{run.finished:,}"}
    cells["  stopped at a time limit"] = f"{run.timed_out:,}"
    cells["  never started"] = f"{run.waits.never_started:,}"
    for resource, statistics in run.utilisation.items():
        if resource == next(iter(run.utilisation)):
            cells |= _statistics_cells(f"{_NAMES[resource]} in use", statistics, ".1%")
        else:
            cells[f"{_NAMES[resource]} in use, mean"] = f"{statistics.mean:.1%}"
    if GPU in run.utilisation:
        cells["Stranded GPUs, mean"] = f"{run.stranded_gpus.mean:,.1f}"
        cells["Stranded GPUs, peak"] = f"{run.stranded_gpus.peak:,.0f}"
    return cells | {
        "Median wait": format_duration(run.waits.median),
        "Worst wait": format_duration(run.waits.worst),
        "Mean slowdown": "-" if run.waits.slowdown is None else f"{run.waits.slowdown:,.1f}",
        "Pods evicted": f"{run.evictions.pods:,}",
        "  from jobs": f"{run.evictions.jobs:,}",
        "  most stops of one job": f"{run.evictions.most_stops:,}",
        "  jobs never restarted": f"{run.evictions.never_restarted:,}",
        "  GPU-hours lost": f"{run.evictions.lost_gpu_hours:,.0f}",
    }


def _statistics_cells(label: str, statistics: Statistics, style: str) -> dict[str, str]:
    parts = {
        f"{label}, mean": statistics.mean,
        "  while jobs arrive": statistics.while_arriving,
        "  peak": statistics.peak,
    }
    return {name: format(value, style) for name, value in parts.items() if value is not None}


def _waits(title: str, what: str, runs: Sequence[Results], part: Callable[[Results], dict[str, Waits]]) -> Table:
    rows = [[what, "Configuration", "Started", "Never", "Median", "95%", "Worst"]]
    for name in part(runs[0]):
        for run in runs:
            waits = part(run)[name]
            labels = printable(name) if run is runs[0] else "", printable(run.configuration)
            times = map(format_duration, (waits.median, waits.p95, waits.worst))
            rows.append([*labels, f"{waits.started:,}", f"{waits.never_started:,}", *times])
    return Table(title, rows, 2)


def _most_evicted(runs: Sequence[Results]) -> Table:
    rows = [["Configuration", "Job", "Queue", "Stops", "Pods evicted", "GPU-hours lost", "Waited"]]
    for run in runs:
        for job in run.evictions.by_job[:_EVICTED_JOBS_SHOWN]:
            figures = (f"{each:,.0f}" for each in (job.stops, job.pods, job.lost_gpu_hours))
            rows.append(
                [*map(printable, (run.configuration, job.name, job.queue)), *figures, format_duration(job.waited)]
            )
    return Table("Jobs evicted most", rows, 3)
