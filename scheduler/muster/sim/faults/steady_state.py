"""The invariants that must hold whenever the scheduler has had time to catch up."""

import itertools
import json
from collections.abc import Iterator, Sequence

from muster.codec.annotations import HOLD
from muster.codec.fields import Json
from muster.sim.faults.history import History, JobHistory
from muster.sim.faults.objects import Amounts, Group, InvariantError, Job, Node, Pod, Queue, Stored, total
from muster.sim.faults.server import ApiServer
from muster.sim.faults.store import requested_by

_RETRIED_WITHIN = 10.0


def check_when_idle(server: ApiServer, history: History) -> None:
    """Checks what must hold once nothing has been written or in flight for a few seconds."""
    if not _holds(server, "eviction"):
        for job, _ in _jobs(server, history):
            _check_nothing_fits(server, job)
    for pod in server.all(Pod):
        if not (pod.node or pod.gated or pod.scheduled_condition):
            raise InvariantError("every wait has a reason", pod)
    for group in server.all(Group):
        _check_group(server, group)
    for queue in server.all(Queue):
        used = requested_by(server.in_queue(queue)).cpu
        if queue.status.get("allocated", {}).get("cpu") != str(used):
            raise InvariantError("status is true", f"{used} cpu are in use in {queue}")


def check_at_rest(server: ApiServer, history: History) -> None:
    """Checks what must hold at the end of a run, when every timer has had time to fire."""
    check_when_idle(server, history)
    for job, record in _jobs(server, history):
        _check_whole(server, job, record)
    if _holds(server, "eviction") or any(map(_backs_off, (*server.all(Pod), *server.all(Group)))):
        raise InvariantError("never idle for no reason", "a hold or a back-off has outlived its cause")


def reserved_nodes(server: ApiServer) -> set[str]:
    return {name for hold in _holds(server, "reservation") for name in hold.get("nodes", ())}


def _holds(server: ApiServer, kind: str) -> list[Json]:
    subjects = *server.all(Group), *(pod for pod in server.all(Pod) if not pod.node)
    holds = (json.loads(each.annotations[HOLD]) for each in subjects if HOLD in each.annotations)
    return [hold for hold in holds if hold["kind"] == kind]


def _jobs(server: ApiServer, history: History) -> Iterator[tuple[Job, JobHistory]]:
    for record in history.jobs.values():
        if (job := record.job) and (not job.grouped or server.named(Group, job.name)):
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


def _check_nothing_fits(server: ApiServer, job: Job) -> None:
    members = server.members(job)
    placed, waiting = [pod for pod in members if pod.counts], [pod for pod in members if not pod.node]
    subjects = *waiting, *filter(None, [server.named(Group, job.name)])  # A gated pod has no condition of ours.
    if not waiting or any(map(_backs_off, subjects)) or _may_wait_for_its_minimum_resources(server, job):
        return
    if any(server.eviction_requested_at.get(pod.uid, 0) > server.clock.now - _RETRIED_WITHIN for pod in placed):
        return  # The scheduler does not count a victim towards the minimum while it retries the eviction.
    if any(pod.gated for pod in waiting) and _capability_is_taken(server, job):
        return
    reserved = reserved_nodes(server)
    nodes = [node for node in server.all(Node) if not node.cordoned and node.name not in reserved]
    free = {node.name: node.room.less(requested_by(server.on_node(node.name))) for node in nodes}
    allowed = _allowed_cpu(server, job, total(free.values()).cpu)
    usable = {
        node.name: free[node.name]
        for node in nodes
        if job.zone in ("", node.zone)
        and not (job.exclusive and any(pod.job.exclusive for pod in server.on_node(node.name)))
    }
    for chosen in _next_steps(job, placed, waiting):
        if requested_by(chosen).cpu <= allowed and _fit(chosen, usable):
            raise InvariantError("never idle for no reason", f"{usable} would take", *chosen)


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


def _allowed_cpu(server: ApiServer, job: Job, free: int) -> int:
    """Returns how much cpu the job can surely take without crossing a capability or another queue's guarantee."""
    own = list(server.lineage(job.queue))
    used = {queue.name: requested_by(server.in_queue(queue)).cpu for queue in server.all(Queue)}
    whole = total(node.room for node in server.all(Node)).cpu
    others = (queue for queue in server.all(Queue) if queue not in own and queue.guarantee <= whole)
    kept = sum(max(queue.guarantee - used[queue.name], 0) for queue in others)
    return min([free, *(queue.capability - used[queue.name] for queue in own if queue.capability)]) - kept


def _next_steps(job: Job, placed: list[Pod], waiting: list[Pod]) -> Iterator[Sequence[Pod]]:
    """The smallest sets of waiting members that could be bound."""
    for size in range(1, len(waiting) + 1):
        if sets := [each for each in itertools.combinations(waiting, size) if job.is_met_by([*placed, *each])]:
            yield from sets
            return


def _fit(pods: Sequence[Pod], free: dict[str, Amounts]) -> bool:
    """Tries every arrangement."""
    if not pods:
        return True
    requests, exclusive = pods[0].task.requests, pods[0].job.exclusive
    return any(
        _fit(pods[1:], free | {name: Amounts() if exclusive else room.less(requests)})
        for name, room in free.items()
        if requests.within(room)
    )
