"""Renders the report of `muster check`."""

import itertools
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from muster.explain.check.report import CheckReport, Step
from muster.explain.display.terminal import Verbatim, counted, grid, notes, plain

_LEVELS = {"fault": "bold red", "warning": "yellow"}
_AGAINST = {"cluster": "against the cluster", "snapshot": "against the snapshot", "offline": "offline"}


def render(report: CheckReport) -> Iterator[RenderableType]:
    for (file, target), findings in itertools.groupby(report.findings, lambda each: (each.file, each.object)):
        yield plain(str(target), "bold") + plain(f"  {file}" if file else "", "dim")
        rows = ([plain(each.level.ljust(7), _LEVELS[each.level]), plain(each.message)] for each in findings)
        yield grid(*rows, indent=2)
        yield Text()
    errors = sum(each.level == "fault" for each in report.findings)
    found = f"{counted(errors, 'fault')}, {counted(len(report.findings) - errors, 'warning')}"
    yield Text.assemble(
        plain(f"Checked {counted(report.checked, 'object')} {_AGAINST[report.against]}: "),
        plain(f"{found if report.findings else 'no faults'}.", "bold green" if report.ok else "bold red"),
    )
    yield from notes(report.notes)
    yield from _steps("How to move to muster", report.steps)
    yield from _steps("How to go back to Volcano", report.way_back)


def _steps(title: str, steps: list[Step]) -> Iterator[RenderableType]:
    if steps:
        yield Text()
        yield plain(title, "bold underline")
    for number, step in enumerate(steps, 1):
        yield Text()
        yield plain(f"{number}. {step.title}", "bold")
        yield grid([plain(step.text)], indent=3)
        yield from (Verbatim(plain(f"     {command}", "cyan")) for command in step.commands)
