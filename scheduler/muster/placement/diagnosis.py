"""Turns a placement that failed into a refusal: nodes counted by cause, and whether empty nodes would do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Room, Survey
from muster.model.pods import Pod
from muster.model.refusals import Blame, Reason, Refusal, RefusalKind
from muster.model.resources import PODS, Resources, Tally, format_quantity
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Amounts, Mask

Surveyed = Sequence[tuple[Survey, int]]
"""For each run of members: its survey before any was placed, and its length."""

_EVEN_IF_EMPTY = "It would not fit even if the nodes were empty."


class Miss(NamedTuple):
    """The first member that found no node, and why each node refused it."""

    survey: Survey
    fitting: int
    """How many like it would have been placed before it."""
    causes: dict[str, int]
    short: dict[str, int]

    @classmethod
    def of(cls, survey: Survey, copies: Amounts, view: SchedulerView) -> "Miss":
        requests = survey.pod.shape.requests
        causes, short = survey.causes(lambda name: view.nodes.room(name) - copies * min(requests[name], LARGEST))
        return cls(survey, int(copies.sum()), causes, short)


def demand(runs: Surveyed) -> Tally:
    total = Tally()
    for survey, count in runs:
        total.add(survey.pod.shape.requests, count)
    return total


def might_fit(runs: Surveyed, room: Room, when_empty: bool = False) -> bool:
    """Returns False if counting alone shows that no arrangement exists. True does not promise that one does."""
    masks = [survey.eligible if when_empty else survey.reachable for survey, _ in runs]
    if any(survey.most(room, mask) < count for (survey, count), mask in zip(runs, masks, strict=True)):
        return False
    anywhere = np.logical_or.reduce(masks)
    return len(runs) == 1 or all(_sum(room(name), anywhere) >= amount for name, amount in demand(runs).items())


def might_fit_empty_nodes(members: Sequence[Pod], gang: Gang, view: SchedulerView) -> bool:
    examples, counts = {pod.shape: pod for pod in members}, Counter(pod.shape for pod in members)
    runs = [(Survey(pod, gang, view.nodes.usable, view), counts[shape]) for shape, pod in examples.items()]
    return not runs or might_fit(runs, view.nodes.allocatable, when_empty=True)


def diagnose(miss: Miss, placed: int, runs: Surveyed, view: SchedulerView) -> Refusal:
    nodes, asked, kind = view.nodes, demand(runs), RefusalKind.NO_ROOM
    if not might_fit(runs, nodes.allocatable, when_empty=True):
        misfits = [survey for survey, _ in runs if not survey.most(nodes.allocatable, survey.eligible)]
        kind = RefusalKind.NO_NODE if misfits else RefusalKind.TOO_LARGE
        if misfits and all(survey.pod.shape != miss.survey.pod.shape for survey in misfits):
            miss = Miss.of(misfits[0], np.zeros_like(nodes.room(PODS)), view)
    members = sum(count for _, count in runs)
    counted = sorted(f"{count} {cause}" for cause, count in miss.causes.items())
    text = f"0/{np.count_nonzero(miss.survey.within)} nodes are available"
    text += f": {', '.join(counted)}." if counted else "."
    if members > 1:
        text = f"{placed} of the {members} members that must start together fit. For the next, {text}"
    resource = max(miss.short, key=miss.short.__getitem__, default="")
    if resource and kind is RefusalKind.NO_ROOM:
        text += f" {_lack_now(miss.survey, resource, asked, view)}"
    elif resource:
        resource, lack = _lack_when_empty(runs, asked, view) or (resource, _EVEN_IF_EMPTY)
        text += f" {lack}"
    return Refusal(
        rule=kind,
        reason=Reason.UNSCHEDULABLE,
        text=text,
        cured_by=frozenset().union(*(survey.cures(kind is RefusalKind.NO_ROOM) for survey, _ in runs)),
        resource=resource,
        asked=asked[resource],
        free=_sum(nodes.room(resource), miss.survey.eligible) if resource else 0,
        demand=asked,
        causes=tuple(miss.causes.items()),
        placed=placed,
        member=miss.survey.pod,
        blame=Blame.USERS if resource and kind is RefusalKind.NO_ROOM else Blame.NOBODY,
    )


def _lack_now(survey: Survey, resource: str, asked: Resources, view: SchedulerView) -> str:
    free = _sum(view.nodes.room(resource), survey.eligible)
    in_pieces = free >= asked[resource] and np.array_equal(survey.allowed, survey.eligible)
    pieces = _pieces(survey, resource) if in_pieces else ""
    return f"{_asks(resource, asked)} {format_quantity(resource, free)} free{pieces}."


def _lack_when_empty(runs: Surveyed, asked: Resources, view: SchedulerView) -> tuple[str, str] | None:
    """The resource that empty nodes would lack, and how. Others may be short now, but freeing them would not help."""
    allocatable = view.nodes.allocatable
    needs = [
        (survey, count, name, one)
        for survey, count in runs
        if survey.eligible.any()
        for name, one in survey.pod.shape.requests.items()
    ]
    for survey, _, name, one in needs:
        if one > (largest := int(allocatable(name)[survey.eligible].max())):
            each, most = format_quantity(name, one), format_quantity(name, largest)
            return name, f"One pod asks for {each} {name}, and its largest usable node has {most}."
    for survey, count, name, one in needs:
        usable = np.logical_or.reduce([each.eligible for each, _ in runs if each.pod.shape.requests[name]])
        whole = _sum(allocatable(name), usable)
        if whole < asked[name] or _sum(allocatable(name) // one, survey.eligible) < count:
            pieces = "" if whole < asked[name] else _pieces(survey, name)
            have = f"{_asks(name, asked)} {format_quantity(name, whole)} in all{pieces}"
            return name, f"{have}: it would not fit even if they were empty."
    return None


def _asks(resource: str, asked: Resources) -> str:
    who = "It" if asked[PODS] == 1 else "The gang"
    return f"{who} asks for {format_quantity(resource, asked[resource])} {resource}, and the nodes that it may use have"


def _pieces(survey: Survey, resource: str) -> str:
    return f", in pieces that do not suit pods of {format_quantity(resource, survey.pod.shape.requests[resource])}"


def _sum(amounts: Amounts, among: Mask) -> int:
    return int(np.maximum(amounts[among], 0).sum())
