"""Shares as they are stated, in `spec.deserved`, on every level of a tree of queues."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from muster.framework import Branch, View
from muster.model.charges import is_model
from muster.model.resources import GPU, Resources, Tally
from muster.quota.demand import demand
from muster_plugins.queues.limits import QueueLimits
from muster_plugins.queues.water_filling import fill, share_bounds


class _Split(NamedTuple):
    """Children that state no share of a resource split, by weight, what their siblings leave of their parent's."""

    parent: str
    resource: str
    stated: int
    silent: list[Branch]


class Capacity(QueueLimits):
    def shares(self, view: View) -> Mapping[str, Resources]:
        stated, splits = view.queues.cached(Capacity, lambda: _read_tree(view.queues.root))
        shares = dict(stated)
        for parent, resource, taken, silent in splits:
            if (left := shares[parent][resource] - taken) > 0:
                bounds = [share_bounds(child, resource, demand(child, resource, view)) for child in silent]
                for child, part in zip(silent, fill(left, bounds), strict=True):
                    if part:
                        shares[child.name] = Resources(shares[child.name], **{resource: part})
        return shares


def _read_tree(root: Branch) -> tuple[dict[str, Resources], list[_Split]]:
    """Returns the shares that follow from the Queues alone, and the splits that depend on the work, parents first."""
    stated: dict[str, Resources] = {}
    for branch in root.children:
        _sum_up(branch, stated)
    return stated, [split for branch in root.children for split in _splits(branch, (), stated)]


def _sum_up(branch: Branch, shares: dict[str, Resources]) -> Resources:
    """A queue that states no share of a resource has those of the queues below it. Its GPUs include its models."""
    queue = branch.queue
    stated = Tally.of(_sum_up(child, shares) for child in branch.children) | queue.deserved
    if of_models := sum(amount for name, amount in stated.items() if is_model(name)):
        stated[GPU] = queue.deserved.get(GPU, max(stated.get(GPU, 0), of_models))
    shares[branch.name] = share = Tally()
    for resource in (*stated, *(name for name in branch.guarantee if name not in stated)):
        amount = stated.get(resource, 0)
        share.add({resource: max(min(amount, queue.capability.get(resource, amount)), branch.guaranteed(resource))})
    return share


def _splits(branch: Branch, inherited: Collection[str], stated: Mapping[str, Resources]) -> Iterator[_Split]:
    resources = dict.fromkeys((*stated[branch.name], *inherited))
    for resource in resources:
        amounts = {child: stated[child.name][resource] for child in branch.children}
        if silent := [
            child for child, amount in amounts.items() if not amount and resource not in child.queue.deserved
        ]:
            yield _Split(branch.name, resource, sum(amounts.values()), silent)
    for child in branch.children:
        yield from _splits(child, resources, stated)
