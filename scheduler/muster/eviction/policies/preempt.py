"""A gang may preempt the gangs of its own queue that have a lower priority."""

from muster.eviction.policies.base import EvictionPolicy
from muster.framework.profile import PREEMPTABLE
from muster.model.cluster import PriorityClass
from muster.state.gangs import Gang


class PreemptPolicy(EvictionPolicy):
    switch = PREEMPTABLE
    because = "has a higher priority, and needs the room (preempt)"
    cures = frozenset({PriorityClass})

    def candidates(self) -> list[Gang]:
        running = self._view.memo(("running", self._gang.queue), self._running_by_priority)
        lower = (gangs for level, gangs in running.items() if level < self._gang.priority)
        return [gang for gangs in lower for gang in gangs if gang.placed]

    def _running_by_priority(self) -> dict[int, list[Gang]]:
        levels: dict[int, list[Gang]] = {}
        for gang in self._view.account(self._gang.queue).gangs.values():
            if gang.placed:
                levels.setdefault(gang.priority, []).append(gang)
        return levels
