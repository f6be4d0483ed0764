"""Filters nodes by kube-scheduler's rules. The checks run in its order and use its messages."""

from collections.abc import Iterator, Sequence

from muster.framework import Arguments, Check, Gang, Mask, Placer, Plugin, View
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster_plugins.predicates import inter_pod, self_affinity
from muster_plugins.predicates.host_conflicts import conflict_check
from muster_plugins.predicates.nodes import node_checks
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
        self.allocators = [VolumeAllocator()] if self._volumes.binding else []
        enabled("Cache")  # Read only to avoid a warning: results are always cached where they can be.

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        rules = pod.shape.rules
        if pod.volumes or rules.ports or rules.disks or (self._spread and rules.spread):
            return True
        return self._pod_affinity and bool(
            rules.affinity or rules.anti_affinity or view.index(inter_pod.AntiAffinityIndex).matching(pod, view)
        )

    def only_excludes(self, pod: Pod) -> bool:
        rules = pod.shape.rules
        return not (pod.volumes or rules.disks or rules.spread or rules.affinity)

    def checks(self, pod: Pod, gang: Gang, view: View) -> Iterator[Check | Refusal]:
        rules = pod.shape.rules
        choice = rules.nodes if self._node_affinity else None
        yield from node_checks(view.nodes, rules.tolerations, choice, taints=self._taints)
        if rules.ports and self._ports:
            yield conflict_check("node(s) didn't have free ports for the requested pod ports", rules.ports, view)
        if rules.disks:
            yield conflict_check("node(s) had no available disk", rules.disks, view, late=True)
        if pod.volumes:
            yield from self._volumes.checks(pod, view)
        if rules.spread and self._spread:
            yield from inter_pod.spread_checks(pod, view)
        if self._pod_affinity:
            if rules.affinity:
                yield from inter_pod.affinity_checks(pod, view)
            if rules.anti_affinity:
                yield from inter_pod.anti_affinity_checks(pod, view)
            yield from inter_pod.existing_anti_affinity_checks(pod, view)

    def arrange(self, gang: Gang, members: Sequence[Pod], within: Mask, placer: Placer, view: View) -> Refusal | None:
        if self._pod_affinity and len(members) > 1:
            return self_affinity.arrange(members, within, placer, view)
        return placer.place(members, within)
