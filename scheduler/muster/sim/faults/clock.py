"""Simulated time, and the seeded generator that all randomness comes from."""

import heapq
import itertools
import random
from collections.abc import Callable
from typing import Any

START = 1_800_000_000.0


class Rng(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability


class Clock:
    def __init__(self, trace: Callable[[str], None] | None) -> None:
        self.now = START
        self._trace = trace
        self._calls: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = itertools.count()

    def after(self, seconds: float, call: Callable[..., None], *arguments: Any) -> None:
        self.at(self.now + seconds, call, *arguments)

    def at(self, time: float, call: Callable[..., None], *arguments: Any) -> None:
        """Calls that are due at the same time are made in the order in which they were asked for."""
        heapq.heappush(self._calls, (max(time, self.now), next(self._order), call, arguments))

    def run_until(self, time: float) -> None:
        while self._calls and self._calls[0][0] <= time:
            self.now, _, call, arguments = heapq.heappop(self._calls)
            call(*arguments)
        self.now = time

    def note(self, *words: object) -> None:
        if self._trace:
            self._trace(" ".join((f"{self.now - START:9.3f}", *map(str, words))))
