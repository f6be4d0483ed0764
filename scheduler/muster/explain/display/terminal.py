"""Prints to a terminal. All text passes through `plain`, so that none is taken for markup or an escape sequence."""

import json
import sys
from collections.abc import Container, Iterable

import msgspec
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from muster.codec.fields import parse_time
from muster.codec.quantities import parse_nanos, rounded
from muster.model.errors import printable
from muster.model.resources import CPU, counts_bytes, format_quantity

_UNWRAPPED = 100_000
_WIDEST = 120


class Verbatim(Group):
    """A line that is never broken, so that it can be copied."""


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def show(parts: Iterable[RenderableType], widest: int = _WIDEST) -> None:
    """Prints the parts. In a pipe or a log it breaks no sentence across lines, so that each can be searched for."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, widest) if console.is_terminal else _UNWRAPPED
    with console.capture() as captured:
        for part in parts:
            console.print(part, soft_wrap=isinstance(part, Verbatim))
    _write("".join(f"{line.rstrip(' ')}\n" for line in captured.get().splitlines()))


def show_json(value: object) -> None:
    _write(json.dumps(msgspec.to_builtins(value), indent=2) + "\n")


def _write(text: str) -> None:
    encoding = sys.stdout.encoding
    sys.stdout.write(text.encode(encoding, "replace").decode(encoding))


def grid(*rows: Iterable[RenderableType], indent: int = 0, gap: int = 2) -> RenderableType:
    """Lays the rows out in columns, of which only the last wraps."""
    table = Table.grid(padding=(0, gap, 0, 0))
    cells = [list(row) for row in rows]
    count = max(map(len, cells), default=0)
    for index in range(count):
        table.add_column(overflow="fold", no_wrap=index < count - 1)
    for row in cells:
        table.add_row(*row)
    return Padding(table, (0, 0, 0, indent), expand=False)


def columns(headers: Iterable[str], rows: Iterable[Iterable[str]], right: Container[str] = ()) -> RenderableType:
    """Lays out a table as kubectl does. The columns whose headers are in `right` are aligned to the right."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def notes(texts: list[str]) -> list[RenderableType]:
    return [Text(), grid(*([plain("Note", "yellow"), plain(text, "dim")] for text in texts))] if texts else []


def amount(resource: str, quantity: str) -> int:
    return rounded(resource, parse_nanos(quantity))


def rounded_quantity(resource: str, quantity: str) -> str:
    """Rounds a quantity for display, because an exact amount of memory can have 13 digits."""
    exact = amount(resource, quantity)
    if counts_bytes(resource) and exact >= 1024:
        power = min((exact.bit_length() - 1) // 10, 6)
        return f"{exact / 1024**power:.1f}".removesuffix(".0") + "KMGTPE"[power - 1] + "i"
    return format_quantity(resource, round(exact, -2) if resource == CPU and exact > 10_000 else exact)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def time_between(start: str, end: str) -> str:
    seconds = max(int((parse_time(end) or 0) - (parse_time(start) or 0)), 0)
    for size, unit, part, smaller in (86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"):
        if seconds >= size:
            rest = seconds % size // part
            return f"{seconds // size}{unit}" + (f"{rest}{smaller}" if rest else "")
    return f"{seconds}s"


def policy_text(policy: dict[str, str]) -> str:
    return ", ".join(f"{key.removeprefix('muster/')} {value}" for key, value in policy.items())
