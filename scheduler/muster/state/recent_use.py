"""What each queue has used lately: an average over a past that decays with a half-life."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from muster.model.objects import Time
from muster.model.resources import Resources, Tally

_NEGLIGIBLE = 1e-6

Averages = dict[str, float]


@dataclass(slots=True)
class _Queue:
    time: Time
    averages: Averages = field(default_factory=dict)
    rates: Tally = field(default_factory=Tally)


class RecentUse:
    def __init__(self) -> None:
        self.half_life: float | None = None
        """Without one, nothing is remembered."""
        self._queues: dict[str, _Queue] = {}

    def change(self, name: str, amounts: Resources, sign: int, now: Time) -> None:
        queue = self._queues.get(name) or self._queues.setdefault(name, _Queue(now))
        queue.time, queue.averages = max(now, queue.time), self._at(queue, now)
        queue.rates.add(amounts, sign)
        if not (queue.rates or queue.averages):
            del self._queues[name]

    def by_queue(self, now: Time) -> dict[str, Averages]:
        """Forgets the idle queues whose past has decayed to nothing."""
        found = {name: averages for name, queue in self._queues.items() if (averages := self._at(queue, now))}
        self._queues = {name: queue for name, queue in self._queues.items() if queue.rates or name in found}
        return found

    def restore(
        self, stored: Mapping[str, Averages], rates: Mapping[str, Mapping[str, float]], since: Time, now: Time
    ) -> None:
        """Takes over averages that were stored at an earlier time, with the rates that held from then."""
        for name in {*self._queues, *stored, *rates}:
            queue = self._queues.setdefault(name, _Queue(now))
            queue.time, queue.averages = now, self._decayed(stored.get(name, {}), rates.get(name, {}), now - since)

    def _at(self, queue: _Queue, now: Time) -> Averages:
        return self._decayed(queue.averages, queue.rates, now - queue.time)

    def _decayed(self, averages: Averages, rates: Mapping[str, float], seconds: float) -> Averages:
        if not self.half_life:
            return {}
        kept = 0.5 ** (max(seconds, 0) / self.half_life)
        amounts = (
            (name, averages.get(name, 0) * kept + rates.get(name, 0) * (1 - kept)) for name in {**averages, **rates}
        )
        return {name: amount for name, amount in amounts if amount > _NEGLIGIBLE}
