"""Checks that room goes to whoever is owed it: by priority within a queue, and by share between queues."""

from collections.abc import Iterator, Sequence
from math import isfinite

from muster.sim.faults.fit import Room, fits, next_steps, room_of
from muster.sim.faults.history import History
from muster.sim.faults.objects import GRACE, Budget, InvariantError, Job, Node, Pod, Queue, total
from muster.sim.faults.replica_view import ReplicaView
from muster.sim.faults.shares import Shares
from muster.sim.faults.store import Store, requested_by

_LONGEST_STEP = 10.0
"""A step reads the clock once, and may then pause."""


def check_turn(view: ReplicaView, history: History, bound: Sequence[Pod]) -> None:
    """Checks that no gang with a better claim could have started in the very room that these pods were given."""
    job, store, taken = bound[0].job, view.assumed, requested_by(bound)
    others = [pod for pod in store.members(job) if pod.counts and pod not in bound]
    if (others and not job.is_met_by(others)) or job.name in view.troubled or not taken.cpu:
        return  # A gang that is partly bound goes before all others. A retried bind was decided a while ago.
    if _has_freed_room(view, history, job) or any(queue.guarantee for queue in store.all(Queue)):
        return
    shares: Shares | None = None
    for rival, members in _could_start_in(view, room_of(bound)):
        if _has_freed_room(view, history, rival):
            continue
        if rival.queue == job.queue:
            history.counts["turns compared by priority"] += 1
            if rival.outranks(job) and not _may_lack_a_reservation(store, history.now, rival, ahead=job):
                raise InvariantError("higher priority goes first", f"{job.name} takes room that would start", *members)
            continue
        shares = shares or Shares(store, history.configuration, view.victims)
        if not (shares.are_comparable(job.queue, rival.queue) and shares.has_its_share(job.queue, without=taken)):
            continue
        history.counts["turns compared by share"] += 1
        # A gang that is larger than its queue's share still gets a turn, by a reservation.
        has_a_turn = view.holds(job) and not shares.could_hold(job.queue, taken)
        asked = total([requested_by(members), view.held(rival.queue, besides=rival)])
        if not has_a_turn and shares.stays_within(rival.queue, asked) and _capabilities_allow(store, members):
            raise InvariantError(
                "every queue gets its share", f"{job.name} of {job.queue} takes room that would start", *members
            )


def check_borrower(view: ReplicaView, history: History, bound: Sequence[Pod]) -> None:
    """Checks work that is lent reserved room. No reservation can know of a start later than the last stated end."""
    job, store, now = bound[0].job, view.assumed, history.now
    if job.name in view.troubled:
        return
    history.counts["borrowers checked"] += 1
    if not job.preemptable or store.named(Budget, job.name):
        raise InvariantError("backfill delays no reservation", f"{job.name} borrows, and could not be evicted")
    others = (pod for pod in store.all(Pod) if pod.takes_room and pod not in bound)
    ends = ((pod.started or now) + pod.job.stated_length for pod in others)
    latest = max([now + GRACE, *filter(isfinite, ends)])
    if now + job.stated_length > latest + _LONGEST_STEP and not _leaves_room_for_a_waiting_pod(store, bound):
        why = f"may run for {job.stated_length} s, and all other stated lengths end in {latest - now:.0f} s"
        raise InvariantError("backfill delays no reservation", job.name, why)


def _leaves_room_for_a_waiting_pod(store: Store, bound: Sequence[Pod]) -> bool:
    """Whether one of their nodes could take a waiting pod beside them, once all else has ended."""
    waiting = {pod.task.requests for pod in store.all(Pod) if not pod.node and pod.job is not bound[0].job}
    left = (
        node.room.less(total(pod.task.requests for pod in bound if pod.node == node.name))
        for node in store.all(Node)
        if any(pod.node == node.name for pod in bound)
    )
    return any(requests.within(room) for room in left for requests in waiting)


def check_nothing_to_reclaim(store: Store, history: History) -> None:
    """Checks, at rest, that no queue below its share waits for a gang that `reclaim` could plainly have evicted."""
    if "reclaim" not in history.configuration.evictions:
        return
    shares = Shares(store, history.configuration)
    running = {pod.job: None for pod in store.all(Pod) if pod.is_live and not pod.job.other_scheduler}
    for job in filter(store.is_ordinary, store.waiting_jobs()):
        members = next(next_steps(job, store.members(job)))
        for victim in (each for each in running if shares.are_comparable(each.queue, job.queue)):
            pods = [pod for pod in store.members(victim) if pod.is_live]
            if (
                victim.is_unprotected
                and not history.jobs[victim.name].had_reservation
                and next(store.lineage(victim.queue)).reclaimable
                and fits(store, members, room_of(pods))
                and _only_cpu_is_short(store, members)
                and _capabilities_allow(store, members)
                and shares.has_its_share(victim.queue, without=requested_by(pods))
                and shares.stays_within(job.queue, requested_by(members))
            ):
                raise InvariantError("every queue gets its share", f"{victim.name} is not reclaimed for", *members)


def _has_freed_room(view: ReplicaView, history: History, job: Job) -> bool:
    """Returns whether an eviction has made room for the job, which then competes for no other."""
    return history.is_beneficiary(job) or any(hold["kind"] == "eviction" for hold in view.holds(job))


def _could_start_in(view: ReplicaView, room: Room) -> Iterator[tuple[Job, list[Pod]]]:
    store, everything = view.assumed, total(room.values())
    for job in store.waiting_jobs():
        if job.tasks[0].requests.times(job.minimum).within(everything) and store.is_ordinary(job):
            members = store.members(job)[: job.minimum]
            if job.name not in view.troubled and fits(store, members, room):
                yield job, members


def _may_lack_a_reservation(store: Store, now: float, rival: Job, ahead: Job) -> bool:
    """Returns whether another queue's reservation could keep the rival out of the room, and not the gang that took it.

    A reservation may win room from another. The rival takes over that of its queue only once it is overdue itself.
    """

    def may_be_overdue(job: Job) -> bool:
        objects = *store.subjects(job), *store.members(job)
        return now + 1 >= min(each.created for each in objects) + job.patience

    is_overdue = now > max(each.created for each in store.subjects(rival)) + rival.patience + _LONGEST_STEP
    others = (job for job in store.waiting_jobs() if job.queue != ahead.queue)
    return not is_overdue and may_be_overdue(ahead) and any(map(may_be_overdue, others))


def _capabilities_allow(store: Store, members: Sequence[Pod]) -> bool:
    asked, queues = requested_by(members).cpu, store.lineage(members[0].job.queue)
    return all(requested_by(store.in_queue(each)).cpu + asked <= each.capability for each in queues if each.capability)


def _only_cpu_is_short(store: Store, members: Sequence[Pod]) -> bool:
    """`reclaim` compares the resources that a gang lacks, and the checks judge a surplus only in cpu."""
    return fits(store, members, {node.name: store.free(node)._replace(cpu=node.room.cpu) for node in store.all(Node)})
