"""Measures how long scheduling takes, in histograms that have Volcano's names."""

import time
from collections.abc import Iterator
from typing import TypeVar

from prometheus_client import CollectorRegistry, Histogram

from muster.engine.context import Stats
from muster.framework.scheduler_view import SchedulerView

_T = TypeVar("_T")


class Timings:
    def __init__(self, stats: Stats) -> None:
        self.registry = CollectorRegistry()
        self._stats = stats
        self._sessions = self._histogram("e2e", "A session.", 0.25)
        self._actions = self._histogram("action", "An action of a session.", 0.25, "action")
        self._plugins = self._histogram("plugin", "A plugin's shares, for a session.", 0.025, "plugin", "OnSession")
        self._waits = self._histogram("e2e_job", "From a gang's creation to its placement.", 32)

    def measure(self, step: Iterator[_T]) -> Iterator[_T]:
        """Yields the items of a step, and records the time spent in the step, without the pauses between its items."""
        spent: dict[str, float] = {}
        sessions, resumed = self._stats.counts["sessions"], time.perf_counter()
        for item in step:
            action = self._stats.action
            spent[action] = spent.get(action, 0.0) + time.perf_counter() - resumed
            yield item
            resumed = time.perf_counter()
        if self._stats.counts["sessions"] > sessions:
            self._sessions.observe(sum(spent.values()) * 1000)
            for action in filter(None, spent):
                self._actions.labels(action).observe(spent[action] * 1000)
        while self._stats.waits:
            self._waits.observe(max(self._stats.waits.pop(), 0) * 1000)

    def measure_shares(self, view: SchedulerView) -> None:
        """Times the one piece of work that a plugin does for a session as a whole. The view keeps the result."""
        tiers = view.profile.tiers
        for each in tiers.plugins:
            if each.plugin in list[object](tiers.sharers[:1]):
                began = time.perf_counter()
                _ = view.shares
                self._plugins.labels(each.name, "OnSessionOpen").observe((time.perf_counter() - began) * 1000)

    def _histogram(self, what: str, help_text: str, first_bucket: float, *labels: str) -> Histogram:
        name, buckets = f"volcano_{what}_scheduling_latency_milliseconds", [first_bucket * 2**n for n in range(20)]
        return Histogram(name, help_text, labels, registry=self.registry, buckets=buckets)
