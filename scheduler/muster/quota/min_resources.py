"""Keeps Spark drivers from filling a cluster in which none of them could then start an executor."""

from muster.framework.scheduler_view import SchedulerView
from muster.model.nodes import Node
from muster.model.refusals import Blame, Change, Reason, Refusal
from muster.model.resources import Tally, format_quantity
from muster.state.gangs import Gang


def min_resources_refusal(gang: Gang, view: SchedulerView) -> Refusal | None:
    """Refuses a group's first pods if its `minResources` would not fit beside what running groups still need.

    If no running group needs more, the driver is placed anyway, because only its pending executors can make an
    autoscaler add nodes.
    """
    owed = view.ledger.owed_to_placed
    if not owed or not gang.min_resources or gang.placed or gang.hold:
        return None
    for resource in gang.min_resources.beyond(Tally.of(entry.pod.shape.requests for entry in gang.members())):
        asked, free = gang.min_resources[resource], max(view.nodes.total_room(resource) - owed[resource], 0)
        if asked > free:
            return Refusal(
                rule="executors",
                reason=Reason.UNSCHEDULABLE,
                text=f"Its pods fit, but its minResources of {format_quantity(resource, asked)} {resource} do not: "
                f"{format_quantity(resource, free)} is free beside what running groups need for their next pods.",
                cured_by=frozenset({Node, Change.ROOM, Change.DEBTS}),
                resource=resource,
                asked=asked,
                free=free,
                demand=gang.min_resources,
                blame=Blame.USERS | Blame.OWED,
            )
    return None
