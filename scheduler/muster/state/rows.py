"""Records kept as columns, so that one vector step can ask a question of all of them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from muster.state.nodes import LARGEST, Amounts

_K = TypeVar("_K", bound=Hashable)


class Rows(Generic[_K]):
    """Each key has a row, with a value for every field and an amount of every resource.

    A vacant row is all zeros, so its field `live` is false.
    """

    def __init__(self, **fields: type) -> None:
        self._records = np.zeros(0, np.dtype([("live", bool), *fields.items()], align=True))
        self._blank = np.zeros((), self._records.dtype)
        self._amounts: dict[str, Amounts] = {}
        self._rows: dict[_K, int] = {}
        self._keys: list[_K | None] = []
        self._vacant: list[int] = []

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: _K) -> bool:
        return key in self._rows

    def __getitem__(self, field: str) -> NDArray[Any]:
        """A live view of one field. It is valid until a key is added."""
        return self._records[field]

    @property
    def resources(self) -> Iterable[str]:
        return self._amounts.keys()

    def amounts(self, resource: str) -> Amounts:
        return self._amounts[resource] if resource in self._amounts else np.zeros(len(self._records), np.int64)

    def row(self, key: _K) -> int:
        return self._rows[key]

    def key(self, row: int) -> _K:
        return cast(_K, self._keys[row])

    def put(self, key: _K, values: tuple[object, ...], amounts: Mapping[str, int]) -> int:
        """Adds or replaces a record, and returns its row. `values` are in the order of the fields."""
        if (row := self._rows.get(key)) is None:
            if not self._vacant:
                self._grow()
            row = self._rows[key] = self._vacant.pop()
            self._keys[row] = key
        self._records[row] = (True, *values)
        for resource in amounts.keys() - self._amounts.keys():
            self._amounts[resource] = np.zeros(len(self._records), np.int64)
        for resource, column in self._amounts.items():
            column[row] = min(amounts.get(resource, 0), LARGEST)
        return row

    def remove(self, key: _K) -> None:
        if (row := self._rows.pop(key, None)) is not None:
            self._records[row], self._keys[row] = self._blank, None
            for column in self._amounts.values():
                column[row] = 0
            self._vacant.append(row)

    def _grow(self) -> None:
        size = len(self._records)
        more = max(size // 4, 8)
        self._records = np.concatenate((self._records, np.zeros(more, self._records.dtype)), dtype=self._records.dtype)
        self._amounts = {resource: np.pad(column, (0, more)) for resource, column in self._amounts.items()}
        self._keys += [None] * more
        self._vacant += reversed(range(size, size + more))


class Codes(dict[str, int]):
    """Numbers names in the order in which they are first looked up, so that a field can hold one."""

    def __missing__(self, name: str) -> int:
        code = self[name] = len(self)
        return code
