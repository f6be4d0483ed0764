"""Shares as they are stated, in `spec.deserved`, on every level of a tree of queues."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from muster.framework import Arguments, Branch, View
from muster.model.charges import is_model
from muster.model.resources import GPU, NOTHING, Resources, Tally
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
    def __init__(self, arguments: Arguments) -> None:
        super().__init__(arguments)
        arguments.always_on("capacity.DynamicResourceAllocationEnable")
        arguments.always_on("capacity.DRAConsumableCapacityEnable")

    def shares(self, view: View) -> Mapping[str, Resources]:
        shares = self._deserved(view)
        if self.half_life:
            self._shift(view.queues.root, dict(shares), shares, view)
        return shares

    def past_fullness(self, view: View) -> Mapping[str, float]:
        return {
            name: max((view.recent_use(name).get(each, 0) / due for each, due in share.items() if due), default=0.0)
            for name, share in self._deserved(view).items()
        }

    def _shift(
        self, parent: Branch, deserved: Mapping[str, Resources], shares: dict[str, Resources], view: View
    ) -> None:
        """Siblings that have work divide the sum of their shares anew, in favour of those that have used less."""
        active = [each for each in parent.children if view.account(each.name).gangs]
        shares |= {each.name: Resources() for each in active}
        for resource in dict.fromkeys(name for each in active for name in deserved[each.name]):
            owners = [each for each in active if deserved[each.name][resource]]
            whole = sum(deserved[each.name][resource] for each in owners)
            if above := deserved.get(parent.name, NOTHING)[resource]:
                whole = whole * shares[parent.name][resource] // above
            weights = (
                round(1024 * deserved[each.name][resource] * self.past_factor(each.name, view)) for each in owners
            )
            bounds = [
                share_bounds(each, resource, whole)._replace(weight=w) for each, w in zip(owners, weights, strict=True)
            ]
            for each, amount in zip(owners, fill(whole, bounds), strict=True):
                shares[each.name][resource] = amount
        for each in active:
            self._shift(each, deserved, shares, view)

    def _deserved(self, view: View) -> dict[str, Resources]:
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
