"""Estimates how much a group could evict, so that it can be admitted before it has pods to evict for."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from muster.framework.profile import PREEMPTABLE, RECLAIMABLE
from muster.framework.view import View
from muster.model.resources import NOTHING, Tally
from muster.state.entries import Entry
from muster.state.gangs import Account, Gang
from muster.state.nodes import LARGEST, Amounts
from muster.state.tree import Branch


class Evictable:
    """The pods that a group may preempt, or reclaim for the resources that it lacks, added up by node and by queue."""

    def __init__(self, gang: Gang, lacking: Collection[str], view: View) -> None:
        self._view = view
        self._parts: list[_Victims] = []
        if not view.may_evict(gang):
            return
        if view.has_action("preempt"):
            self._add((gang.queue, gang.priority), _preemptable(gang, view))
        if view.has_action("reclaim"):
            for branch in _reclaimable_queues(gang, lacking, view):
                self._add((branch.name, None), _reclaimable(branch, view))

    def __bool__(self) -> bool:
        return bool(self._parts)

    def on_nodes(self, resource: str) -> Amounts:
        return sum((part.on_nodes(resource) for part in self._parts), np.zeros(self._view.nodes.width, np.int64))

    def in_queue(self, queue: str, resource: str) -> int:
        return sum(part.by_account[self._view.account(queue)][resource] for part in self._parts)

    def _add(self, key: tuple[str, int | None], entries: Iterator[Entry]) -> None:
        view = self._view
        if (part := view.memo((_Victims, key, view.nodes.version), lambda: _Victims(entries, view))).by_account:
            self._parts.append(part)


class _Victims:
    def __init__(self, entries: Iterator[Entry], view: View) -> None:
        self.by_account: defaultdict[Account, Tally] = defaultdict(Tally)
        self._width = view.nodes.width
        self._by_node: dict[str, Amounts] = {}
        for entry in entries:
            requests, slot = entry.pod.shape.requests, view.nodes.slot(entry.node)
            for account in view.ledger.gangs[entry.gang].accounts if entry.gang else ():
                self.by_account[account].add(requests)
            for resource, amount in requests.items():
                self.on_nodes(resource)[slot] += min(amount, LARGEST)

    def on_nodes(self, resource: str) -> Amounts:
        if resource not in self._by_node:
            self._by_node[resource] = np.zeros(self._width, np.int64)
        return self._by_node[resource]


def _preemptable(gang: Gang, view: View) -> Iterator[Entry]:
    """The work of lower priority in its queue, and the members above their minimum of gangs of its own priority."""
    for other in view.account(gang.queue).gangs.values():
        if other.placed and other.priority <= gang.priority:
            spare = len(other.placed) + other.succeeded - other.min_member
            if other.priority < gang.priority or spare > 0:
                allowed = (entry for entry in other.placed.values() if view.veto(entry, PREEMPTABLE) is None)
                yield from allowed if other.priority < gang.priority else islice(allowed, spare)


def _reclaimable(branch: Branch, view: View) -> Iterator[Entry]:
    for other in view.account(branch.name).gangs.values():
        yield from (entry for entry in other.placed.values() if view.veto(entry, RECLAIMABLE) is None)


def _reclaimable_queues(gang: Gang, lacking: Collection[str], view: View) -> Iterator[Branch]:
    """The leaves that are above their share, as far up the tree as the gang's own branch stays within its share."""
    lacking = [name for name in lacking if name in view.shares.get(gang.queue, NOTHING)]
    for own in view.queues[gang.queue].lineage():
        account, share = view.account(own.name), view.shares.get(own.name, NOTHING)
        promised = Tally.of(owed for debtor, owed in account.owed.items() if not debtor.refused)
        wanted = promised.plus(gang.min_resources)
        if own.parent is None or any(account.against_share(name) + wanted[name] > share[name] for name in lacking):
            return
        for sibling in own.parent.children:
            if sibling is not own:
                yield from _leaves_above_share(sibling, lacking, view)


def _leaves_above_share(branch: Branch, resources: Collection[str], view: View) -> Iterator[Branch]:
    account, share = view.account(branch.name), view.shares.get(branch.name, NOTHING)
    if branch.queue.reclaimable and any(account.against_share(name) > share[name] for name in resources):
        if not branch.children:
            yield branch
        for child in branch.children:
            yield from _leaves_above_share(child, resources, view)
