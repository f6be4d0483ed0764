"""Renders the table of `muster jobs`."""

from rich.console import RenderableType

from muster.explain.display.terminal import columns, notes, plain, rounded_quantity, time_between
from muster.explain.job_list import JobList, JobRow, JobState
from muster.model.resources import CPU
from muster.sim.replay.projection import Basis


def render(listing: JobList, with_namespace: bool) -> list[RenderableType]:
    headers = ["NAMESPACE", "NAME", "STATE", "QUEUE", "PODS", "SIZE", "WAITED", "START", "REASON"]
    first = 0 if with_namespace else 1
    rows = [_cells(row, listing.time)[first:] for row in listing.jobs]
    table = columns(headers[first:], rows, right=["PODS"]) if rows else plain("No work runs, waits or is held.")
    return [table, *notes(listing.notes)]


def _cells(row: JobRow, now: str) -> list[str]:
    waited = time_between(row.since, row.started or now)
    return [
        row.namespace,
        row.name,
        row.state,
        row.queue,
        str(row.pods),
        _size(row),
        waited,
        _start(row, now),
        row.reason or "",
    ]


def _size(row: JobRow) -> str:
    """Shows the devices that it asks for, or else its cpu."""
    names = [name for name in row.requests if "/" in name] or [name for name in row.requests if name == CPU]
    return ", ".join(f"{rounded_quantity(name, row.requests[name])} {name}" for name in names) or "-"


def _start(row: JobRow, now: str) -> str:
    if row.state is JobState.RUNNING:
        return f"{time_between(row.started, now)} ago" if row.started else "now"
    if (start := row.expected_start) is None:
        return "unknown" if row.state is JobState.WAITING else "-"
    when = f"in {time_between(now, start.time)}" if start.time > now else "now"
    return f"{when} (predicted)" if start.basis is Basis.PREDICTED else when
