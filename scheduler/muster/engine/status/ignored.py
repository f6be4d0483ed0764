"""Finds what a gang asks for that has no effect."""

from muster.codec import annotations as keys
from muster.engine.context import Context
from muster.engine.gang_membership import claims_system_class
from muster.model.cluster import PriorityClass
from muster.model.groups import PodGroup
from muster.model.pods import Pod
from muster.state.gangs import Gang

_NEEDS = "{} needs the {} plugin, which is not configured."


def ignored_on_group(gang: Gang, group: PodGroup, context: Context) -> str:
    tiers = context.profile.tiers
    if group.priority_class and not context.state.catalog.get(PriorityClass, group.priority_class):
        return f"spec.priorityClassName: {group.priority_class} does not exist, and has no effect."
    if group.queue not in ("", "default", gang.queue):
        return f"spec.queue: the gang stays in queue {gang.queue} for as long as it has members on nodes."
    if claims_system_class(gang) and gang.size and not any(entry.pod.is_critical for entry in gang.members()):
        return f"spec.priorityClassName: {group.priority_class} has no effect unless the pods name it too."
    if group.topology and not group.topology.is_enforced and not tiers.topology_enabled:
        return _NEEDS.format("Its soft networkTopology", "network-topology-aware")
    if group.task_topology and not tiers.has("task-topology"):
        return _NEEDS.format("Its task topology", "task-topology")
    return next(filter(None, (ignored_on_pod(entry.pod, context) for entry in gang.members())), "")


def ignored_on_pod(pod: Pod, context: Context) -> str:
    if pod.prefers_numa:
        return f"{keys.NUMA_POLICY}: best-effort has no effect, since muster does not place by NUMA node."
    if pod.shape.rules.strategy and not context.profile.tiers.has("resource-strategy-fit"):
        return _NEEDS.format(keys.STRATEGY_TYPE, "resource-strategy-fit")
    return ""
