"""The invariants that must hold whenever the scheduler has had time to catch up."""

import json
from collections.abc import Iterator

from muster.codec.annotations import HOLD
from muster.codec.fields import Json
from muster.sim.faults.fairness import check_nothing_to_reclaim
from muster.sim.faults.fit import Room, fits, next_steps
from muster.sim.faults.history import History, JobHistory
from muster.sim.faults.objects import (
    EDITS_GAIN_NOTHING,
    Amounts,
    Group,
    InvariantError,
    Job,
    Node,
    Pod,
    Queue,
    Stored,
    total,
)
from muster.sim.faults.server import ApiServer
from muster.sim.faults.store import requested_by

_RETRIED_WITHIN = 10.0


def check_when_idle(server: ApiServer, history: History) -> None:
    """Checks what must hold once nothing has been written or in flight for a few seconds."""
    if not _holds(server, "eviction"):
        reserved = reserved_nodes(server)
        free = {
            node.name: server.free(node) for node in server.all(Node) if not (node.cordoned or node.name in reserved)
        }
        for job in filter(server.has_group_if_needed, server.waiting_jobs()):
            _check_nothing_fits(server, job, free)
        for group in server.all(Group):
            is_untried = not (history.jobs[group.name].bound_at or _backs_off(group))
            if group.status.get("phase") == "Pending" and is_untried:
                _check_admitted_if_it_fits(server, group, free)
    for pod in server.all(Pod):
        if not (pod.node or pod.gated or pod.scheduled_condition):
            raise InvariantError("every wait has a reason", pod)
    for group in server.all(Group):
        _check_group(server, group)
    for queue in server.all(Queue):
        pods = server.in_queue(queue)
        if queue.status.get("allocated", {}).get("cpu") != str(used := requested_by(pods).cpu):
            is_tampered = any(pod.job.name in server.tampered for pod in pods)
            raise InvariantError(
                EDITS_GAIN_NOTHING if is_tampered else "status is true", used, "cpu are in use in", queue
            )


def check_at_rest(server: ApiServer, history: History) -> None:
    """Checks what must hold at the end of a run, when every timer has had time to fire."""
    check_when_idle(server, history)
    for job, record in _jobs(server, history):
        _check_whole(server, job, record)
    if _holds(server, "eviction") or any(map(_backs_off, (*server.all(Pod), *server.all(Group)))):
        raise InvariantError("never idle for no reason", "a hold or a back-off has outlived its cause")
    check_nothing_to_reclaim(server, history)


def reserved_nodes(server: ApiServer) -> set[str]:
    return {name for hold in _holds(server, "reservation") for name in hold.get("nodes", ())}


def _holds(server: ApiServer, kind: str) -> list[Json]:
    subjects = *server.all(Group), *(pod for pod in server.all(Pod) if not pod.node)
    holds = (json.loads(each.annotations[HOLD]) for each in subjects if HOLD in each.annotations)
    return [hold for hold in holds if hold["kind"] == kind]


def _jobs(server: ApiServer, history: History) -> Iterator[tuple[Job, JobHistory]]:
    for record in history.jobs.values():
        if (job := record.job) and server.has_group_if_needed(job):
            yield job, record


def _backs_off(subject: Stored) -> bool:
    if isinstance(subject, Pod):
        said = [subject.scheduled_condition] if subject.scheduled_condition else []
    else:
        said = [(each["reason"], each["message"]) for each in subject.status.get("conditions", ())]
    return any(reason == "BindRefused" or message.startswith("A bind failed") for reason, message in said)


def _check_whole(server: ApiServer, job: Job, record: JobHistory) -> None:
    members = server.members(job)
    if not any(pod.is_live for pod in members) or job.is_met_by([pod for pod in members if pod.counts]):
        return
    if job.budget is not None:
        return  # A disruption budget may prevent the evictions that would stop the rest of the gang.
    # When a started gang loses a pod, it is for its controller to repair or stop it.
    if not (record.started or any(pod.is_live and pod.uid in record.started_members for pod in members)):
        raise InvariantError("no half-bound gang is left", *members)
    if not record.lost_member_otherwise:
        raise InvariantError("no gang is left broken by an eviction", *members)


def _check_group(server: ApiServer, group: Group) -> None:
    job, status = group.job, group.status
    members = server.members(job)
    phases = [pod.phase if pod.takes_room else pod.outcome for pod in members]
    counted = all(status.get(phase.lower()) == phases.count(phase) for phase in ("Running", "Succeeded", "Failed"))
    whole = job.is_met_by([pod for pod in members if pod.counts])
    if not counted or (whole and "Running" in phases and status.get("phase") != "Running"):
        raise InvariantError("status is true", status, *members)
    if status.get("phase") == "Pending" and not status.get("conditions"):
        raise InvariantError("every wait has a reason", group)


def _check_nothing_fits(server: ApiServer, job: Job, free: Room) -> None:
    members = server.members(job)
    # A gated pod has no condition of ours, so the group's is read too.
    if any(map(_backs_off, server.subjects(job))) or _may_wait_for_its_minimum_resources(server, job):
        return
    retried = server.clock.now - _RETRIED_WITHIN
    if any(pod.counts and server.eviction_requested_at.get(pod.uid, 0) > retried for pod in members):
        return  # The scheduler does not count a victim towards the minimum while it retries the eviction.
    if any(pod.gated for pod in members) and _capability_is_taken(server, job):
        return
    for chosen in next_steps(job, members):
        if fits(server, chosen, free) and requested_by(chosen).cpu <= _allowed_cpu(server, job, free):
            raise InvariantError("never idle for no reason", f"{free} would take", *chosen)


def _check_admitted_if_it_fits(server: ApiServer, group: Group, free: Room) -> None:
    """Checks that a group is admitted if there is room for it beside all that the admitted groups may yet ask for."""
    job = group.job
    admitted = (each.job for each in server.all(Group) if each.status.get("phase") not in ("Pending", "Completed"))
    owed = sum(each.min_resources.less(_taken_by(server, each)).cpu for each in admitted)
    pods = [Pod(name=job.name, job=job, task=task) for task in job.tasks for _ in range(task.replicas)]
    asked = max(job.min_resources.cpu, requested_by(pods).cpu)
    if not server.members(job):  # Nothing tells the scheduler which taints its pods will tolerate.
        free = {node.name: free[node.name] for node in server.all(Node) if node.name in free and not node.tainted}
    if fits(server, pods, free) and asked + owed <= _allowed_cpu(server, job, free):
        raise InvariantError("never idle for no reason", f"{free} would take the pods of", group)


def _taken_by(server: ApiServer, job: Job) -> Amounts:
    return requested_by(pod for pod in server.members(job) if pod.counts)


def _may_wait_for_its_minimum_resources(server: ApiServer, job: Job) -> bool:
    """Returns whether `minResources` could explain why the job waits although its pods fit.

    Admission counts other admitted groups' minResources against a capability. And a driver pod waits until there is
    room for its executors too.
    """
    group = server.named(Group, job.name)
    if group is None or not job.min_resources.cpu:
        return False
    if group.status.get("phase") == "Pending":
        return any(queue.capability for queue in server.lineage(job.queue))
    others = (each for each in server.all(Group) if each is not group and each.job.min_resources.cpu)
    return requested_by(server.members(job)).cpu < job.min_resources.cpu and any(others)


def _capability_is_taken(server: ApiServer, job: Job) -> bool:
    """Returns whether other ungated pods wait under the same capability, which may keep this job's gate on."""
    through = [pod.job for pod in server.all(Pod) if not pod.node and not pod.gated and pod.job is not job]
    limited = (queue for queue in server.lineage(job.queue) if queue.capability)
    return any(server.is_below(other, queue) for queue in limited for other in through)


def _allowed_cpu(server: ApiServer, job: Job, free: Room) -> int:
    """Returns how much cpu the job can surely take without crossing a capability or another queue's guarantee."""
    own = list(server.lineage(job.queue))
    used = {queue.name: requested_by(server.in_queue(queue)).cpu for queue in server.all(Queue)}
    whole = total(node.room for node in server.all(Node)).cpu
    others = (queue for queue in server.all(Queue) if queue not in own and queue.guarantee <= whole)
    kept = sum(max(queue.guarantee - used[queue.name], 0) for queue in others)
    usable = total(free[node.name] for node in server.all(Node) if node.name in free and node.admits(job)).cpu
    return min([usable, *(queue.capability - used[queue.name] for queue in own if queue.capability)]) - kept
