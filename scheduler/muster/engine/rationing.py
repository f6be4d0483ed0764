"""Autoscalers buy nodes for `Unschedulable`, so only as many gangs say it as their queue's capability has room for."""

from collections.abc import Iterator

from msgspec.structs import replace

from muster.actions.capability import crowded_out
from muster.framework.agenda import gang_rank
from muster.framework.view import View
from muster.model.refusals import Blame, Reason, Refusal
from muster.model.resources import Tally
from muster.state.gangs import Gang
from muster.state.tree import Branch


def outermost_limit(queue: str, view: View) -> Branch | None:
    limited = view.queues.limited(queue) if view.profile.tiers.limits and view.queues.get(queue) else []
    return limited[-1] if limited else None


def ration(top: Branch, view: View) -> Iterator[tuple[Gang, Refusal | None]]:
    """Each gang below `top` that waits for nodes, with what it is to say instead, if anything."""
    asking = [
        gang
        for gang in view.account(top.name).gangs.values()
        if gang.refusal and gang.refusal.reason is Reason.UNSCHEDULABLE
    ]
    ahead: dict[str, Tally] = {}
    for gang in sorted(asking, key=lambda gang: gang_rank(gang, view)):
        limited = view.queues.limited(gang.queue)
        demand = gang.refusal.demand if gang.refusal else Tally()
        refusals = (crowded_out(each, demand, ahead.setdefault(each.name, Tally()), view) for each in limited)
        refusal = next(filter(None, refusals), None)
        for each in () if refusal else limited:
            ahead[each.name].add(demand)
        yield gang, refusal and replace(refusal, blame=Blame.USERS)
