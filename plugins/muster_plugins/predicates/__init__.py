"""Where a pod may go, by kube-scheduler's rules, in its order and in its words."""

from collections.abc import Iterator

from muster.framework import Arguments, Check, Gang, Plugin, View
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster_plugins.predicates import neighbours
from muster_plugins.predicates.locks import lock_check
from muster_plugins.predicates.nodes import node_checks


class Predicates(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        def enabled(name: str) -> bool:
            return arguments.flag(f"predicate.{name}Enable", default=True)

        self._node_affinity = enabled("NodeAffinity")
        self._taints = enabled("TaintToleration")
        self._ports = enabled("NodePorts")
        self._spread = enabled("PodTopologySpread")
        self._pod_affinity = enabled("PodAffinity")

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        rules = pod.shape.rules
        if pod.volumes or rules.ports or rules.disks or (self._spread and rules.spread):
            return True
        return self._pod_affinity and bool(
            rules.affinity or rules.anti_affinity or view.index(neighbours.Repellers).matching(pod, view)
        )

    def checks(self, pod: Pod, gang: Gang, view: View) -> Iterator[Check | Refusal]:
        rules = pod.shape.rules
        choice = rules.nodes if self._node_affinity else None
        yield from node_checks(view.nodes, rules.tolerations, choice, taints=self._taints)
        if rules.ports and self._ports:
            yield lock_check("node(s) didn't have free ports for the requested pod ports", rules.ports, view)
        if rules.disks:
            yield lock_check("node(s) had no available disk", rules.disks, view, late=True)
        if rules.spread and self._spread:
            yield from neighbours.spread_checks(pod, view)
        if self._pod_affinity:
            if rules.affinity:
                yield from neighbours.affinity_checks(pod, view)
            if rules.anti_affinity:
                yield from neighbours.anti_affinity_checks(pod, view)
            yield from neighbours.repelled_checks(pod, view)
