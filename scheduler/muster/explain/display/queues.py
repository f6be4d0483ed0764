"""Renders the tree of `muster queues`."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from muster.explain.display.terminal import amount, grid, notes, plain, policy_text, rounded_quantity
from muster.explain.queue_report import QueueAmounts, QueueReport, QueueRow
from muster.model.queues import OPEN
from muster.model.resources import CPU

_GUARANTEED, _SHARE, _USED, _ABOVE, _WAITING, _LIMIT = (
    ("═", "cyan"),
    ("─", "cyan"),
    ("▇", "green"),
    ("▓", "magenta"),
    ("░", "yellow"),
    ("┤", "red"),
)
_LEGEND = {
    "used": _USED,
    "above its share": _ABOVE,
    "waiting": _WAITING,
    "unused guarantee": _GUARANTEED,
    "unused share": _SHARE,
    "capability": _LIMIT,
}
_FIGURES = ("USED", "WAITING", "GUARANTEE", "SHARE", "CAPABILITY")
_RECENT = "RECENT USE"
_NARROWEST_BAR, _WIDEST_BAR = 8, 30


def render(report: QueueReport, width: int) -> list[RenderableType]:
    has_recent = any(each.recent is not None for row in report.queues for each in row.resources.values())
    rows = [cells for row, prefix in _tree_prefixes(report.queues) for cells in _cells(row, prefix, has_recent)]
    headers = ["QUEUE", "RESOURCE", *_FIGURES, *[_RECENT] * has_recent]
    taken = sum(max(len(header), *(len(row[i]) for row, _ in rows)) + 2 for i, header in enumerate(headers))
    bar = min(max(width - taken, _NARROWEST_BAR), _WIDEST_BAR)
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in (*headers, ""):
        table.add_column(header, justify="right" if header in (*_FIGURES, _RECENT) else "left", overflow="fold")
    for cells, of in rows:
        table.add_row(*cells, _bar(*of, report.cluster[of[0]], bar) if of else Text())
    legend = Text("  ").join(Text.assemble(mark, (f" {words}", "dim")) for words, mark in _LEGEND.items())
    problems = [[plain(row.name, "bold red"), plain(text)] for row in report.queues for text in row.problems]
    remarks = [*_policies(report.queues), *problems]
    return [table, Text(), legend, *([Text(), grid(*remarks)] if remarks else []), *notes(report.notes)]


def _policies(rows: list[QueueRow]) -> Iterator[list[Text]]:
    """Yields a line for each queue whose policy differs from its parent's."""
    policies = {row.name: row.policy for row in rows}
    for row in rows:
        if row.policy != policies.get(row.parent or "", {}):
            yield [plain(row.name, "bold"), plain(policy_text(row.policy))]


def _tree_prefixes(rows: list[QueueRow]) -> Iterator[tuple[QueueRow, tuple[str, str]]]:
    """Yields each queue with the tree's lines for its first row and for the rows below that."""
    last_child = {row.parent: row.name for row in rows}
    indents: dict[str | None, str] = {}
    for row in rows:
        is_last, above = last_child[row.parent] == row.name, indents.get(row.parent, "")
        indents[row.name] = above + ("  " if is_last else "│ ") if row.parent else ""
        first = above + ("└ " if is_last else "├ ") if row.parent else ""
        yield row, (first, indents[row.name] + ("│ " if row.name in last_child else ""))


def _cells(
    row: QueueRow, prefix: tuple[str, str], has_recent: bool
) -> Iterator[tuple[list[Text], tuple[str, QueueAmounts] | None]]:
    name = plain(row.name, "bold red" if row.problems else "bold")
    labels = [plain(prefix[0], "dim") + name + plain("" if row.state == OPEN else f" {row.state}", "red")]
    counts = (row.running_gangs, "running"), (row.waiting_gangs, "waiting")
    labels += [plain(f"{prefix[1]}{count:,} {words}", "dim") for count, words in counts if count]
    idle = QueueAmounts("0", "0", None, "0", "0", "0" if has_recent else None)
    shown = [each for each in row.resources.items() if each[1] != idle] or [(CPU, idle)]
    for index in range(max(len(labels), len(shown))):
        label = labels[index] if index < len(labels) else plain(prefix[1], "dim")
        if index >= len(shown):
            yield [label, *(Text() for _ in range(len(_FIGURES) + 1 + has_recent))], None
            continue
        resource, of = shown[index]
        stated = [None if each == "0" else each for each in (of.used, of.waiting, of.guarantee, of.share)]
        figures = (
            plain(rounded_quantity(resource, each)) if each else plain("-", "dim") for each in (*stated, of.capability)
        )
        recent = [plain(of.recent if "." in of.recent else rounded_quantity(resource, of.recent))] if of.recent else []
        yield [label, plain(resource), *figures, *recent], shown[index]


def _bar(resource: str, of: QueueAmounts, whole: str, width: int) -> Text:
    """Draws a bar whose full width is the cluster. Amounts are rounded up, so that small ones still show."""
    total = amount(resource, whole)

    def cells(*quantities: str) -> int:
        part = sum(amount(resource, each) for each in quantities)
        return min(-(-width * part // total), width) if total else 0

    used = cells(of.used)
    marks = [("·", "dim")] * width
    for end, mark in (
        (cells(of.share), _SHARE),
        (cells(of.guarantee), _GUARANTEED),
        (min(max(cells(of.used, of.waiting), used + (of.waiting != "0")), width), _WAITING),
        (used, _ABOVE),
        (used if of.share == "0" else min(used, cells(of.share)), _USED),
    ):
        marks[:end] = [mark] * end
    if of.capability is not None and (limit := cells(of.capability)) < width:
        marks[limit] = _LIMIT
    return Text.assemble(*marks, no_wrap=True)
