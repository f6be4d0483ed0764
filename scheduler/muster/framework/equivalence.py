"""Which pods, and which gangs, every rule treats alike. One of them can then stand for the rest."""

from collections import Counter
from collections.abc import Hashable

from muster.framework.maintenance import is_planned
from muster.framework.view import View
from muster.model.pods import Pod
from muster.model.topology import subgroup_of
from muster.state.gangs import Gang


def likeness(pod: Pod, gang: Gang, view: View) -> Hashable:
    """A key that is equal for members of one gang that may go on the same nodes, and that prefer the same nodes."""
    key = (pod.shape, pod.labels, pod.volumes) if view.is_particular(pod, gang) else pod.shape
    return (key, pod.run_limit) if pod.run_limit is not None and is_planned(view.nodes) else key


def gang_likeness(gang: Gang, view: View) -> Hashable:
    """A key that is equal for gangs that would be refused for the same reason, so that one attempt can stand for all.

    A gang that has placed or ended members, holds room, or is blocked or held has a key of its own.
    """
    if gang.placed or gang.ended or gang.hold or gang.blocked_by or gang.is_held:
        return gang.key
    group = gang.group
    position = gang.key.namespace, gang.queue, gang.priority, gang.run.admitted is None
    needs = group and (group.min_member, group.min_task_members, group.min_resources, group.topology, group.subgroups)
    options = group and (group.run_estimate, group.patience, group.priority_class)
    members = Counter(_as_member(entry.pod, gang, view) for entry in gang.waiting.values())
    templates = () if gang.waiting else tuple((each.pod.shape, each.replicas) for each in gang.templates)
    return position, needs, options, frozenset(members.items()), templates


def _as_member(pod: Pod, gang: Gang, view: View) -> Hashable:
    subgroup = subgroup_of(gang.group.subgroups, pod.labels) if gang.group else None
    options = pod.run_limit, pod.may_evict, pod.topology, pod.patience
    blockers = pod.gates, pod.validation_error, pod.unsupported
    return likeness(pod, gang, view), pod.task, subgroup, options, blockers
