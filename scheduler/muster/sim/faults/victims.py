"""Checks the victims that are chosen for one gang: each may be evicted for it, is needed, and is not too dear."""

from collections.abc import Iterator, Mapping, Sequence

from muster.codec.annotations import BORROWS
from muster.sim.faults.fit import Room, fits, room_of
from muster.sim.faults.history import History
from muster.sim.faults.objects import PRIORITIES, InvariantError, Job, Node, Pod, Queue
from muster.sim.faults.replica_view import ReplicaView
from muster.sim.faults.shares import Shares
from muster.sim.faults.store import Store, requested_by

Victims = Mapping[Job, Sequence[Pod]]

_MUCH_OLDER = 120.0
"""A gang that has run twice as long as another, and this many seconds more, surely loses more work."""


def check_rightful(view: ReplicaView, history: History, job: Job, victims: Victims, up_to_date: bool) -> None:
    for victim, pods in victims.items():
        if why := _objection(view, history, job, victim, pods, up_to_date):
            raise InvariantError("only rightful victims", f"{victim.name} is evicted for {job.name}, but {why}")


def check_cheapest(view: ReplicaView, history: History, job: Job, victims: Victims) -> None:
    """Looks for a plainly better plan. It counts on no free room, since that may be held for another gang."""
    store = view.assumed
    limited = any(queue.guarantee for queue in store.all(Queue)) or any(q.capability for q in store.lineage(job.queue))
    if limited or not store.is_ordinary(job) or any(_has_overrun(history, pods) for pods in victims.values()):
        return
    members, contested = store.members(job)[: job.minimum], _contested_nodes(view, job)

    def would_serve(pods: Sequence[Pod]) -> bool:
        room: Room = room_of(pod for pod in pods if pod.node not in contested)
        return fits(store, members, room)

    history.counts["choices of victims checked"] += 1
    reclaims = any(victim.queue != job.queue for victim in victims)
    for victim, pods in victims.items():
        if reclaims and victim.queue == job.queue:
            continue  # It may have to go so that the queue stays within its share, whatever room it frees.
        if would_serve([pod for other, theirs in victims.items() if other is not victim for pod in theirs]):
            raise InvariantError("no needless victim", f"{job.name} fits without the eviction of {victim.name}")
        for other in _cheaper(view, history, job, victim, pods, by_work=len(victims) == 1 == job.minimum):
            if other not in victims and would_serve([pod for pod in store.members(other) if pod.is_live]):
                raise InvariantError("no dearer victim", f"{job.name} evicts {victim.name}, and {other.name} would do")


def _objection(
    view: ReplicaView, history: History, job: Job, victim: Job, pods: Sequence[Pod], up_to_date: bool
) -> str:
    store, evictions = view.assumed, history.configuration.evictions
    if not victim.preemptable:
        return "it is not preemptable"
    if _has_overrun(history, [*pods, *view.before.members(victim)]):
        return ""
    if victim.queue == job.queue:
        lead = PRIORITIES[job.priority] - PRIORITIES[victim.priority]
        staying = [pod for pod in store.members(victim) if pod.counts and pod not in pods]
        allowed = lead > 0 or (lead == 0 and (victim.is_met_by(staying) or not up_to_date))
        return "" if allowed else "its priority is not lower"
    if not up_to_date:
        return ""
    if "reclaim" not in evictions:
        return "reclaim is off"
    own = list(store.lineage(job.queue))
    if protected := [each.name for each in store.lineage(victim.queue) if each not in own and not each.reclaimable]:
        return f"queue {protected[0]} is not reclaimable"
    shares = Shares(store, history.configuration, view.victims)
    if shares.are_comparable(job.queue, victim.queue) and not shares.may_be_above(
        victim.queue, view.held(victim.queue)
    ):
        return f"queue {victim.queue} is within its share"
    return ""


def _has_overrun(history: History, pods: Sequence[Pod]) -> bool:
    """Returns whether one of the pods borrowed reserved room, and has run for longer than it said."""
    return any(
        BORROWS in pod.annotations and pod.started and pod.started + pod.job.stated_length <= history.now + 1
        for pod in pods
    )


def _contested_nodes(view: ReplicaView, job: Job) -> set[str]:
    """Returns the nodes on which the room of a victim might go to another gang, or not be enough."""
    store = view.assumed
    return view.held_against(job) | {
        node.name
        for node in store.all(Node)
        if any(not pod.is_live or pod.uid in view.victims for pod in store.on_node(node.name))
        or not requested_by(store.on_node(node.name)).within(node.room)
    }


def _cheaper(
    view: ReplicaView, history: History, job: Job, victim: Job, pods: Sequence[Pod], by_work: bool
) -> Iterator[Job]:
    """Yields the gangs of the victim's queue that are as free to go, and cheaper by the stated order."""
    store = view.assumed
    if not _is_exactly_its_minimum(store, victim, pods):
        return  # The rest of a broken gang, and members above a minimum, are the cheapest victims.
    for other in {pod.job: None for pod in store.in_queue(next(store.lineage(victim.queue)))}:
        theirs = [pod for pod in store.members(other) if pod.takes_room]
        is_no_larger = requested_by(theirs).within(requested_by(pods))
        if not (other.is_unprotected and (is_no_larger or other.queue == job.queue)):
            continue  # A larger victim might take its queue too far below its share.
        may_have_a_turn = other.queue != job.queue and history.jobs[other.name].had_reservation
        if may_have_a_turn or not _is_exactly_its_minimum(store, other, theirs):
            continue
        if any(pod.uid in view.victims or not pod.started or not pod.is_live for pod in theirs):
            continue
        lead = PRIORITIES[victim.priority] - PRIORITIES[other.priority]
        oldest = max(history.now - (pod.started or 0) for pod in theirs)
        much_older = all(pod.started and history.now - pod.started > 2 * oldest + _MUCH_OLDER for pod in pods)
        if lead > 0 or (lead == 0 and by_work and is_no_larger and much_older):
            yield other


def _is_exactly_its_minimum(store: Store, job: Job, pods: Sequence[Pod]) -> bool:
    return len(pods) == job.minimum == len(store.members(job)) and store.has_group_if_needed(job)
