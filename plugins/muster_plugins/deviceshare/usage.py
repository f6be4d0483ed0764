"""What the pods on each node have of its cards."""

from collections import Counter, defaultdict
from typing import Self

import numpy as np

from muster.framework import Entry, Index, Nodes, State
from muster.model.vgpu import CardRequest, VgpuAssignment
from muster_plugins.deviceshare.cards import Cards, Inventory

_STAYING, _LEAVING, _HELD = range(3)


def assignment_of(entry: Entry) -> VgpuAssignment | None:
    return next((grant for grant in entry.grants if isinstance(grant, VgpuAssignment)), None)


class CardUsage(Index):
    """Counts shares by their card's uuid, so a node may list its cards in any order, or be seen after its pods."""

    def __init__(self) -> None:
        self._shares: defaultdict[int, Counter[tuple[int, str, CardRequest]]] = defaultdict(Counter)
        self._inventory: Inventory | None = None
        self._taken = np.zeros((3, 0, 0), np.int64)
        self._changed: set[int] = set()

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        if (vgpu := entry.pod.shape.vgpu) and (assignment := assignment_of(entry)):
            kind = _HELD if entry.holds_room else _LEAVING if entry.state is State.LEAVING else _STAYING
            counts = self._shares[slot]
            for uuid, request in assignment.shares(vgpu):
                counts[kind, uuid, request] += sign
                if not counts[kind, uuid, request]:
                    del counts[kind, uuid, request]
            self._changed.add(slot)

    def agrees_with(self, recount: Self) -> bool:
        return all(self._shares[slot] == recount._shares[slot] for slot in {*self._shares, *recount._shares})

    def room(self, nodes: Nodes) -> Cards:
        """What is free, and is not needed by holds. As on a node, they take the room of leaving pods first."""
        inventory = Inventory.of(nodes)
        empty = inventory.empty
        if inventory is not self._inventory:
            self._inventory, self._changed = inventory, set(self._shares)
            self._taken = np.zeros((3, *empty.size.shape), np.int64)
        for slot in self._changed:
            self._recount(slot, inventory)
        self._changed.clear()
        containers, memory, cores = self._taken
        return empty._replace(
            containers=containers.copy(),
            slots=empty.slots - containers,
            memory=empty.memory - memory,
            cores=empty.cores - cores,
        )

    def _recount(self, slot: int, inventory: Inventory) -> None:
        columns = {card.uuid: column for column, card in enumerate(inventory.registered[slot])}
        totals = np.zeros((3, 3, self._taken.shape[2]), np.int64)
        for (kind, uuid, request), count in self._shares[slot].items():
            if (column := columns.get(uuid)) is not None:
                memory = request.memory_on(inventory.registered[slot][column].memory)
                totals[kind, :, column] += (count, count * memory, count * request.cores)
        self._taken[:, slot] = totals[_STAYING] + np.maximum(totals[_LEAVING], totals[_HELD])
