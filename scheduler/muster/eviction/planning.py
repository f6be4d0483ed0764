"""Plans where a gang will run once some pods have gone. It changes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.eviction.victim_search import VictimSearch, VictimSet, VictimSource
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.placement.attempt import Attempt, requests_of
from muster.state.entries import Entry
from muster.state.nodes import Mask

TERMINATION_SLACK = 60.0
"""A terminating pod is given up on when it has outstayed its grace period by this long."""

_FEW_ENOUGH_TO_REPLAN = 32


class Plan(NamedTuple):
    placement: list[Entry]
    victims: list[Entry]
    awaited: list[Entry]
    """Pods on the planned nodes that are leaving already."""


def plan(
    view: SchedulerView, attempt: Attempt, members: Sequence[Pod], source: VictimSource, within: Mask
) -> Plan | Refusal:
    """Terminating pods count as future room first."""
    ledger = view.ledger
    with ledger.transaction():
        attempt.lift(attempt.gang.held_entries())
        leaving = list(ledger.leaving.values())
        stuck = [entry for entry in leaving if _is_stuck(entry, view)]
        within = within & ~view.nodes.named(entry.node for entry in stuck)
        for entry in leaving:
            if not _is_stuck(entry, view):
                ledger.put(entry.pod.uid, None)
        search = VictimSearch(attempt.gang, source, view)
        start = search.checkpoint()
        outcome = _Planner(view, attempt, members, search, within).run()
        victims = [entry for unit in search.taken for entry in unit.entries]
        search.undo(start)
    if isinstance(outcome, Refusal):
        return outcome
    nodes = {entry.node for entry in outcome}
    return Plan(outcome, victims, [entry for entry in leaving if entry.node in nodes])


def give_up_time(entries: Sequence[Entry], now: Time) -> Time | None:
    """When the first of these would be given up on."""
    return min(
        ((entry.pod.deletion_timestamp or now + entry.pod.grace) + TERMINATION_SLACK for entry in entries), default=None
    )


def _is_stuck(entry: Entry, view: SchedulerView) -> bool:
    if entry.pod.deletion_timestamp is None:
        return entry.pod.uid in view.state.eviction_backoff_until
    return entry.pod.deletion_timestamp + TERMINATION_SLACK <= view.now


class _Planner:
    def __init__(
        self, view: SchedulerView, attempt: Attempt, members: Sequence[Pod], search: VictimSearch, within: Mask
    ) -> None:
        self._view, self._attempt, self._members, self._search, self._within = (
            view,
            attempt,
            members,
            search,
            within,
        )
        self._asked = requests_of(members)
        self._placement: list[Entry] = []

    def run(self) -> list[Entry] | Refusal:
        if refusal := self._attempt.arrange(self._members, self._search, self._within):
            return refusal
        self._note_placement()
        for_nodes = len(self._search.taken)
        if refusal := self._clear_queue():
            return refusal
        taken = self._search.taken
        if for_nodes < len(taken) <= _FEW_ENOUGH_TO_REPLAN:
            # Those taken for the queue's sake may have made any of the others needless.
            self._search.restore_unneeded(taken, lambda _: not self._queue_refusal() and self._place_again())
        else:
            self._search.restore_unneeded(taken[for_nodes:], lambda _: not self._queue_refusal())
        return self._placement

    def _clear_queue(self) -> Refusal | None:
        """The nodes have room, but the queue's capability or another's guarantee may not."""
        refusal = self._queue_refusal()
        units = self._search.by_cost(self._view.nodes.usable)
        while refusal and (unit := next(units, None)):
            if self._helps(unit, refusal):
                self._search.take(unit)
                refusal = self._queue_refusal()
        return refusal

    def _queue_refusal(self) -> Refusal | None:
        return self._attempt.limit(self._asked) or self._attempt.keep(self._asked)

    def _helps(self, unit: VictimSet, refusal: Refusal) -> bool:
        below = not refusal.queue or unit.entries[0].gang in self._view.account(refusal.queue).gangs
        return below and any(entry.pod.shape.requests[refusal.resource] for entry in unit.entries)

    def _place_again(self) -> bool:
        if self._attempt.arrange(self._members, self._attempt.fitter, self._within):
            return False
        self._note_placement()
        return True

    def _note_placement(self) -> None:
        """The members are lifted again, since the queue is asked about them as newcomers."""
        self._placement = [self._attempt.gang.placed[pod.uid] for pod in self._members]
        self._attempt.lift(self._placement)
