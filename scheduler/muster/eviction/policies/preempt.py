"""A gang may preempt the gangs of its own queue that have a lower priority.

For its minimum, it may also take the members that gangs of its own priority have above theirs.
"""

from collections.abc import Sequence

from muster.eviction.policies.base import EvictionPolicy
from muster.framework.profile import PREEMPTABLE
from muster.model.cluster import PriorityClass
from muster.model.refusals import Change
from muster.model.resources import Resources
from muster.placement.attempt import Attempt
from muster.state.entries import Entry
from muster.state.gangs import Gang


class PreemptPolicy(EvictionPolicy):
    switch = PREEMPTABLE
    cures = frozenset({PriorityClass, Change.PODS})

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        gang, table = self._gang, self._table
        priority = table.of_gang("priority")
        weaker = priority < gang.priority
        if gang.short():
            weaker |= (priority == gang.priority) & table.of_gang("surplus")
        self.candidates = weaker & self._running & table.in_queues([gang.queue])

    def covers(self, victim: Gang) -> bool:
        return victim.queue == self._gang.queue

    def because(self, victim: Gang) -> str:
        if victim.priority < self._gang.priority:
            return "has a higher priority, and needs the room (preempt)"
        return "needs the room for its minimum, and this pod's gang has more than its own (preempt)"

    def allows(self, victim: Gang, going: Sequence[Entry], whole: bool) -> bool:
        if victim.priority < self._gang.priority:
            return True
        return not whole and victim.can_spare([each for each in going if each.gang == victim.key])

    def could_free(self, asked: Resources) -> Resources:
        """At most how much of these resources it could free."""
        return Resources({name: int(self._table.amounts(name)[self.candidates].sum(dtype=float)) for name in asked})
