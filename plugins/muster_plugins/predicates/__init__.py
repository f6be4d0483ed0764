"""Filters nodes by kube-scheduler's rules. The checks run in its order and use its messages."""

from collections.abc import Iterable, Iterator, Sequence

from muster.framework import Arguments, Check, Finding, Gang, Mask, Placer, Plugin, Preference, View
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster_plugins.devices import rules as devices
from muster_plugins.devices.allocator import DeviceAllocator
from muster_plugins.predicates import inter_pod, self_affinity, topology_key
from muster_plugins.predicates.host_conflicts import conflict_check
from muster_plugins.predicates.nodes import feature_check, node_checks
from muster_plugins.volumes import VolumeAllocator, VolumeRules


class Predicates(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        def enabled(name: str) -> bool:
            return arguments.flag(f"predicate.{name}Enable", default=True)

        self._node_affinity = enabled("NodeAffinity")
        self._taints = enabled("TaintToleration")
        self._ports = enabled("NodePorts")
        self._spread = enabled("PodTopologySpread")
        self._pod_affinity = enabled("PodAffinity")
        self._volumes = VolumeRules(enabled("VolumeBinding"), enabled("VolumeZone"), enabled("NodeVolumeLimits"))
        self._devices = enabled("DynamicResourceAllocation")
        self.allocators = [*[VolumeAllocator()] * self._volumes.binding, *[DeviceAllocator()] * self._devices]
        enabled("Cache")  # Read only to avoid a warning: results are always cached where they can be.

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        rules = pod.shape.rules
        if pod.volumes or rules.ports or rules.disks or (self._spread and rules.spread) or self._has_devices(pod, view):
            return True
        return self._pod_affinity and bool(
            rules.affinity or rules.anti_affinity or view.index(inter_pod.AntiAffinityIndex).matching(pod, view)
        )

    def only_excludes(self, pod: Pod) -> bool:
        rules = pod.shape.rules
        return not (pod.volumes or pod.claims or rules.disks or rules.spread or rules.affinity)

    def checks(self, pod: Pod, gang: Gang, view: View) -> Iterator[Check | Refusal]:
        rules = pod.shape.rules
        choice = rules.nodes if self._node_affinity else None
        yield from node_checks(view.nodes, rules.tolerations, choice, taints=self._taints)
        if rules.features:
            yield feature_check(view.nodes, rules.features)
        if rules.ports and self._ports:
            yield conflict_check("node(s) didn't have free ports for the requested pod ports", rules.ports, view)
        if rules.disks:
            yield conflict_check("node(s) had no available disk", rules.disks, view, late=True)
        if pod.volumes:
            yield from self._volumes.checks(pod, view)
        if self._has_devices(pod, view):
            yield from devices.checks(pod, view)
        if rules.spread and self._spread:
            yield from inter_pod.spread_checks(pod, view)
        if self._pod_affinity:
            if rules.affinity:
                yield from inter_pod.affinity_checks(pod, view)
            if rules.anti_affinity:
                yield from inter_pod.anti_affinity_checks(pod, view)
            yield from inter_pod.existing_anti_affinity_checks(pod, view)

    def arrange(self, gang: Gang, members: Sequence[Pod], within: Mask, placer: Placer, view: View) -> Refusal | None:
        def with_affinity(pods: Sequence[Pod], nodes: Mask) -> Refusal | None:
            if self._pod_affinity and len(pods) > 1:
                return self_affinity.arrange(pods, nodes, placer, view)
            return placer.place(pods, nodes)

        def place(pods: Sequence[Pod], nodes: Mask) -> Refusal | None:
            return devices.arrange(pods, lambda chosen: with_affinity(chosen, nodes))

        if gang.group and (limit := gang.group.topology) and limit.label:
            return topology_key.arrange(gang, limit, members, within, placer, place, view)
        return place(members, within)

    def preferences(self, pod: Pod, gang: Gang, feasible: Mask, view: View) -> Iterable[Preference]:
        return devices.preferences(pod, view) if pod.claims else ()

    def inspect(self, view: View) -> Iterable[Finding]:
        return devices.findings(view)

    def _has_devices(self, pod: Pod, view: View) -> bool:
        return self._devices and devices.needs_devices(pod, view)
