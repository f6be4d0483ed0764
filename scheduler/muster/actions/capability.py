"""Work that awaits nodes has spoken for its part of a queue's capability."""

from collections.abc import Mapping

from muster.framework.view import View
from muster.model.refusals import CAPABILITY, Reason, Refusal
from muster.model.resources import Tally, spell
from muster.state.tree import Branch


def crowded_out(branch: Branch, demand: Mapping[str, int], ahead: Tally, view: View) -> Refusal | None:
    """Refuses a demand that does not fit beside what the gangs `ahead` of it will take."""
    account = view.account(branch.name)
    for resource, limit in branch.queue.capability.items():
        asked, free = demand.get(resource, 0), max(limit - account.charged(resource) - ahead[resource], 0)
        if ahead[resource] and asked > free:
            return Refusal(
                rule=CAPABILITY,
                reason=Reason.QUEUE,
                text=f"Queue {branch.name} has a capability of {spell(resource, limit)} {resource}. This asks for "
                f"{spell(resource, asked)}, and {spell(resource, free)} is left beside the "
                f"{spell(resource, ahead[resource])} for which gangs ahead of it are awaiting nodes.",
                resource=resource,
                asked=asked,
                free=free,
                queue=branch.name,
            )
    return None
