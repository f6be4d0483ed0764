"""Whose claim on reserved room is the stronger."""

from collections.abc import Sequence

from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.resources import PODS
from muster.placement.attempt import Attempt, requests_of
from muster.state.entries import GangKey, State
from muster.state.gangs import Gang


def reservation_order(gang: Gang) -> tuple[int, float, GangKey]:
    """The one order of reservations across the cluster."""
    return -gang.priority, gang.created, gang.key


def reservations(view: SchedulerView) -> list[Gang]:
    holders = view.holds
    return sorted((gang for gang in holders if gang.hold and gang.hold.state is State.RESERVED), key=reservation_order)


def lift_reservations(attempt: Attempt) -> None:
    """Takes every reservation off the ledger for this attempt, since a gang that evicts goes before all of them."""
    for holder in reservations(attempt.view):
        attempt.lift(holder.held_entries())


def outranks(gang: Gang, members: Sequence[Pod], holder: Gang, view: SchedulerView) -> bool:
    if not holder.hold or holder.hold.state is State.HELD:
        return False
    if gang.incomplete or gang.priority > holder.priority:
        return True
    if gang.hold and (gang.hold.state is State.HELD or reservation_order(gang) < reservation_order(holder)):
        return True
    if gang.queue == holder.queue:
        return False
    return _within_guarantee(gang, members, view) or view.fullness(holder.queue) > 1 > view.fullness(gang.queue)


def ends_in_time(gang: Gang, members: Sequence[Pod], holder: Gang, view: SchedulerView) -> bool:
    """Whether these members are sure to be gone before the holder could start anyway."""
    start = holder.hold.start if holder.hold else None
    limits = [gang.run_limit(pod) for pod in members]
    return start is not None and all(limit is not None and view.now + limit <= start for limit in limits)


def _within_guarantee(gang: Gang, members: Sequence[Pod], view: SchedulerView) -> bool:
    asked = requests_of(members)
    for branch in view.queues[gang.queue].lineage():
        account = view.account(branch.name)
        named = [name for name in asked if name in branch.guarantee and name != PODS]
        if named and all(account.against_share(name) + asked[name] <= branch.guarantee[name] for name in named):
            return True
    return False
