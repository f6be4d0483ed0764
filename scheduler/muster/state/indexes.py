"""What plugins need to know of the pods on nodes, beyond amounts."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from muster.state.entries import Entry
from muster.state.nodes import Amounts


class Index(ABC):
    """Signed counts, which the ledger updates, undoes and audits.

    It is made on first use, with no arguments. It hears of every entry that takes or holds room. The audit
    may tell it of a removal before the matching addition, so the order of calls must not matter.
    """

    @abstractmethod
    def count(self, entry: Entry, slot: int, sign: int) -> None:
        """`sign` is 1 when the entry comes to the node in `slot`, and -1 when it goes."""

    @abstractmethod
    def agrees_with(self, recount: Self) -> bool:
        """Whether this says the same as a `blank` that has since been told of every entry."""

    def blank(self) -> Self:
        """An index of no entries that answers the same questions."""
        return type(self)()


class PerNode:
    """A number for each slot, however many nodes come later."""

    __slots__ = ("_values",)

    def __init__(self) -> None:
        self._values = np.zeros(0, np.int64)

    def add(self, slot: int, amount: int) -> None:
        if slot >= len(self._values):
            self.vector(slot + slot // 4 + 8)
        self._values[slot] += amount

    def vector(self, width: int) -> Amounts:
        """A live view. Don't modify it."""
        if width > len(self._values):
            self._values = np.concatenate((self._values, np.zeros(width - len(self._values), np.int64)))
        return self._values[:width]

    def __bool__(self) -> bool:
        return bool(self._values.any())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PerNode):
            return NotImplemented
        width = max(len(self._values), len(other._values))
        return np.array_equal(self.vector(width), other.vector(width))
