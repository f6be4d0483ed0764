"""Restricts each queue to its node groups, and enforces the queue's limits on each group."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from muster.framework import (
    Arguments,
    Check,
    Gang,
    Mask,
    Nodes,
    Plugin,
    Preference,
    View,
    masks,
)
from muster.model.charges import Dimension
from muster.model.limits import QUEUE_DEPTH
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.queues import NodeGroups, Queue
from muster.model.refusals import NODE_GROUP_LIMIT, Cure, Refusal
from muster.model.resources import Resources, format_quantity
from muster.model.selectors import Operator, Requirement
from muster.quota.headroom import limit_refusal

GROUP = "volcano.sh/nodegroup-name"
_NONE = NodeGroups()
_CURES: frozenset[Cure] = frozenset({Node, Queue})


class NodeGroup(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._strict = arguments.flag("strict", default=True)

    def dimensions(self, queues: Sequence[Queue]) -> Iterable[Dimension]:
        return {_by_group(name) for queue in queues for _, limits in queue.node_group_limits for name in limits}

    def limit(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        for queue in self._lineage(gang, view):
            for group, limits in queue.node_group_limits:
                for resource, limit in limits.items():
                    name = _by_group(resource).name(group)
                    free = max(limit - view.account(queue.name).against_capability(name), 0)
                    if asked[name] > free:
                        stated = f"a limit of {format_quantity(resource, limit)} {resource} in node group {group}"
                        refusal = limit_refusal(queue.name, stated, limit, name, asked[name], free)
                        return replace(refusal, rule=NODE_GROUP_LIMIT)
        return None

    def checks(self, pod: Pod, gang: Gang, view: View) -> Iterator[Check | Refusal]:
        affinity, anti_affinity = self._affinity(gang, view)
        allowed = _in(
            view.nodes, (affinity.required | affinity.preferred | anti_affinity.preferred) - anti_affinity.required
        )
        ungrouped = view.nodes.label(GROUP).codes < 0
        if self._strict or (affinity, anti_affinity) != (_NONE, _NONE):
            yield Check(f"node(s) had no label {GROUP}", ~ungrouped, _CURES)
        else:
            allowed = ungrouped
        yield Check(f"node(s) were in no node group of queue {gang.queue}", allowed | ungrouped, _CURES)

    def preferences(self, pod: Pod, gang: Gang, feasible: Mask, view: View) -> Iterator[Preference]:
        affinity, anti_affinity = self._affinity(gang, view)
        if affinity.preferred or anti_affinity.preferred:
            scores = 100.0 * _in(view.nodes, affinity.required) + 50.0 * _in(view.nodes, affinity.preferred)
            yield Preference(scores * ~_in(view.nodes, anti_affinity.preferred))

    def _affinity(self, gang: Gang, view: View) -> tuple[NodeGroups, NodeGroups]:
        """Returns the affinity and anti-affinity of the nearest queue in the lineage that states either."""
        for queue in self._lineage(gang, view):
            if queue.affinity or queue.anti_affinity:
                return queue.affinity or _NONE, queue.anti_affinity or _NONE
        return _NONE, _NONE

    def _lineage(self, gang: Gang, view: View) -> Iterator[Queue]:
        """The gang's queue and, with this plugin's `enableHierarchy`, its ancestors."""
        nested = view.is_switched_on(self, "enableHierarchy")
        name = gang.queue
        for _ in range(QUEUE_DEPTH + 1 if nested else 1):
            if branch := view.queues.get(name):
                yield branch.queue
                name = branch.queue.parent


def _in(nodes: Nodes, groups: frozenset[str]) -> Mask:
    requirement = Requirement(GROUP, Operator.IN, groups)
    return nodes.cached(requirement, lambda: masks.meeting(nodes, requirement))


def _by_group(resource: str) -> Dimension:
    return Dimension(resource, GROUP, "nodegroup/")
