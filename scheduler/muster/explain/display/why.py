"""An answer of `muster why`."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from muster.codec.fields import parse_time
from muster.engine.status.blame import FOREIGN
from muster.explain import answers
from muster.explain.answers import Answer, Held, Shortage
from muster.explain.display.terminal import amount, counted, grid, notes, plain, roughly
from muster.explain.forecast import Outcome

_BAR = 24
_HEADLINES: dict[str, tuple[str, str]] = {
    Outcome.WAITS: ("is waiting", "yellow"),
    Outcome.PLACED: ("would be placed now", "green"),
    Outcome.ADMITTED: ("would be admitted now", "green"),
    Outcome.EVICTS: ("would start after evictions", "yellow"),
    answers.PLACED: ("is not waiting", "green"),
    answers.FINISHED: ("has ended", "green"),
    answers.NO_PODS: ("is waiting for its controller", "yellow"),
    answers.NOT_OURS: ("is another scheduler's", "cyan"),
}


def render(answer: Answer) -> list[RenderableType]:
    words, colour = _HEADLINES[answer.state]
    headline = Text.assemble(
        plain(f"{answer.kind} "),
        plain(f"{answer.namespace}/{answer.name} ", "bold"),
        plain(words, f"bold {colour}"),
        plain(f"  {answer.reason}" if answer.reason else "", "dim"),
    )
    rows = [[plain(label, "bold"), value] for label, value in _rows(answer)]
    details = [Text(), grid(*rows, indent=2)] if rows else []
    return [headline, Text(), grid([plain(answer.message)], indent=2), *details, *notes(answer.notes)]


def _rows(answer: Answer) -> Iterator[tuple[str, RenderableType]]:
    waits = answer.state not in (answers.PLACED, answers.FINISHED)
    if gang := answer.gang:
        members = f"{gang.bound} bound and {gang.waiting} waiting, of a minimum of {gang.minimum}"
        yield "Gang", plain(f"{gang.name}: {members}")
        place = f", number {answer.line.place} of {answer.line.length} in line" if answer.line else ""
        yield (
            "Queue",
            plain(f"{gang.queue}{place}" + (f", at priority {gang.priority}" if gang.priority else "")),
        )
        if waits:
            yield "Waited", plain(_span(gang.since, answer.time))
    if answer.reserved_nodes:
        some = ", ".join(answer.reserved_nodes[:4]) + (", ..." if answer.reserved_nodes[4:] else "")
        yield "Reserved", plain(f"room on {counted(len(answer.reserved_nodes), 'node')}: {some}")
    if answer.estimated_start:
        yield "Starts", plain(f"by {answer.estimated_start}, in {_span(answer.time, answer.estimated_start)}")
    if answer.shortage:
        yield "", Text()
        yield "Lacks", Group(plain(answer.shortage.resource), _bars(answer.shortage, answer.namespace))
    if answer.suggestions:
        yield "", Text()
    goal = "To start" if answer.gang and answer.gang.waiting else "To admit"
    for index, remedy in enumerate(answer.suggestions):
        yield "Or" if index else goal, plain(remedy.text, "green")
    # Volcano's words, a refused bind, or a Job's controller: what running the engine cannot show.
    if waits and answer.recorded and answer.recorded[:60] not in answer.message:
        yield "", Text()
        yield "Recorded", plain(answer.recorded, "dim")


def _bars(shortage: Shortage, namespace: str) -> RenderableType:
    rows = [("asks for", shortage.asked, "yellow", ""), ("free", shortage.free, "green", "")]
    for index, held in enumerate(shortage.holders):
        rows.append(("" if index else "held", held.amount, "blue", _holder(held, namespace)))
    sizes = [amount(shortage.resource, row[1]) for row in rows]
    figures = [roughly(shortage.resource, row[1]) for row in rows]
    return grid(
        *(
            [
                plain(label, "dim"),
                plain(figure.rjust(max(map(len, figures)))),
                plain("▇" * -(-_BAR * size // max(sizes)), colour),
                plain(who),
            ]
            for (label, _, colour, who), size, figure in zip(rows, sizes, figures, strict=True)
        )
    )


def _holder(held: Held, namespace: str) -> str:
    if not held.name:
        return FOREIGN
    name = held.name if held.namespace == namespace else f"{held.namespace}/{held.name}"
    return f"{name} (queue {held.queue}{'; not yet, but it would go first' if held.supposed else ''})"


def _span(start: str, end: str) -> str:
    seconds = max(int((parse_time(end) or 0) - (parse_time(start) or 0)), 0)
    for size, unit, part, smaller in (86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"):
        if seconds >= size:
            rest = seconds % size // part
            return f"{seconds // size}{unit}" + (f"{rest}{smaller}" if rest else "")
    return f"{seconds}s"
