"""Turns a placement that failed into a refusal: nodes counted by cause, and whether empty nodes would do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muster.framework.survey import Room, Survey
from muster.framework.view import View
from muster.model.refusals import NO_NODE, NO_ROOM, TOO_LARGE, Blame, Reason, Refusal
from muster.model.resources import PODS, Resources, Tally, spell
from muster.state.nodes import LARGEST, Amounts, Mask

Surveyed = Sequence[tuple[Survey, int]]
"""For each run of members: its survey before any was placed, and its length."""


class Miss(NamedTuple):
    """The member that found no node."""

    survey: Survey
    fitting: int
    """How many like it would have been placed before it."""
    causes: dict[str, int]
    short: dict[str, int]

    @classmethod
    def of(cls, survey: Survey, copies: Amounts, view: View) -> "Miss":
        requests = survey.pod.shape.requests
        causes, short = survey.causes(lambda name: view.nodes.room(name) - copies * min(requests[name], LARGEST))
        return cls(survey, int(copies.sum()), causes, short)


def demand(runs: Surveyed) -> Tally:
    total = Tally()
    for survey, count in runs:
        total.add(survey.pod.shape.requests, count)
    return total


def might_fit(runs: Surveyed, room: Room, when_empty: bool = False) -> bool:
    """False if counting alone shows that no arrangement exists."""
    masks = [survey.eligible if when_empty else survey.reachable for survey, _ in runs]
    if any(survey.most(room, mask) < count for (survey, count), mask in zip(runs, masks, strict=True)):
        return False
    anywhere = np.logical_or.reduce(masks)
    return len(runs) == 1 or all(_sum(room(name), anywhere) >= amount for name, amount in demand(runs).items())


def diagnose(miss: Miss, placed: int, runs: Surveyed, view: View) -> Refusal:
    nodes, asked = view.nodes, demand(runs)
    if might_fit(runs, nodes.allocatable, when_empty=True):
        rule = NO_ROOM
    else:
        rule = TOO_LARGE if all(survey.most(nodes.allocatable, survey.eligible) for survey, _ in runs) else NO_NODE
    members = sum(count for _, count in runs)
    counted = sorted(f"{count} {cause}" for cause, count in miss.causes.items())
    text = f"0/{np.count_nonzero(miss.survey.within)} nodes are available"
    text += f": {', '.join(counted)}." if counted else "."
    if members > 1:
        text = f"{placed} of the {members} members that must start together fit. For the next, {text}"
    resource, free = max(miss.short, key=miss.short.__getitem__, default=""), 0
    if resource:
        free = _sum(nodes.room(resource), miss.survey.eligible)
        text += f" {_amounts(miss.survey, resource, asked, free, rule, view)}"
    return Refusal(
        rule=rule,
        reason=Reason.UNSCHEDULABLE,
        text=text,
        cured_by=frozenset().union(*(survey.cures(rule == NO_ROOM) for survey, _ in runs)),
        resource=resource,
        asked=asked[resource],
        free=free,
        demand=asked,
        causes=tuple(miss.causes.items()),
        placed=placed,
        member=miss.survey.pod,
        blame=Blame.USERS if resource and rule == NO_ROOM else Blame.NOBODY,
    )


def _amounts(survey: Survey, resource: str, asked: Resources, free: int, rule: str, view: View) -> str:
    allocatable, one = view.nodes.allocatable(resource), survey.pod.shape.requests[resource]
    largest = int(allocatable[survey.eligible].max(initial=0))
    each, total = spell(resource, one), spell(resource, asked[resource])
    if one > largest:
        return f"One pod asks for {each} {resource}, and its largest usable node has {spell(resource, largest)}."
    who = "It" if asked[PODS] == 1 else "The gang"
    text = f"{who} asks for {total} {resource}, and the nodes that it may use have"
    if rule != NO_ROOM:
        whole = spell(resource, _sum(allocatable, survey.eligible))
        return f"{text} {whole} in all: it would not fit even if they were empty."
    lacks_only_room = np.array_equal(survey.allowed, survey.eligible)
    pieces = "" if free < asked[resource] or not lacks_only_room else f", in pieces that do not suit pods of {each}"
    return f"{text} {spell(resource, free)} free{pieces}."


def _sum(amounts: Amounts, among: Mask) -> int:
    return int(np.maximum(amounts[among], 0).sum())
