"""Splits an amount among queues by weight, between a floor and a ceiling for each. This is known as water-filling."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.framework import Branch

_FINENESS = 1024
"""Weights are scaled by this, so that a fraction of one is still a whole number."""


class ShareBounds(NamedTuple):
    weight: int
    floor: int
    ceiling: int


def share_bounds(branch: Branch, resource: str, wanted: int, factor: float = 1.0) -> ShareBounds:
    """A queue takes at least its guarantee, and at most what it wants and may have."""
    queue = branch.queue
    ceiling = min(wanted, queue.capability.get(resource, wanted))
    floor = branch.guaranteed(resource) if branch.guarantee or branch.guaranteed_below else 0
    return ShareBounds(round(queue.weight * factor * _FINENESS), floor, max(ceiling, floor))


def fill(amount: int, vessels: Sequence[ShareBounds]) -> list[int]:
    """Each gets its weight times one common level, kept between its floor and its ceiling."""
    if sum(each.ceiling for each in vessels) <= amount:
        return [each.ceiling for each in vessels]
    # A share starts to rise at floor / weight, and is full at ceiling / weight.
    turns = [(each.floor / each.weight, -each.floor, each.weight) for each in vessels if each.floor < each.ceiling]
    turns += [(each.ceiling / each.weight, each.ceiling, -each.weight) for each in vessels if each.floor < each.ceiling]
    still, rising = sum(each.floor for each in vessels), 0
    for level, to_still, to_rising in sorted(turns):
        if still + level * rising >= amount:
            break
        still, rising = still + to_still, rising + to_rising
    spare = max(amount - still, 0)
    return [min(max(spare * each.weight // rising if rising else 0, each.floor), each.ceiling) for each in vessels]
