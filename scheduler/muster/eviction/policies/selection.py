"""Which of the configured policies one search for victims uses."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.policies.preempt import PreemptPolicy
from muster.eviction.policies.reclaim import ReclaimPolicy
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.resources import NOTHING
from muster.placement.attempt import Attempt, requests_of

POLICIES: dict[str, type[EvictionPolicy]] = {"preempt": PreemptPolicy, "reclaim": ReclaimPolicy}
"""By the name of the action that turns each on."""


class Selection(NamedTuple):
    searches: list[list[EvictionPolicy]]
    """Each is tried only if those before it fail."""
    obstacle: str = ""
    """Why a configured policy is left out."""


def select_policies(attempt: Attempt, members: Sequence[Pod], refusal: Refusal) -> Selection:
    """One search takes the victims of both policies, cheapest first.

    A gang that may reclaim only because it also preempts first tries to do with the pods of its own queue.
    """
    view = attempt.view
    preempt = PreemptPolicy(attempt) if view.has_action("preempt") else None
    own: list[EvictionPolicy] = [preempt] if preempt and preempt.candidates.any() else []
    searches = [own] if own else []
    is_alone = len(view.account(attempt.gang.queue).gangs) == len(view.account(view.queues.root.name).gangs)
    if is_alone or not view.has_action("reclaim"):
        return Selection(searches)
    preemptable = preempt.could_free(requests_of(members)) if preempt and own else NOTHING
    reclaim = ReclaimPolicy(attempt, members, refusal, preemptable)
    if not reclaim.candidates.any():
        return Selection(searches, reclaim.obstacle)
    return Selection([*(searches if reclaim.needs_preempt else ()), [*own, reclaim]])
