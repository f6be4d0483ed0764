"""Which nodes some work could use, going by its tolerations and node selectors. Room elsewhere is nothing to it."""

from collections.abc import Collection

import numpy as np

from muster.framework import masks
from muster.framework.view import View
from muster.model.rules import NodeAccess
from muster.state.gangs import Gang
from muster.state.nodes import Mask, Nodes, positive_sum

PLAIN = frozenset({NodeAccess()})
"""The access of a pod that tolerates nothing and selects nothing."""


def access_of(gang: Gang) -> frozenset[NodeAccess]:
    """That of its waiting members, or else of its templates, or else of its members that have nodes."""
    shapes = (
        {entry.pod.shape for entry in gang.waiting.values()}
        or {each.pod.shape for each in gang.templates}
        or {entry.pod.shape for entry in gang.placed.values()}
    )
    return frozenset(shape.rules.access for shape in shapes)


def accessible_nodes(access: frozenset[NodeAccess], nodes: Nodes) -> Mask:
    """The nodes in service that a pod with any one of these could use."""

    def compute() -> Mask:
        found = np.zeros(nodes.width, np.bool_)
        for each in access:
            tolerated = masks.tolerated(nodes, each.tolerations)
            found |= tolerated & masks.chosen(nodes, each.choice) if each.choice else tolerated
        return found & nodes.in_service

    return nodes.cached((accessible_nodes, access), compute)


def schedulable_nodes(view: View) -> Mask:
    """The nodes in service that have no taints, or whose taints some pod of ours tolerates."""
    access = frozenset(view.account(view.queues.root.name).access)

    def compute() -> Mask:
        return accessible_nodes(PLAIN.union(NodeAccess(each.tolerations) for each in access), view.nodes)

    return view.nodes.cached((schedulable_nodes, access), compute)


def schedulable_total(resource: str, view: View) -> int:
    """What there is to share: what our pods take, wherever that is, and what is free on the schedulable nodes."""
    everyone = view.account(view.queues.root.name)
    free = positive_sum(view.nodes.free(resource), schedulable_nodes(view))
    return free + everyone.used[resource] + everyone.leaving[resource]


def likely_nodes(access: frozenset[NodeAccess], resources: Collection[str], view: View) -> Mask:
    """The nodes on which a group is expected to look for these resources.

    If those that it has access to have none of a resource, then all schedulable nodes stand in. Its pods may yet be
    given a toleration that their template lacks, as `ExtendedResourceToleration` does for GPUs.
    """
    nodes = view.nodes

    def has_them() -> bool:
        return all(nodes.allocatable(name) @ accessible for name in resources)

    accessible = accessible_nodes(access, nodes)
    return accessible if nodes.cached((likely_nodes, access, *resources), has_them) else schedulable_nodes(view)
