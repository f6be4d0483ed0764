"""Renders the explanation of `muster why`."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from muster.engine.status.blame import FOREIGN
from muster.explain.display.terminal import (
    amount,
    counted,
    grid,
    notes,
    plain,
    policy_text,
    rounded_quantity,
    time_between,
)
from muster.explain.explanation import (
    FINISHED,
    HELD,
    NO_PODS,
    OTHER_SCHEDULER,
    PARTLY_PLACED,
    PLACED,
    SHORT,
    Explanation,
    GangSummary,
    Shortage,
    ShortageHolder,
)
from muster.explain.forecast import Prediction
from muster.sim.replay.projection import Basis

_BAR = 24
_BASES = {Basis.STATED: "by the lengths that jobs state", Basis.PREDICTED: "predicted from earlier runs"}
_HEADLINES: dict[str, tuple[str, str]] = {
    Prediction.WAITS: ("is waiting", "yellow"),
    Prediction.PLACED: ("would be placed now", "green"),
    Prediction.ADMITTED: ("would be admitted now", "green"),
    Prediction.EVICTS: ("would start after evictions", "yellow"),
    PLACED: ("is not waiting", "green"),
    SHORT: ("is short of members", "yellow"),
    PARTLY_PLACED: ("is running in part", "yellow"),
    HELD: ("is held", "cyan"),
    FINISHED: ("has ended", "green"),
    NO_PODS: ("is waiting for its controller", "yellow"),
    OTHER_SCHEDULER: ("belongs to another scheduler", "cyan"),
}


def render(explanation: Explanation) -> list[RenderableType]:
    words, colour = _HEADLINES[explanation.state]
    headline = Text.assemble(
        plain(f"{explanation.kind} "),
        plain(f"{explanation.namespace}/{explanation.name} ", "bold"),
        plain(words, f"bold {colour}"),
        plain(f"  {explanation.reason}" if explanation.reason else "", "dim"),
    )
    rows = [[plain(label, "bold"), value] for label, value in _rows(explanation)]
    details = [Text(), grid(*rows, indent=2)] if rows else []
    return [headline, Text(), grid([plain(explanation.message)], indent=2), *details, *notes(explanation.notes)]


def _rows(explanation: Explanation) -> Iterator[tuple[str, RenderableType]]:
    waits = explanation.state not in (PLACED, FINISHED, SHORT, PARTLY_PLACED)
    if explanation.gang:
        yield from ((label, plain(text)) for label, text in _gang_rows(explanation.gang, explanation, waits))
    if explanation.reserved_nodes:
        some = ", ".join(explanation.reserved_nodes[:4]) + (", ..." if explanation.reserved_nodes[4:] else "")
        yield "Reserved", plain(f"room on {counted(len(explanation.reserved_nodes), 'node')}: {some}")
    if explanation.estimated_start:
        yield (
            "Starts",
            plain(
                f"by {explanation.estimated_start}, in {time_between(explanation.time, explanation.estimated_start)}"
            ),
        )
    if start := explanation.expected_start:
        yield (
            "Expected",
            plain(f"at {start.time}, in {time_between(explanation.time, start.time)}, {_BASES[start.basis]}"),
        )
    if explanation.shortage:
        yield "", Text()
        yield "Lacks", Group(plain(explanation.shortage.resource), _bars(explanation.shortage, explanation.namespace))
    if explanation.suggestions:
        yield "", Text()
    for index, remedy in enumerate(explanation.suggestions):
        yield "Or" if index else _goal(explanation), plain(remedy.text, "green")
    yield from _history_rows(explanation)
    # The recorded message may say what the engine cannot know, such as that a bind was refused.
    if waits and explanation.recorded and explanation.recorded[:60] not in explanation.message:
        yield "", Text()
        yield "Recorded", plain(explanation.recorded, "dim")


def _history_rows(explanation: Explanation) -> Iterator[tuple[str, RenderableType]]:
    if explanation.history:
        yield "", Text()
    for index, each in enumerate(explanation.history):
        yield "" if index else "History", plain(f"{each.time}  {each.what} {each.message}".rstrip())


def _gang_rows(gang: GangSummary, explanation: Explanation, waits: bool) -> Iterator[tuple[str, str]]:
    yield "Gang", f"{gang.name}: {gang.bound} bound and {gang.waiting} waiting, of a minimum of {gang.minimum}"
    place = f", number {explanation.line.place} of {explanation.line.length} in line" if explanation.line else ""
    yield "Queue", f"{gang.queue}{place}" + (f", at priority {gang.priority}" if gang.priority else "")
    if recent := explanation.recent_use:
        amounts = ", ".join(f"{each} {name}" for name, each in recent.amounts.items() if "/" in name)
        yield (
            "Recent use",
            f"{recent.times_its_due:g} times the queue's due" + (f": {amounts} on average" if amounts else ""),
        )
    if gang.policy:
        yield "Policy", policy_text(gang.policy)
    if gang.deadline:
        yield "Time limit", f"at {gang.deadline}, in {time_between(explanation.time, gang.deadline)}"
    if waits:
        yield "Waited", time_between(gang.since, explanation.time)


def _goal(explanation: Explanation) -> str:
    gang = explanation.gang
    if explanation.state in (PLACED, FINISHED, SHORT) or (gang and 0 < gang.bound < gang.minimum):
        return "To recover"
    return "To start" if gang and gang.waiting else "To admit"


def _bars(shortage: Shortage, namespace: str) -> RenderableType:
    rows = [("asks for", shortage.asked, "yellow", ""), ("free", shortage.free, "green", "")]
    for index, held in enumerate(shortage.holders):
        rows.append(("" if index else "held", held.amount, "blue", _holder(held, namespace)))
    sizes = [amount(shortage.resource, row[1]) for row in rows]
    figures = [rounded_quantity(shortage.resource, row[1]) for row in rows]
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


def _holder(held: ShortageHolder, namespace: str) -> str:
    if not held.name:
        return FOREIGN
    name = held.name if held.namespace == namespace else f"{held.namespace}/{held.name}"
    if held.nominated_by:
        return f"{name} (nominated by {held.nominated_by})"
    return f"{name} (queue {held.queue}{'; not yet, but it would go first' if held.hypothetical else ''})"
