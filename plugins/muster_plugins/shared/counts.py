"""Signed counts in dicts. A count of 0 is removed, so the dicts stay small and equal counts compare equal."""

from collections.abc import Hashable
from typing import TypeVar

_K = TypeVar("_K", bound=Hashable)
_L = TypeVar("_L", bound=Hashable)


def bump(counts: dict[_K, int], key: _K, amount: int) -> None:
    if total := counts.get(key, 0) + amount:
        counts[key] = total
    else:
        del counts[key]


def bump_in(table: dict[_K, dict[_L, int]], row: _K, key: _L, amount: int) -> None:
    counts = table.setdefault(row, {})
    bump(counts, key, amount)
    if not counts:
        del table[row]
