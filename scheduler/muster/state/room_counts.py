"""How many pods of each waiting size would fit, as running totals.

A pod that ends changes one node. Only that node is counted again, for all sizes in one vector step.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from muster.model.resources import Resources
from muster.state.nodes import Amounts, Mask, Nodes, Slots, copies_in
from muster.state.rows import Rows

_CELLS = 1 << 18
"""Sizes times nodes, in one vector step."""


class PodSize(NamedTuple):
    """All that counting knows of a waiting pod."""

    requests: Resources
    eligible: bytes
    """The mask of the nodes that it could use if other pods came or went."""
    per_node: int
    """At most how many such pods share a node."""


class RoomCounts:
    """The counts are upper bounds, since no placement rule is asked. A node that has changed is open to every size."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.sizes: Rows[PodSize] = Rows(per_node=int, in_room=int, in_free=int, gains=int)
        """`in_room` leaves held room out, `in_free` does not, and `gains` grows whenever a node can take more."""
        self._users: Counter[PodSize] = Counter()
        self._eligible = np.zeros((0, 0), np.bool_)
        self._room: dict[str, Amounts] = {}
        self._free: dict[str, Amounts] = {}
        self._held = np.zeros(0, np.bool_)
        self._changed_nodes: set[str] = set()

    def add(self, size: PodSize) -> int:
        """Starts counting a size, unless it is counted already, and returns its row. Call `update` first."""
        self._users[size] += 1
        if size in self.sizes:
            return self.sizes.row(size)
        for resource in size.requests.keys() - self._room.keys():
            self._room[resource], self._free[resource] = self._nodes.room(resource), self._nodes.free(resource)
        eligible = np.frombuffer(size.eligible, np.bool_)
        in_room, in_free = (
            np.minimum(copies_in(size.requests, amounts.__getitem__), size.per_node) * eligible
            for amounts in (self._room, self._free)
        )
        self._held |= in_free > in_room
        row = self.sizes.put(size, (size.per_node, in_room.sum(), in_free.sum(), 0), size.requests)
        self._resize()
        self._eligible[row] = eligible
        return row

    def remove(self, size: PodSize) -> None:
        self._users[size] -= 1
        if not self._users[size]:
            del self._users[size]
            self.sizes.remove(size)

    def note_node(self, name: str) -> None:
        """The Node object has changed, so other pods may be eligible for it now."""
        if self._users:
            self._changed_nodes.add(name)

    def update(self) -> None:
        """Brings the counts up to date with the nodes. Don't call it in the middle of an attempt."""
        nodes = self._nodes
        self._resize()
        room, free = ({name: read(name) for name in self._room} for read in (nodes.room, nodes.free))
        changed = opened = nodes.named(self._changed_nodes)
        for name in room:
            changed = changed | (room[name] != self._room[name]) | (free[name] != self._free[name])
        slots, step = np.flatnonzero(changed), max(_CELLS // max(len(self._eligible), 1), 1)
        for start in range(0, len(slots) if self._users else 0, step):
            self._recount(slots[start : start + step], room, free, opened)
        self._room, self._free = room, free
        self._changed_nodes.clear()

    def held(self) -> tuple[Slots, Amounts]:
        """The nodes on which only a hold keeps some size out, and for each size, how many more pods each would take."""
        slots = np.flatnonzero(self._held)
        more = self._copies(self._free, slots) - self._copies(self._room, slots)
        self._held[slots] = matters = more.any(axis=0)
        return slots[matters], more[:, matters]

    def _recount(self, slots: Slots, room: dict[str, Amounts], free: dict[str, Amounts], opened: Mask) -> None:
        room_before, free_before = self._copies(self._room, slots), self._copies(self._free, slots)
        self._eligible[:, slots[opened[slots]]] = True
        room_now, free_now = self._copies(room, slots), self._copies(free, slots)
        self.sizes["in_room"][:] += (room_now - room_before).sum(axis=1)
        self.sizes["in_free"][:] += (free_now - free_before).sum(axis=1)
        self.sizes["gains"][:] += (room_now > room_before * ~opened[slots]).any(axis=1)
        self._held[slots] = (free_now > room_now).any(axis=0)

    def _copies(self, amounts: dict[str, Amounts], slots: Slots) -> Amounts:
        """For each size and each of these nodes, how many pods fit in the amounts."""
        copies = self.sizes["per_node"][:, None] * self._eligible[:, slots]
        for resource in self.sizes.resources:
            each = self.sizes.amounts(resource)[:, None]
            fit = np.maximum(amounts[resource][slots], 0) // np.maximum(each, 1)
            np.minimum(copies, fit, out=copies, where=each > 0)
        return copies  # type: ignore[no-any-return]

    def _resize(self) -> None:
        rows, slots = len(self.sizes["live"]) - len(self._eligible), self._nodes.width - len(self._held)
        if rows or slots:
            self._eligible = np.pad(self._eligible, ((0, rows), (0, slots)))
            self._held = np.pad(self._held, (0, slots))
            self._room, self._free = (
                {name: np.pad(each, (0, slots)) for name, each in amounts.items()}
                for amounts in (self._room, self._free)
            )
