"""In which order to try domains, and which part of a wide one to try first."""

from collections.abc import Mapping
from math import inf

import numpy as np

from muster.framework import Amounts, Cost, Mask, Slots
from muster_plugins.topology.constrained_group import CapacityEstimate, DomainCapacity
from muster_plugins.topology.fabric import Fabric

_UNKNOWN: Cost = ((inf,), inf)


def closest_first(fabric: Fabric, capacity: DomainCapacity, allowed: Mask, candidates: Mask) -> list[int]:
    """The lowest tier, and there the least room.

    The first members settle where the rest may go, so room for those above the minimum comes before both.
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
    """Of making room among these nodes, if each further member on a node cost as much as the first."""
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
    """Few domains below a tier that take `count` together: the roomiest, until one takes what is left."""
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
    """The domains of the lowest tier that have any of these nodes, if that tier is below the one given."""
    touched = fabric.sums(nodes) > 0
    lowest = fabric.tiers[touched].min()
    return fabric.mask(np.flatnonzero(touched & (fabric.tiers == lowest))) if lowest < below else None
