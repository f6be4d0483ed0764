"""Deadlines, one for each key."""

import heapq
import itertools
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from muster.model.objects import Time

_K = TypeVar("_K", bound=Hashable)


class Timers(Generic[_K]):
    def __init__(self) -> None:
        self._times: dict[_K, Time] = {}
        self._heap: list[tuple[Time, int, _K]] = []
        self._order = itertools.count()

    def set(self, key: _K, time: Time) -> None:
        """Sets the key's deadline, unless it has an earlier one already."""
        if time < self._times.get(key, float("inf")):
            self._times[key] = time
            heapq.heappush(self._heap, (time, next(self._order), key))

    def cancel(self, key: _K) -> None:
        if self._times.pop(key, None) is not None and len(self._heap) > 2 * len(self._times) + 64:
            self._heap = [each for each in self._heap if self._times.get(each[2]) == each[0]]
            heapq.heapify(self._heap)

    def next(self) -> Time | None:
        while self._heap and self._times.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def due(self, now: Time) -> Iterator[_K]:
        while (time := self.next()) is not None and time <= now:
            key = heapq.heappop(self._heap)[2]
            del self._times[key]
            yield key
