"""Restricts each queue to its node groups, and enforces the queue's limits on each group."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Self

import numpy as np

from muster.framework import (
    Account,
    Amounts,
    Arguments,
    Check,
    Entry,
    Gang,
    Index,
    Mask,
    Nodes,
    PerNode,
    Plugin,
    Preference,
    State,
    View,
    masks,
)
from muster.model.limits import QUEUE_DEPTH
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.queues import NodeGroups, Queue
from muster.model.refusals import Change, Cure, Reason, Refusal
from muster.model.resources import Resources, format_quantity
from muster.model.selectors import Operator, Requirement
from muster_plugins.shared.counts import bump_in

GROUP = "volcano.sh/nodegroup-name"
_NONE = NodeGroups()
_CURES: frozenset[Cure] = frozenset({Node, Queue})


class NodeGroup(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._strict = arguments.flag("strict", default=True)

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        return any(queue.node_group_limits for queue in self._lineage(gang, view))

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
        for queue in self._lineage(gang, view):
            if queue.node_group_limits:
                yield _within_limits(queue, pod.shape.requests, allowed, view)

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


def _within_limits(queue: Queue, requests: Resources, allowed: Mask, view: View) -> Check | Refusal:
    """Rules out the node groups where the pod would take the queue over a limit.

    If that leaves no allowed node, it returns a refusal instead, so that the message blames the queue.
    """
    usage = view.index(QueueUsageIndex).of(queue.name, view.account(queue.name))
    passes, reached, cures = masks.everywhere(view.nodes), [], _CURES | {Change.ROOM}
    for group, limits in queue.node_group_limits:
        members = _in(view.nodes, frozenset((group,)))
        for resource in sorted(limits.keys() & requests.keys()):
            used: Amounts = usage.by_resource[resource].vector(view.nodes.width)[members]
            if int(used.sum()) + requests[resource] > limits[resource] and (members & allowed).any():
                passes &= ~members
                reached.append(f"{format_quantity(resource, limits[resource])} {resource} in node group {group}")
    if reached and not np.any(passes & allowed):
        text = f"Queue {queue.name} would go over its limit of {', and of '.join(reached)}."
        return Refusal(rule="node-group-limit", reason=Reason.QUEUE, text=text, cured_by=cures, queue=queue.name)
    cause = f"node(s) were in a node group where queue {queue.name} is at its limit"
    return Check(cause, passes, cures, domains=view.nodes.label(GROUP).codes)


class _QueueUsage:
    def __init__(self) -> None:
        self.gangs: set[Hashable] = set()
        self.by_resource: defaultdict[str, PerNode] = defaultdict(PerNode)

    def add(self, slot: int, requests: Resources, times: int) -> None:
        for resource, amount in requests.items():
            self.by_resource[resource].add(slot, times * min(amount, 2**50))


class QueueUsageIndex(Index):
    """Counts what each queue with node group limits uses on each node.

    A ledger entry names its gang but not its queue, and a gang can move to another queue. So usage is counted by gang,
    and `of` brings a queue's total up to date with the gangs that it has now.
    """

    def __init__(self) -> None:
        self._by_gang: dict[Hashable, dict[tuple[int, Resources], int]] = {}
        self._by_queue: dict[str, _QueueUsage] = {}

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        if entry.gang and entry.state is not State.RESERVED:
            bump_in(self._by_gang, entry.gang, (slot, entry.pod.shape.requests), sign)
            for usage in self._by_queue.values():
                if entry.gang in usage.gangs:
                    usage.add(slot, entry.pod.shape.requests, sign)

    def agrees_with(self, recount: Self) -> bool:
        return self._by_gang == recount._by_gang

    def of(self, queue: str, account: Account) -> _QueueUsage:
        usage = self._by_queue.setdefault(queue, _QueueUsage())
        gangs: set[Hashable] = set(account.gangs)
        for gang in gangs ^ usage.gangs:
            for (slot, requests), count in self._by_gang.get(gang, {}).items():
                usage.add(slot, requests, count if gang in gangs else -count)
        usage.gangs = gangs
        return usage
