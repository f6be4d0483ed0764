"""Works out which resource keeps a gang from fitting, and says how much of it there is.

Most nodes of a busy cluster are short of several resources. The one to name is the one that the gang would need freed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.resources import PODS, Resources, format_quantity
from muster.state.nodes import LARGEST, Amounts, Mask, copies_in, positive_sum

Surveyed = Sequence[tuple[Survey, int]]
"""For each run of members: its survey before any was placed, and its length."""


class Shortage(NamedTuple):
    resource: str
    nodes: Mask
    """The nodes on which freeing the resource would help."""
    free: int
    text: str


def shortage_now(survey: Survey, short: list[str], runs: Surveyed, asked: Resources, view: SchedulerView) -> Shortage:
    """Explains why members that would fit on empty nodes do not fit now.

    `survey` is that of the first member that found no node. `short` lists the resources that some node lacks for it,
    with the one that the most nodes lack first.
    """
    if len(short) == 1:
        return _too_little(survey, short[0], survey.eligible, asked, view)
    nodes, requests = view.nodes, survey.pod.shape.requests
    large_enough = survey.eligible & (copies_in(requests, nodes.allocatable) > 0)
    needed = sum(count for each, count in runs if each.pod.shape == survey.pod.shape)
    copies = {name: copies_in(Resources({name: n}), nodes.room) * large_enough for name, n in requests.items()}
    scarce = [name for name in short if positive_sum(nodes.room(name), large_enough) < asked[name]]
    scarce += [name for name in short if copies[name].sum() < needed]
    if scarce or np.minimum.reduce(list(copies.values())).sum() >= needed:
        return _too_little(survey, (scarce or short)[0], large_enough, asked, view)
    return _on_different_nodes(requests, short, copies, needed, view)


def _too_little(survey: Survey, resource: str, among: Mask, asked: Resources, view: SchedulerView) -> Shortage:
    free = positive_sum(view.nodes.room(resource), among)
    in_pieces = free >= asked[resource] and np.array_equal(survey.allowed, survey.eligible)
    pieces = _pieces(survey, resource) if in_pieces else ""
    return Shortage(resource, among, free, f"{_asks(resource, asked)} {format_quantity(resource, free)} free{pieces}.")


def _on_different_nodes(
    requests: Resources, short: list[str], copies: dict[str, Amounts], needed: int, view: SchedulerView
) -> Shortage:
    """Explains the case in which enough of each resource is free, but not on the same nodes.

    It blames the resource that is the smallest part of the pod. A pod of 8 GPUs and 1 cpu is told that the nodes with
    free GPUs lack cpu, and not that the nodes with free cpu lack GPUs.
    """
    without = {name: np.minimum.reduce([n for other, n in copies.items() if other != name]) for name in short}
    resource = min(short, key=lambda name: (without[name].sum() < needed, view.size(Resources({name: requests[name]}))))
    fit, one = without[resource], min(requests[resource], LARGEST)
    room = view.nodes.room(resource)
    free = positive_sum(np.where(copies[resource] < fit, room, np.minimum(fit, copies[resource]) * one), fit > 0)
    others = " and ".join(name for name in short if name != resource)
    text = f"Enough of each resource is free, but not on the same nodes: those with free {others} lack {resource}."
    return Shortage(resource, copies[resource] < fit, free, text)


def shortage_when_empty(
    survey: Survey, short: list[str], runs: Surveyed, asked: Resources, view: SchedulerView
) -> Shortage:
    """Names the resource that empty nodes would lack. Others may be short now, but freeing them would not help."""
    resource, text = _lack_when_empty(runs, asked, view) or (short[0], "It would not fit even if the nodes were empty.")
    return Shortage(resource, survey.eligible, positive_sum(view.nodes.room(resource), survey.eligible), text)


def _lack_when_empty(runs: Surveyed, asked: Resources, view: SchedulerView) -> tuple[str, str] | None:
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
        whole = positive_sum(allocatable(name), usable)
        if whole < asked[name] or positive_sum(allocatable(name) // one, survey.eligible) < count:
            pieces = "" if whole < asked[name] else _pieces(survey, name)
            have = f"{_asks(name, asked)} {format_quantity(name, whole)} in all{pieces}"
            return name, f"{have}: it would not fit even if they were empty."
    return None


def _asks(resource: str, asked: Resources) -> str:
    who = "It" if asked[PODS] == 1 else "The gang"
    return f"{who} asks for {format_quantity(resource, asked[resource])} {resource}, and the nodes that it may use have"


def _pieces(survey: Survey, resource: str) -> str:
    return f", in pieces that do not suit pods of {format_quantity(resource, survey.pod.shape.requests[resource])}"
