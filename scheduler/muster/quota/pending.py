"""Counts gangs that wait for nodes against their queue's capability, as if they had those nodes already."""

from collections import defaultdict
from collections.abc import Mapping

from muster.framework.scheduler_view import SchedulerView
from muster.model.refusals import Blame, Refusal
from muster.model.resources import Tally, format_quantity
from muster.quota.headroom import capability_refusal, headroom
from muster.state.tree import Branch


def outermost_limit(queue: str, view: SchedulerView) -> Branch | None:
    limited = view.queues.limited(queue) if view.profile.tiers.enforces_capabilities and view.queues.get(queue) else []
    return limited[-1] if limited else None


class PendingDemand:
    """Adds up the demands of waiting gangs in order. Each must fit in the capability beside those before it."""

    def __init__(self, view: SchedulerView) -> None:
        self._view = view
        self._ahead: defaultdict[str, Tally] = defaultdict(Tally)

    def add(self, queue: str, demand: Mapping[str, int]) -> Refusal | None:
        limited = self._view.queues.limited(queue)
        refusal = next(filter(None, (self._refusal(branch, demand) for branch in limited)), None)
        for branch in () if refusal else limited:
            self._ahead[branch.name].add(demand)
        return refusal

    def _refusal(self, branch: Branch, demand: Mapping[str, int]) -> Refusal | None:
        for resource in branch.queue.capability:
            ahead = self._ahead[branch.name][resource]
            asked, free = demand.get(resource, 0), headroom(branch, resource, self._view, ahead)
            if asked > free:
                amount = format_quantity(resource, ahead)
                beside = f" after the {amount} that gangs ahead of it are waiting for" if ahead else ""
                return capability_refusal(branch, resource, asked, free, Blame.NOBODY, beside)
        return None
