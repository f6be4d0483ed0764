"""Keeps Spark drivers from filling the nodes on which their executors would have to start."""

from muster.framework.scheduler_view import SchedulerView
from muster.model.nodes import Node
from muster.model.refusals import Blame, Change, Reason, Refusal
from muster.model.resources import Tally, format_quantity
from muster.quota.access import access_of, likely_nodes
from muster.quota.debts import rival_debts
from muster.state.gangs import Gang
from muster.state.nodes import positive_sum


def min_resources_refusal(gang: Gang, view: SchedulerView) -> Refusal | None:
    """Refuses a group's first pods if its `minResources` would not fit beside what running groups still need.

    Only the nodes that the group may use count. If no running group needs more there, the driver is placed anyway,
    because only its pending executors can make an autoscaler add nodes.
    """
    if not gang.min_resources or gang.placed or gang.hold:
        return None
    to_come = gang.min_resources.beyond(Tally.of(entry.pod.shape.requests for entry in gang.members()))
    if not to_come:
        return None
    among = likely_nodes(access_of(gang), gang.min_resources, view)
    rivals = list(rival_debts(view.queues.root.name, among, lambda debtor: debtor.placed, view))
    for resource in to_come if rivals else ():
        room = view.nodes.room(resource)
        needed = sum(max(owed[resource] - positive_sum(room, theirs & ~among), 0) for owed, theirs in rivals)
        asked, free = gang.min_resources[resource], max(positive_sum(room, among) - needed, 0)
        if needed and asked > free:
            return Refusal(
                rule="executors",
                reason=Reason.UNSCHEDULABLE,
                text=f"Its pods fit, but its minResources of {format_quantity(resource, asked)} {resource} do not: "
                f"{format_quantity(resource, free)} is free after running groups get room for their next pods.",
                cured_by=frozenset({Node, Change.ROOM, Change.DEBTS}),
                resource=resource,
                asked=asked,
                free=free,
                demand=gang.min_resources,
                blame=Blame.USERS | Blame.OWED,
            )
    return None
