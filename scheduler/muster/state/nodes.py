"""Nodes as columns. A node has a slot, which is its position in every mask and vector."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from muster.model.charges import MODEL_LABEL, Dimension, is_scoped, models_by, unscoped
from muster.model.nodes import Node
from muster.model.resources import GPU, Resources, Tally
from muster.state.entries import LEAVING, Entry

Mask = NDArray[np.bool_]
Amounts = NDArray[np.int64]
Slots = NDArray[np.intp]

LARGEST = 2**50
"""A request is charged as at most this much, and a node has less, so int64 sums stay exact."""

_T = TypeVar("_T")
_CACHED_VALUES = 2048


class LabelColumn(NamedTuple):
    codes: Slots
    """For each slot, the position of its value in `values`, or -1 if it lacks the label."""
    values: dict[str, int]


class Nodes:
    def __init__(self, selector: Iterable[tuple[str, str]] = ()) -> None:
        self.version = 0
        self.width = 0
        self.total = Tally()
        """What the usable nodes have to allocate."""
        self.usable: Mask = np.zeros(0, np.bool_)
        """Nodes that exist, and that `--node-selector` leaves to us. Others may still have pods."""
        self.in_service: Mask = np.zeros(0, np.bool_)
        """The usable nodes that are ready and are not cordoned."""
        self.total_in_service = Tally()
        self.dimensions: tuple[Dimension, ...] = (models_by(MODEL_LABEL),)
        """Their scopes can be read like resources. The first is that of GPU models."""
        self.scoped_resources = frozenset({GPU})
        self._selector = tuple(selector)
        self._slots: dict[str, int] = {}
        self._vacant: list[int] = []
        self._names: list[str] = []
        self._nodes: list[Node | None] = []
        self._entries: list[dict[str, Entry]] = []
        self._rows: dict[str, int] = {}
        self._allocatable, self._used, self._leaving, self._held = (np.zeros((0, 0), np.int64) for _ in range(4))
        self._holds = 0
        self._cache: dict[Hashable, Any] = {}

    def __iter__(self) -> Iterator[tuple[int, Node]]:
        return ((slot, node) for slot, node in enumerate(self._nodes) if node)

    def slot(self, name: str) -> int | None:
        return self._slots.get(name)

    def name(self, slot: int) -> str:
        return self._names[slot]

    def at(self, slot: int) -> Node | None:
        return self._nodes[slot]

    def get(self, name: str) -> Node | None:
        return self._nodes[self._slots[name]] if name in self._slots else None

    def entries(self, slot: int) -> Iterable[Entry]:
        """Those that take or hold room there."""
        return self._entries[slot].values()

    def is_held(self, name: str) -> bool:
        """Whether any gang holds room on that node."""
        return bool(self._holds) and any(entry.holds_room for entry in self.entries(self._slots[name]))

    def lists(self, entry: Entry) -> bool:
        return entry.node in self._slots and self._entries[self._slots[entry.node]].get(entry.pod.uid) is entry

    def named(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(self.width, np.bool_)
        mask[[self._slots[name] for name in names if name in self._slots]] = True
        return mask

    @staticmethod
    def pack(mask: Mask) -> bytes:
        """Returns the mask as a small, immutable value, which a `Refusal` can keep."""
        return np.packbits(mask).tobytes()

    def unpack(self, packed: bytes) -> Mask:
        """Returns the usable nodes of a packed mask. No bytes at all stand for every usable node."""
        if not packed:
            return self.usable
        return self.usable & np.unpackbits(np.frombuffer(packed, np.uint8), count=self.width).view(np.bool_)

    def where(self, test: Callable[[Node], object]) -> Mask:
        return np.array([node is not None and bool(test(node)) for node in self._nodes], np.bool_)

    def label(self, key: str) -> LabelColumn:
        def compute() -> LabelColumn:
            values: dict[str, int] = {}
            found = (node.labels.get(key) if node else None for node in self._nodes)
            codes = [-1 if value is None else values.setdefault(value, len(values)) for value in found]
            return LabelColumn(np.array(codes, np.intp), values)

        return self.cached((LabelColumn, key), compute)

    def in_scope(self, name: str) -> Mask:
        """The nodes on which a resource is also charged under that name."""

        def compute() -> Mask:
            for dimension in self.dimensions:
                column, value = self.label(dimension.label), dimension.value_in(name)
                if value in column.values:
                    return np.equal(column.codes, column.values[value])
            return np.zeros(self.width, np.bool_)

        return self.cached((Dimension, name), compute)

    def set_dimensions(self, dimensions: tuple[Dimension, ...]) -> None:
        """Only the ledger calls this."""
        self.dimensions, self.scoped_resources = dimensions, frozenset(each.resource for each in dimensions)
        self._changed()

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A value that depends only on the Node objects, kept until one changes. Don't modify it."""
        if key in self._cache:
            value = self._cache.pop(key)
        else:
            value = compute()
            if len(self._cache) >= _CACHED_VALUES:
                del self._cache[next(iter(self._cache))]
        self._cache[key] = value
        return cast(_T, value)

    def allocatable(self, resource: str) -> Amounts:
        return self._row(self._allocatable, resource)

    def used(self, resource: str) -> Amounts:
        return self._row(self._used, resource)

    def held(self, resource: str) -> Amounts:
        return self._row(self._held, resource)

    def leaving(self, resource: str) -> Amounts:
        return self._row(self._leaving, resource)

    def free(self, resource: str) -> Amounts:
        """What no pod takes now. It is negative where allocatable has fallen below what is in use."""
        return self.allocatable(resource) - self.used(resource)

    def room(self, resource: str) -> Amounts:
        """What is free, and is not needed by holds. They take the room of leaving pods first."""
        room = self.free(resource)
        if self._holds:
            room -= np.maximum(self._row(self._held, resource) - self._row(self._leaving, resource), 0)
        return room

    def room_at(self, slot: int, resource: str) -> int:
        if (row := self._rows.get(resource)) is None:
            return 0
        held = max(self._held.item(row, slot) - self._leaving.item(row, slot), 0)
        return int(self._allocatable.item(row, slot) - self._used.item(row, slot) - held)

    def spare(self, resource: str) -> Amounts:
        """What is free, less all that is held. Each pod that goes adds to it, which is not so of `room`."""
        return self.free(resource) - self.held(resource)

    def spare_at(self, slot: int, resource: str) -> int:
        if (row := self._rows.get(resource)) is None:
            return 0
        return int(self._allocatable.item(row, slot) - self._used.item(row, slot) - self._held.item(row, slot))

    def total_room(self, resource: str, later: bool = False) -> int:
        """The room on all nodes in service: now, or once the pods that are leaving have gone."""
        return positive_sum(self.room_later(resource) if later else self.room(resource), self.in_service)

    def room_later(self, resource: str) -> Amounts:
        """The room that there will be once the pods that are leaving have gone."""
        return self.free(resource) + self._row(self._leaving, resource) - self.held(resource)

    def put(self, name: str, node: Node | None) -> None:
        slot = self._slot_for(name)
        self._count_node(slot, -1)
        self._nodes[slot] = node
        self._allocatable[:, slot] = 0
        self.usable[slot] = node is not None and self._selects(node)
        self.in_service[slot] = node is not None and self.usable[slot] and node.in_service
        if node:
            for resource, amount in node.allocatable.items():
                if resource not in self._rows:
                    self._add_row(resource)
                self._allocatable[self._rows[resource], slot] = min(amount, LARGEST - 1)
        self._count_node(slot, 1)
        self._changed()

    def _count_node(self, slot: int, sign: int) -> None:
        if (node := self._nodes[slot]) and self.usable[slot]:
            self.total.add(node.allocatable, sign)
            if self.in_service[slot]:
                self.total_in_service.add(node.allocatable, sign)

    def count(self, entry: Entry, sign: int) -> None:
        """Adds an entry to its node's totals, or takes it away. Only the ledger calls this."""
        slot = self._slot_for(entry.node)
        if sign > 0:
            self._entries[slot][entry.pod.uid] = entry
        else:
            self._entries[slot].pop(entry.pod.uid, None)
        self._holds += sign * entry.holds_room
        self._charge(slot, entry, sign, entry.pod.shape.requests)

    def vacate(self, name: str) -> None:
        """Frees the slot of a node that is gone, once its pods are gone too."""
        slot = self._slots.get(name)
        if slot is not None and not self._nodes[slot] and not self._entries[slot]:
            self._vacant.append(self._slots.pop(name))

    def recount(self, slot: int) -> bool:
        """Counts one node from its entries, and says whether the columns agreed."""
        tables = self._used, self._leaving, self._held
        before = [table[:, slot].tolist() for table in tables]
        for table in tables:
            table[:, slot] = 0
        for entry in self.entries(slot):
            self._charge(slot, entry, 1, entry.pod.shape.requests)
        return before == [table[:, slot].tolist() for table in tables]

    def _charge(self, slot: int, entry: Entry, sign: int, requests: Resources) -> None:
        if entry.holds_room:
            tables: tuple[Amounts, ...] = (self._held,)
        else:
            tables = (self._used, self._leaving) if entry.state is LEAVING else (self._used,)
        for resource, amount in requests.items():
            # Only nodes add rows, so made-up resource names cost nothing.
            if (row := self._rows.get(resource)) is not None:
                for table in tables:
                    table[row, slot] += sign * min(amount, LARGEST)

    def _row(self, table: Amounts, resource: str) -> Amounts:
        row = self._rows.get(resource)
        if row is not None:
            return table[row]  # type: ignore[no-any-return]
        if is_scoped(resource):
            return self._row(table, unscoped(resource)) * self.in_scope(resource)
        return np.zeros(self.width, np.int64)

    def _selects(self, node: Node) -> bool:
        return not self._selector or any(node.labels.get(key) == value for key, value in self._selector)

    def _slot_for(self, name: str) -> int:
        if (slot := self._slots.get(name)) is None:
            if not self._vacant:
                self._widen(max(8, self.width // 8))
            slot = self._slots[name] = self._vacant.pop()
            self._names[slot] = name
        return slot

    def _widen(self, more: int) -> None:
        self._vacant += reversed(range(self.width, self.width + more))
        self.width += more
        self._names += [""] * more
        self._nodes += [None] * more
        self._entries += ({} for _ in range(more))
        self.usable = np.pad(self.usable, (0, more))
        self.in_service = np.pad(self.in_service, (0, more))
        self._pad(rows=0, slots=more)
        self._changed()

    def _add_row(self, resource: str) -> None:
        if len(self._rows) == len(self._used):
            self._pad(rows=max(4, len(self._rows) // 2), slots=0)
        self._rows[resource] = len(self._rows)
        for slot, entries in enumerate(self._entries):
            for entry in entries.values():
                if amount := entry.pod.shape.requests.get(resource):
                    self._charge(slot, entry, 1, Resources({resource: amount}))

    def _pad(self, rows: int, slots: int) -> None:
        self._allocatable, self._used, self._leaving, self._held = (
            np.pad(table, ((0, rows), (0, slots)))
            for table in (self._allocatable, self._used, self._leaving, self._held)
        )

    def _changed(self) -> None:
        self.version += 1
        self._cache.clear()


def positive_sum(amounts: Amounts, among: Mask) -> int:
    """Adds up the amounts of these nodes. A node that is overfull counts as 0."""
    return int(np.maximum(amounts, 0) @ among)


def copies_in(requests: Resources, room: Callable[[str], Amounts]) -> Amounts:
    """How many pods with these requests fit in each node's room."""
    fit = [room(resource) // min(amount, LARGEST) for resource, amount in requests.items()]
    return np.maximum(np.minimum.reduce(fit), 0)  # type: ignore[no-any-return]
