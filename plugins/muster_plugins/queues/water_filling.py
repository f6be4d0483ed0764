"""Splits an amount among queues by weight, between a floor and a ceiling for each. This is known as water-filling."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.framework import Branch, View


class ShareBounds(NamedTuple):
    weight: int
    floor: int
    ceiling: int


def share_bounds(branch: Branch, resource: str, view: View) -> ShareBounds:
    """A queue takes at least its guarantee, and at most what it wants and may have."""
    account = view.account(branch.name)
    wanted = account.against_share(resource) + max(
        account.waiting[resource], account.owes(resource) if account.owed else 0
    )
    floor = branch.guaranteed(resource)
    return ShareBounds(
        branch.queue.weight, floor, max(min(wanted, branch.queue.capability.get(resource, wanted)), floor)
    )


def schedulable_total(resource: str, view: View) -> int:
    """What the nodes have of a resource, less what other schedulers' pods take of it."""
    everyone, nodes = view.account(view.queues.root.name), view.nodes
    foreign = int(nodes.used(resource)[nodes.usable].sum()) - everyone.used[resource] - everyone.leaving[resource]
    return max(nodes.total[resource] - max(foreign, 0), 0)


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
