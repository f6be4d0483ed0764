"""Work that awaits nodes has spoken for its part of a queue's capability."""

from collections import defaultdict
from collections.abc import Mapping

from muster.framework.view import View
from muster.model.refusals import Reason, Refusal, RefusalKind
from muster.model.resources import Tally, format_quantity
from muster.state.tree import Branch


def outermost_limit(queue: str, view: View) -> Branch | None:
    limited = view.queues.limited(queue) if view.profile.tiers.limits and view.queues.get(queue) else []
    return limited[-1] if limited else None


class PendingDemand:
    """Demands in order. Each must fit beside those before it, and beside what has been bound since it was refused."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._ahead: defaultdict[str, Tally] = defaultdict(Tally)

    def book(self, queue: str, demand: Mapping[str, int]) -> Refusal | None:
        limited = self._view.queues.limited(queue)
        refusal = next(filter(None, (self._refusal(branch, demand) for branch in limited)), None)
        for branch in () if refusal else limited:
            self._ahead[branch.name].add(demand)
        return refusal

    def _refusal(self, branch: Branch, demand: Mapping[str, int]) -> Refusal | None:
        account = self._view.account(branch.name)
        for resource, limit in branch.queue.capability.items():
            ahead = self._ahead[branch.name][resource]
            asked, free = demand.get(resource, 0), max(limit - account.against_capability(resource) - ahead, 0)
            if asked > free:
                beside = (
                    f" beside the {format_quantity(resource, ahead)} for which gangs ahead of it are awaiting nodes"
                )
                return Refusal(
                    rule=RefusalKind.CAPABILITY,
                    reason=Reason.QUEUE,
                    text=f"Queue {branch.name} has a capability of {format_quantity(resource, limit)} {resource}. "
                    "This asks for "
                    f"{format_quantity(resource, asked)}, "
                    f"and {format_quantity(resource, free)} is left{beside if ahead else ''}.",
                    resource=resource,
                    asked=asked,
                    free=free,
                    queue=branch.name,
                )
        return None
