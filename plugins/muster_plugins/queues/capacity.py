"""Shares as they are stated, in `spec.deserved`, on every level of a tree of queues."""

from collections.abc import Mapping

from muster.framework import Branch, View
from muster.model.resources import Resources, Tally
from muster_plugins.queues.limits import QueueLimits
from muster_plugins.queues.water_filling import fill, share_bounds


class Capacity(QueueLimits):
    def shares(self, view: View) -> Mapping[str, Resources]:
        shares: dict[str, Tally] = {}
        for branch in view.queues.root.children:
            _sum_up(branch, shares)
            _hand_down(branch, shares, view)
        return shares


def _sum_up(branch: Branch, shares: dict[str, Tally]) -> Tally:
    """A queue that states no share of a resource has those of the queues below it."""
    queue = branch.queue
    stated = Tally.of(_sum_up(child, shares) for child in branch.children) | queue.deserved
    shares[branch.name] = share = Tally()
    for resource in (*stated, *(name for name in branch.guarantee if name not in stated)):
        amount = stated.get(resource, 0)
        share.add({resource: max(min(amount, queue.capability.get(resource, amount)), branch.guaranteed(resource))})
    return share


def _hand_down(branch: Branch, shares: dict[str, Tally], view: View) -> None:
    """Children that state no share split, by weight, what their siblings leave of their parent's."""
    for resource, amount in shares[branch.name].items():
        silent = [
            child
            for child in branch.children
            if resource not in child.queue.deserved and not shares[child.name][resource]
        ]
        left = max(amount - sum(shares[child.name][resource] for child in branch.children), 0)
        for child, part in zip(
            silent, fill(left, [share_bounds(child, resource, view) for child in silent]), strict=True
        ):
            shares[child.name].add({resource: part})
    for child in branch.children:
        _hand_down(child, shares, view)
