"""Decides in which order to try domains, and which part of a large domain to try first."""

from collections.abc import Mapping
from math import inf

import numpy as np

from muster.framework import Amounts, Cost, Mask, Slots
from muster_plugins.topology.constrained_group import CapacityEstimate, DomainCapacity
from muster_plugins.topology.fabric import Fabric

_UNKNOWN: Cost = ((inf,), inf)


def closest_first(fabric: Fabric, capacity: DomainCapacity, allowed: Mask, candidates: Mask) -> list[int]:
    """Orders the candidate domains by tier, lowest first, and within a tier by room, least first.

    The first members decide where later ones may go. So if the gang has members above its minimum, the domains that
    leave room for most of those come first, whatever their tier.
    """
    room = capacity.now.room
    keys = [fabric.tiers, room, capacity.free_of_dominant_resource()]
    if capacity.wanted > capacity.needed:
        taken = np.minimum(room, capacity.wanted)
        keys[:1] = -fabric.best_around(taken * allowed * (fabric.tiers < inf)), fabric.tiers, -taken
    indexes = np.flatnonzero(candidates)
    return list(indexes[np.lexsort([key[indexes] for key in reversed(keys)])].tolist())


def likely_cost(
    slots: Slots, capacity: DomainCapacity, after_eviction: CapacityEstimate, prices: Mapping[int, Cost]
) -> Cost:
    """Estimates the cost of the evictions that would make room among these nodes.

    It assumes that room for each further member on a node costs as much as room for the first.
    """
    now = capacity.now.per_node[slots]
    lacking, gains = capacity.needed - int(now.sum()), after_eviction.per_node[slots] - now
    offers = [(prices[slot], gain) for slot, gain in zip(slots.tolist(), gains.tolist(), strict=True) if slot in prices]
    rank: tuple[float, ...] = ()
    work = 0.0
    for (its_rank, its_work), gain in sorted(offers):
        if lacking > 0 and gain > 0:
            rank, work, lacking = its_rank, work + its_work * min(gain, lacking), lacking - gain
    return _UNKNOWN if lacking > 0 else (rank, work)


def fewest_parts(fabric: Fabric, copies: Amounts, count: int, below: float) -> Mask | None:
    """Picks few domains below a tier that together fit `count` members, or returns None if there are none.

    It takes the domain with the most room again and again, until a single domain fits the remainder.
    """
    lower, copies = fabric.tiers < below, copies.copy()
    parts: list[int] = []
    while (room := fabric.sums(copies) * lower).any():
        if len(enough := np.flatnonzero(room >= count)):
            return fabric.mask([*parts, enough[np.lexsort((room[enough], fabric.tiers[enough]))[0]]])
        parts.append(int(room.argmax()))
        count -= int(room.max())
        copies[fabric.domains[parts[-1]].slots] = 0
    return None


def lowest_domains_around(fabric: Fabric, nodes: Mask, below: float) -> Mask | None:
    """Returns the lowest-tier domains that contain any of these nodes, or None if that tier is not below `below`."""
    touched = fabric.sums(nodes) > 0
    lowest = fabric.tiers[touched].min()
    return fabric.mask(np.flatnonzero(touched & (fabric.tiers == lowest))) if lowest < below else None
