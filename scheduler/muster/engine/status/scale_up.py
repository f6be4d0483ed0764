"""Limits how many gangs say `Unschedulable` to what their queue's capability has room for.

Autoscalers buy nodes on that word, and nodes beyond the capability would stay idle.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from muster.actions.gang_order import gang_rank
from muster.framework.scheduler_view import SchedulerView
from muster.model.refusals import Blame, Reason, Refusal
from muster.quota.pending import PendingDemand
from muster.state.gangs import Gang
from muster.state.tree import Branch


def limit_scale_up(top: Branch, view: SchedulerView) -> Iterator[tuple[Gang, Refusal | None]]:
    """Each gang below `top` that waits for nodes, with what it is to say instead, if anything."""
    waits = ((gang, gang.refusal) for gang in view.account(top.name).gangs.values() if gang.refusal)
    asking = [(gang, wait.demand) for gang, wait in waits if wait.reason is Reason.UNSCHEDULABLE]
    pending = PendingDemand(view)
    for gang, demand in sorted(asking, key=lambda each: gang_rank(each[0], view)):
        refusal = pending.add(gang.queue, demand)
        yield gang, refusal and replace(refusal, blame=Blame.USERS)
