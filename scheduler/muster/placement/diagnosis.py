"""Turns a placement that failed into a refusal: nodes counted by cause, and whether empty nodes would do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Room, Survey
from muster.model.pods import Pod
from muster.model.refusals import Blame, Reason, Refusal, RefusalKind
from muster.model.resources import PODS, Tally
from muster.placement.shortage import Shortage, Surveyed, shortage_now, shortage_when_empty
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Amounts, positive_sum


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
    return len(runs) == 1 or all(positive_sum(room(name), anywhere) >= n for name, n in demand(runs).items())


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
    short = sorted(miss.short, key=miss.short.__getitem__, reverse=True)
    if not short:
        shortage = Shortage("", miss.survey.eligible, 0, "")
    elif kind is RefusalKind.NO_ROOM:
        shortage = shortage_now(miss.survey, short, runs, asked, view)
    else:
        shortage = shortage_when_empty(miss.survey, short, runs, asked, view)
    resource = shortage.resource
    return Refusal(
        rule=kind,
        reason=Reason.UNSCHEDULABLE,
        text=f"{text} {shortage.text}".rstrip(),
        cured_by=frozenset().union(*(survey.cures(kind is RefusalKind.NO_ROOM) for survey, _ in runs)),
        resource=resource,
        asked=asked[resource],
        free=shortage.free,
        demand=asked,
        causes=tuple(miss.causes.items()),
        placed=placed,
        member=miss.survey.pod,
        lacking_on=nodes.pack(shortage.nodes),
        blame=Blame.USERS if resource and kind is RefusalKind.NO_ROOM else Blame.NOBODY,
    )
