"""Which pods, and which gangs, every rule treats alike. One of them can then stand for the rest."""

from collections import Counter
from collections.abc import Hashable

from muster.framework.view import View
from muster.model.pods import Pod
from muster.model.topology import subgroup_of
from muster.state.gangs import Gang


def likeness(pod: Pod, gang: Gang, view: View) -> Hashable:
    """Equal for members of one gang that may go on the same nodes, and prefer the same."""
    return (pod.shape, pod.labels, pod.volumes) if view.is_particular(pod, gang) else pod.shape


def gang_likeness(gang: Gang, view: View) -> Hashable:
    """Equal for gangs that would be refused alike. A gang that has a past is like no other."""
    if gang.placed or gang.ended or gang.hold or gang.blocked_by or gang.reservation_progress_at:
        return gang.key
    group = gang.group
    standing = gang.key.namespace, gang.queue, gang.priority, gang.run.admitted is None
    needs = group and (group.min_member, group.min_task_members, group.min_resources, group.topology, group.subgroups)
    wishes = group and (group.run_estimate, group.patience, group.priority_class)
    members = Counter(_as_member(entry.pod, gang, view) for entry in gang.waiting.values())
    return standing, needs, wishes, frozenset(members.items())


def _as_member(pod: Pod, gang: Gang, view: View) -> Hashable:
    subgroup = subgroup_of(gang.group.subgroups, pod.labels) if gang.group else None
    wishes = pod.run_limit, pod.may_evict, pod.topology, pod.patience
    obstacles = pod.gates, pod.validation_error, pod.unsupported
    return likeness(pod, gang, view), pod.task, subgroup, wishes, obstacles
