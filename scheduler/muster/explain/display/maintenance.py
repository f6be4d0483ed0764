"""Renders the report of `muster maintenance`."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from muster.explain.display.terminal import columns, grid, notes, plain
from muster.explain.maintenance import MaintenanceReport, Window


def render(report: MaintenanceReport) -> list[RenderableType]:
    parts = [part for window in report.windows for part in (Text(), *_window(window))]
    return [*(parts[1:] or [plain("No maintenance is planned.")]), *notes(report.notes)]


def _window(window: Window) -> Iterator[RenderableType]:
    yield plain(f"Maintenance from {window.start} to {window.end}{', has begun' * window.has_begun}", "bold")
    yield grid([plain("Nodes"), plain(", ".join(window.nodes))])
    if not window.in_the_way:
        yield plain("No running work is in the way.")
        return
    yield plain("This work is in the way, and muster will not evict it:")
    rows = (
        [each.namespace, each.name, each.queue or "-", str(each.pods), each.ends or "unknown", ", ".join(each.nodes)]
        for each in window.in_the_way
    )
    yield columns(["NAMESPACE", "NAME", "QUEUE", "PODS", "ENDS", "NODES"], rows, right=["PODS"])
