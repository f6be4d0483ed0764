"""What a gang lacks, and how much more its queue could use. Reclaim judges by these."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from muster.framework.scheduler_view import SchedulerView
from muster.model.charges import is_model, unscoped
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.resources import GPU, PODS, Resources, Tally
from muster.placement.attempt import Attempt
from muster.placement.diagnosis import might_fit_empty_nodes
from muster.placement.member_selection import MemberSelector
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST


class Request(NamedTuple):
    """The members for which a gang would reclaim, and what its queue would be charged for them."""

    members: Sequence[Pod]
    asked: Resources
    model: str | None = None
    """The GPU model that they would take. Queues are then compared on that model, and not on all their GPUs."""


def lacking_resources(attempt: Attempt, request: Request, refusal: Refusal) -> tuple[list[str], Resources]:
    """The resources that would refuse the members even if nothing else did, and what is free on their nodes."""
    nodes, (members, asked, model) = attempt.view.nodes, request
    judged = {GPU: model} if model else {}
    runs = [
        (attempt.fitter.survey(run[0], nodes.usable), len(run)) for run in attempt.fitter.runs(members, nodes.usable)
    ]
    free = {name: np.maximum(nodes.free(name), 0) for name in asked}
    anywhere = np.logical_or.reduce([survey.eligible for survey, _ in runs])
    totals = Resources({name: int(amounts @ anywhere) for name, amounts in free.items()})
    lacking = {
        name: None
        for survey, count in runs
        for name, amount in ((judged.get(name, name), each) for name, each in survey.pod.shape.requests.items())
        if totals[name] < asked[name] or (free[name] // min(amount, LARGEST)) @ survey.eligible < count
    }
    suspects = [unscoped(refusal.resource)] if refusal.resource else [name for name in asked if name != PODS]
    return list(lacking or dict.fromkeys(judged.get(name, name) for name in suspects)), totals


def waiting_work(queue: str, enough: Resources, view: SchedulerView) -> Tally:
    """What the queue's gangs wait for, but for those that could never fit. It stops counting at `enough`."""
    work = Tally()
    for gang in view.account(queue).gangs.values():
        if gang.waiting and _has_hope(gang, view):
            for entry in gang.waiting.values():
                work.add(_could_use(entry.charge, enough))
            if not enough.beyond(work):
                break
    return work


def _could_use(charge: Resources, names: Iterable[str]) -> Resources:
    """A pod that names no model could use any."""
    names_model = any(map(is_model, charge))
    return Resources({name: charge[name if names_model else unscoped(name)] for name in names})


def _has_hope(gang: Gang, view: SchedulerView) -> bool:
    """Whether the gang could run if enough room were freed.

    A gang that has not been tried yet is checked here, so that a new leader decides as the last one did.
    """
    if gang.refusal:
        return not gang.refusal.kind.needs_other_nodes

    def judge() -> bool:
        members = MemberSelector(gang, view).next()
        return isinstance(members, Refusal) or might_fit_empty_nodes(members, gang, view)

    return view.memo(("has hope", gang.key, gang.revision), judge)
