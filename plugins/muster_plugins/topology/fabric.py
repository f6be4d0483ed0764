"""The network's domains as sets of nodes, stored so that one array operation covers every domain."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from muster.framework import Amounts, Mask, Nodes, Scores, Slots
from muster.model.groups import TopologyLimit


class Domain(NamedTuple):
    name: str
    tier: float
    slots: Slots


class Fabric:
    """All domains of the network. The last is the whole cluster, whose tier is infinite."""

    def __init__(self, domains: Sequence[Domain], tier_names: Mapping[str, int], width: int) -> None:
        self.domains = [*domains, Domain("the cluster", inf, np.arange(width))]
        self.tiers = np.array([domain.tier for domain in self.domains])
        self.tier_names = tier_names
        self._width = width
        self._slots = np.concatenate([domain.slots for domain in self.domains])
        self._domain_of_slot = np.repeat(np.arange(len(self.domains)), [len(each.slots) for each in self.domains])

    def highest_tier(self, limit: TopologyLimit) -> float:
        """Returns the highest tier that the limit allows, or -1 if it names a tier that does not exist."""
        if not limit.is_enforced:
            return inf
        return self.tier_names.get(limit.tier_name, -1) if limit.tier is None else limit.tier

    def sums(self, per_node: Amounts | Mask) -> Scores:
        sums = np.bincount(self._domain_of_slot, per_node[self._slots], len(self.domains))
        return sums.astype(np.float64, copy=False)

    def best_around(self, per_domain: Scores) -> Scores:
        """For each domain, the highest value of any that shares a node with it."""
        per_node, best = np.zeros(self._width), np.zeros(len(self.domains))
        np.maximum.at(per_node, self._slots, per_domain[self._domain_of_slot])
        np.maximum.at(best, self._domain_of_slot, per_node[self._slots])
        return best

    def containing(self, nodes: Mask) -> Mask:
        """Returns the domains that contain all of these nodes."""
        return np.equal(self.sums(nodes), np.count_nonzero(nodes))

    def mask(self, domains: Sequence[int] | Slots) -> Mask:
        mask = np.zeros(self._width, np.bool_)
        for index in domains:
            mask[self.domains[index].slots] = True
        return mask


def from_labels(keys: Sequence[str], nodes: Nodes) -> Fabric:
    """Builds the domains from node labels. `keys` go from the widest to the narrowest, which is tier 1.

    A domain is identified by the wider labels too, so racks with the same name in two blocks are two racks.
    """
    domains: list[Domain] = []
    for depth, key in enumerate(keys, 1):
        members: dict[tuple[str, ...], list[int]] = {}
        for slot, node in nodes:
            if key in node.labels:
                members.setdefault(tuple(node.labels.get(each, "") for each in keys[:depth]), []).append(slot)
        tier = len(keys) - depth + 1
        # A tier that has no nodes yet is still a tier: an autoscaler may bring them.
        for path, slots in sorted(members.items()) or [((key,), [])]:
            domains.append(Domain("/".join(filter(None, path)), tier, np.array(slots, np.intp)))
    tiers = {key: len(keys) - depth for depth, key in enumerate(keys)}
    return Fabric(domains, {key.rpartition("/")[2]: tier for key, tier in tiers.items()} | tiers, nodes.width)
