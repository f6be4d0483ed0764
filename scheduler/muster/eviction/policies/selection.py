"""Which of the configured policies one search for victims uses."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.policies.consolidate import ConsolidatePolicy
from muster.eviction.policies.preempt import PreemptPolicy
from muster.eviction.policies.reclaim import ReclaimPolicy
from muster.eviction.policies.shortfall import Request
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.resources import GPU, NOTHING
from muster.placement.attempt import Attempt, requests_of
from muster.quota.access import accessible_nodes

POLICIES: dict[str, type[EvictionPolicy]] = {
    "preempt": PreemptPolicy,
    "reclaim": ReclaimPolicy,
    "consolidate": ConsolidatePolicy,
}
"""By the name of the action that turns each on."""


class Search(NamedTuple):
    policies: list[EvictionPolicy]
    model: str | None = None
    """The GPU model that the gang is to take, if the policies have judged it by its queue's share of that model."""


class Selection(NamedTuple):
    searches: list[Search]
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
    alone = [Search(own)] if own else []
    is_alone = len(view.account(attempt.gang.queue).gangs) == len(view.account(view.queues.root.name).gangs)
    if is_alone or not view.has_action("reclaim"):
        return Selection(alone)
    policies = {
        request.model: ReclaimPolicy(
            attempt, request, refusal, preempt.could_free(request.asked) if preempt and own else NOTHING
        )
        for request in _ways_to_ask(attempt, members)
    }
    usable = {model: policy for model, policy in policies.items() if policy.candidates.any()}
    together = [Search([*own, policy], model) for model, policy in usable.items()]
    if not usable or any(policy.needs_preempt for policy in usable.values()):
        return Selection([*alone, *together], "" if usable else next(iter(policies.values())).obstacle)
    return Selection([*together, *(() if None in usable else alone)])


def _ways_to_ask(attempt: Attempt, members: Sequence[Pod]) -> list[Request]:
    """The gang may ask for each model of which its queue has a share, the least used first, and then GPUs as such."""
    view, asked, queue = attempt.view, requests_of(members), attempt.gang.queue
    share, models = view.shares.get(queue, NOTHING), view.ledger.charges.models()
    usable = accessible_nodes(frozenset(pod.shape.rules.access for pod in members), view.nodes) if asked[GPU] else False
    shared = [name for name in share if name in models and (models[name] & usable).any()]
    shared.sort(key=lambda name: view.account(queue).against_share(name) - share[name])
    return [*(Request(members, asked.plus({name: asked[GPU]}), name) for name in shared), Request(members, asked)]
