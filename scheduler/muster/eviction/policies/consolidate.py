"""A gang may have pods moved that their controllers will make again, and that have somewhere else to go."""

from collections.abc import Collection, Sequence

import numpy as np

from muster.eviction.planning import is_slow
from muster.eviction.policies.base import EvictionPolicy
from muster.framework.profile import PREEMPTABLE
from muster.model.refusals import Change
from muster.model.resources import PODS
from muster.placement.attempt import Attempt
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import Mask

_REPLACING_OWNERS = ("ReplicaSet", "StatefulSet")


class ConsolidatePolicy(EvictionPolicy):
    switch = PREEMPTABLE
    cures = frozenset({Change.PODS})

    def __init__(self, attempt: Attempt, spared: Collection[Gang]) -> None:
        """Work of a higher priority is not moved, nor is that of another queue which is not reclaimable."""
        super().__init__(attempt)
        gang, table, queues = self._gang, self._table, self._view.queues
        open_queues = (
            each.name
            for each in queues
            if each.name == gang.queue or all(up.queue.reclaimable for up in [*each.lineage()][:-1])
        )
        movable = table.in_queues(open_queues) & (table.of_gang("priority") <= gang.priority)
        self.candidates = movable & self._running & ~table.in_gangs([gang, *spared]) & self._might_fit_elsewhere()

    def covers(self, victim: Gang) -> bool:
        return True

    def because(self, victim: Gang) -> str:
        return "needs the room, and other room is held for this pod's replacement (consolidate)"

    def allows(self, victim: Gang, going: Sequence[Entry], whole: bool) -> bool:
        return all(self._is_made_again(each) and not is_slow(each, self._view) for each in going)

    def _is_made_again(self, entry: Entry) -> bool:
        """A pod with claims stays, since it is not known which devices its replacement would be able to get."""
        pod, gang = entry.pod, self._view.gang_of(entry)
        has_controller = (pod.owner and pod.owner.kind in _REPLACING_OWNERS) or (gang and gang.replaces)
        return bool(has_controller and pod.node) and not (pod.claims or pod.extended_claim)

    def _might_fit_elsewhere(self) -> Mask:
        """The pods of which no request is larger than the most that some other node has free."""
        nodes, table = self._view.nodes, self._table
        fits = np.ones(len(table["slot"]), np.bool_)
        for resource in nodes.total.keys() - {PODS}:
            room = np.maximum(nodes.room(resource), 0) * nodes.in_service
            second, most = np.partition(room, -2)[-2:]
            fits &= table.amounts(resource) <= np.where(table["slot"] == room.argmax(), second, most)
        return fits
