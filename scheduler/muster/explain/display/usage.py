"""Renders the report of `muster usage`, as a table or as CSV."""

import csv
import io
import re

from rich.console import RenderableType
from rich.text import Text

from muster.explain.display.terminal import columns, notes, plain
from muster.explain.usage_report import UsageReport, UsageRow
from muster.model.errors import printable
from muster.model.resources import CPU, counts_bytes

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT = re.compile(rf"[^a-z(]|(true|false|{_MONTH}[-./ ]?[0-9][-./0-9]*)$", re.IGNORECASE)


def render(report: UsageReport) -> list[RenderableType]:
    rows = [[*_names(row, report), f"{row.hours:,.2f}", _unit(row.resource)] for row in report.rows]
    table = columns([*map(str.upper, report.by), "RESOURCE", "HOURS", ""], rows, right=["HOURS"])
    period = f"from {report.since} to {report.until}"
    parts = [plain(f"Use {period}", "bold"), Text(), table] if rows else [plain(f"No use is recorded {period}.")]
    return [*parts, *notes(report.notes)]


def as_csv(report: UsageReport) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*report.by, "resource", "hours"])
    for row in report.rows:
        dates = [getattr(row, each) for each in ("day", "month")]
        names = (name if name in dates else _as_text(name) for name in _names(row, report))
        writer.writerow([*names, f"{row.hours:.4f}"])
    return text.getvalue()


def _names(row: UsageRow, report: UsageReport) -> list[str]:
    return [*(getattr(row, each) for each in report.by), row.resource]


def _unit(resource: str) -> str:
    return "of a core" if resource == CPU else "of a GiB" if counts_bytes(resource) else ""


def _as_text(name: str) -> str:
    """Puts an apostrophe before a name that a spreadsheet would read as a formula, a number, a date or a boolean."""
    name = printable(name)
    return f"'{name}" if _NOT_TEXT.match(name) else name
