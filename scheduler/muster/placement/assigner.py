"""Puts single members of one gang on nodes, and takes them off again."""

from collections.abc import Hashable
from typing import cast

from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.state.entries import Entry, State
from muster.state.gangs import Gang
from muster.state.nodes import Mask


class Assigner:
    """These are the steps that the greedy placement and the backtracking search are both made of."""

    def __init__(self, gang: Gang, view: SchedulerView) -> None:
        self._gang, self._view, self._ledger = gang, view, view.ledger

    def checkpoint(self) -> Hashable:
        return self._ledger.checkpoint()

    def undo(self, checkpoint: Hashable) -> None:
        self._ledger.undo(cast(int, checkpoint))

    def survey(self, pod: Pod, within: Mask) -> Survey:
        return Survey(pod, self._gang, within, self._view)

    def particular(self, pod: Pod) -> bool:
        return self._view.is_particular(pod, self._gang)

    def assume(self, pod: Pod, slot: int, particular: bool) -> None:
        grants: tuple[Hashable, ...] = ()
        if particular:
            chosen = (plugin.grant(pod, slot, self._view) for plugin in self._view.profile.tiers.allocators)
            grants = tuple(grant for grant in chosen if grant is not None)
        self._ledger.put(pod.uid, Entry(pod, State.ASSUMED, self._view.nodes.name(slot), self._gang.key, grants))
