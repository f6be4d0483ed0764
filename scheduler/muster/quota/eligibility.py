"""Why a gang, or one of its members, cannot be considered at all, whatever room there is."""

from muster.framework.scheduler_view import SchedulerView
from muster.model.limits import GANG_MEMBERS
from muster.model.pods import QUEUE_GATE, Pod
from muster.model.queues import OPEN, Queue
from muster.model.refusals import Reason, Refusal, RefusalKind
from muster.state.gangs import Gang
from muster.state.tree import Branch


def gang_refusal(gang: Gang, view: SchedulerView) -> Refusal | None:
    if gang.blocked_by:
        return gang.blocked_by
    name = gang.key.name
    if gang.is_held:
        return Refusal(rule="held-by-user", reason=Reason.HELD, text="It is held until `muster release` lets it go.")
    if gang.group is None and not gang.key.pod_uid:
        return Refusal(rule=RefusalKind.NO_GROUP, reason=Reason.GANG, text=f"PodGroup {name} does not exist.")
    if gang.group and gang.group.validation_error:
        return Refusal(
            rule="invalid", reason=Reason.INVALID, text=f"PodGroup {name} is invalid: {gang.group.validation_error}."
        )
    if gang.size > GANG_MEMBERS:
        text = f"PodGroup {name} is past the limit of {GANG_MEMBERS} members."
        return Refusal(rule="invalid", reason=Reason.INVALID, text=text)
    if not view.profile.tiers.topology_enabled and (asked := _hard_topology(gang)):
        text = f"Its {asked} needs the network-topology-aware plugin, which is not configured."
        return Refusal(rule="unsupported", reason=Reason.UNSUPPORTED, text=text)
    branch = view.queues.get(gang.queue)
    rule, text = (
        _queue_refusal(branch, gang, view) if branch else (RefusalKind.NO_QUEUE, f"Queue {gang.queue} does not exist.")
    )
    return (
        Refusal(rule=rule, reason=Reason.QUEUE, text=text, queue=gang.queue, cured_by=frozenset({Queue}))
        if rule
        else None
    )


def _hard_topology(gang: Gang) -> str:
    group = gang.group
    if group and any(policy.topology and policy.topology.is_enforced for policy in group.subgroups):
        return "subGroupPolicy"
    if group and group.topology:
        return "hard networkTopology" if group.topology.is_enforced and not group.topology.label else ""
    return "hard network-topology annotation" if gang.hard_topology_members else ""


def _queue_refusal(branch: Branch, gang: Gang, view: SchedulerView) -> tuple[str, str]:
    if branch.problem:
        return "broken-queue", branch.problem
    if branch is view.queues.root:
        return "inner-queue", f"Queue {branch.name} stands for the whole cluster, and runs no work. Name another queue."
    if branch.children:
        return "inner-queue", f"Queue {branch.name} has queues below it, and only those run work."
    for queue in (each.queue for each in branch.lineage()):
        if queue.state not in ("", OPEN):
            return "closed-queue", f"Queue {queue.name} is {queue.state}, and starts nothing new."
        if not queue.allows(gang.key.namespace):
            return "namespace", f"Queue {queue.name} does not allow the namespace {gang.key.namespace}."
    return "", ""


def is_gated(pod: Pod) -> bool:
    """Whether it has a scheduling gate that is someone else's to remove."""
    return bool(pod.gates) and pod.gates != (QUEUE_GATE,)


def member_refusal(pod: Pod) -> Refusal | None:
    if pod.validation_error:
        return Refusal(
            rule="invalid",
            reason=Reason.INVALID,
            text=f"Pod {pod.name} is invalid: {pod.validation_error}.",
            member=pod,
        )
    if pod.unsupported:
        return Refusal(
            rule="unsupported", reason=Reason.UNSUPPORTED, text=f"Pod {pod.name} {pod.unsupported}.", member=pod
        )
    if is_gated(pod):
        text = f"Pod {pod.name} has the scheduling gate {', '.join(pod.gates)}."
        return Refusal(rule=RefusalKind.GATED, reason=Reason.GANG, text=text, member=pod)
    return None
