"""The pods that could be got out of a gang's way, with an estimate of what each would cost.

Everything here is a vector step over all of them. The search then visits the nodes in the order of these estimates,
and works out exact costs only for the first few.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from muster.framework.points import Cost, Scores
from muster.framework.view import View
from muster.model.resources import Resources
from muster.state.entries import Entry
from muster.state.nodes import LARGEST, Amounts, Mask, Slots, copies_in


class Clearing(NamedTuple):
    """What it takes to free some amounts on each node, if its cheapest pods go first."""

    needed: Slots
    """The positions of the candidates that must go, by node and then cheapest first."""
    enough: Mask
    """The nodes on which the amounts can be freed."""


class Prices(NamedTuple):
    """Nodes from the cheapest, each with the highest rank and the total work of the pods that would go."""

    slots: Slots
    ranks: Scores
    work: Scores

    def by_slot(self, within: Mask) -> dict[int, Cost]:
        slots, ranks, work = (column[within[self.slots]].tolist() for column in self)
        return dict(zip(slots, zip(zip(ranks), work, strict=True), strict=True))


class Candidates:
    def __init__(self, view: View, rows: Slots, ranks: Scores, work: Scores) -> None:
        """`rows` are rows of the ledger's table of pods. A lower rank is cheaper, and then less work."""
        self._view, self._table, self._nodes = view, view.ledger.pods, view.nodes
        self.rows, self.ranks, self.work = rows, ranks, work
        self.slots: Slots = self._table["slot"][rows]
        self._room: dict[str, Amounts] = {}
        self._prices: dict[Resources, Prices] = {}

    def room(self, resource: str) -> Amounts:
        """What each node would gain if they all went."""
        if resource not in self._room:
            sums = np.bincount(self.slots, self._table.amounts(resource)[self.rows], self._nodes.width)
            self._room[resource] = np.minimum(sums, LARGEST).astype(np.int64)
        return self._room[resource]

    def room_without(self, resource: str) -> Amounts:
        """At most how much room each node would have if they all went."""
        most: Amounts = np.maximum(self._nodes.room(resource), self._nodes.spare(resource) + self.room(resource))
        return most

    def on(self, slot: int) -> list[Entry]:
        return [self._table.entry(row) for row in self.rows[self.slots == slot].tolist()]

    def within(self, nodes: Mask) -> "Candidates":
        chosen = np.flatnonzero(nodes[self.slots])
        return Candidates(self._view, self.rows[chosen], self.ranks[chosen], self.work[chosen])

    def by_price_on(self, slot: int) -> Iterator[tuple[float, float, Resources]]:
        """The rank, the work and the requests of each candidate on that node, cheapest first."""
        order, slots, _ = self._by_node
        for each in order[slots.searchsorted(slot) : slots.searchsorted(slot, "right")].tolist():
            yield (
                self.ranks.item(each),
                self.work.item(each),
                self._table.entry(self.rows.item(each)).pod.shape.requests,
            )

    def cheapest_first(self, among: Mask) -> Iterator[Entry]:
        """`among` has a value for each candidate."""
        chosen = np.flatnonzero(among)
        return map(self._table.entry, self.rows[chosen[np.lexsort((self.work[chosen], self.ranks[chosen]))]].tolist())

    def clearing(self, lacking: Mapping[str, Amounts]) -> Clearing:
        order, slots, first = self._by_node
        rows = self.rows[order]
        needed, enough = np.zeros(len(order), np.bool_), np.ones(self._nodes.width, np.bool_)
        for resource, amounts in lacking.items():
            if (amounts > 0).any():
                own = self._table.amounts(resource)[rows]
                earlier = np.cumsum(own) - own
                needed |= (earlier - earlier[first] < amounts[slots]) & (own > 0)
                enough &= self.room(resource) >= amounts
        return Clearing(order[needed], enough)

    def prices(self, requests: Resources) -> Prices:
        """The cost of room for one more pod with these requests, as the nodes were when it was first asked for."""
        if requests not in self._prices:
            spare, width = self._nodes.spare, self._nodes.width
            wanted = copies_in(requests, self._nodes.room) + 1
            needed, enough = self.clearing(
                {name: wanted * min(amount, LARGEST) - spare(name) for name, amount in requests.items()}
            )
            ranks = np.full(width, -np.inf)
            ranks[self.slots[needed]] = self.ranks[needed]  # The last of each node is its dearest.
            work = np.bincount(self.slots[needed], self.work[needed], width).astype(np.float64)
            slots = np.flatnonzero(enough)
            slots = slots[np.lexsort((work[slots], ranks[slots]))]
            self._prices[requests] = Prices(slots, ranks[slots], work[slots])
        return self._prices[requests]

    @cached_property
    def _by_node(self) -> tuple[Slots, Slots, Slots]:
        """The candidates by node and then cheapest first, their nodes, and where each one's node begins."""
        order = np.lexsort((self.work, self.ranks, self.slots))
        slots = self.slots[order]
        counts = np.bincount(slots, minlength=self._nodes.width)
        return order, slots, (np.cumsum(counts) - counts)[slots]
