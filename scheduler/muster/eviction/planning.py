"""Plans where a gang will run once some pods have gone. It changes nothing."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from muster.eviction.victim_search import VictimSearch, VictimSource
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.resources import NOTHING, Resources, Tally
from muster.placement.attempt import Attempt
from muster.state.entries import ASSUMED, BOUND, LEAVING, Entry
from muster.state.nodes import Mask

TERMINATION_SLACK = 60.0
"""A terminating pod is given up on when it has outstayed its grace period by this long."""
SLOW_TO_STOP = 300.0
"""A pod that needs longer than this to stop is waited for only if nothing else would serve."""

_FEW_ENOUGH_TO_REPLAN = 32
_CLOCK_SKEW = 5.0


class Plan(NamedTuple):
    placement: list[Entry]
    victims: list[Entry]
    """The running pods that must go."""
    awaited: list[Entry]
    """The pods that must go, and are leaving already."""
    displaced: list[Entry]
    """The members of other gangs whose reserved room it takes."""

    @classmethod
    def of(cls, placement: list[Entry], in_the_way: Sequence[Entry]) -> "Plan":
        return cls(
            placement,
            [entry for entry in in_the_way if ASSUMED <= entry.state <= BOUND],
            [entry for entry in in_the_way if entry.state is LEAVING],
            [entry for entry in in_the_way if entry.holds_room],
        )


def plan(
    view: SchedulerView, attempt: Attempt, members: Sequence[Pod], source: VictimSource, within: Mask
) -> Plan | Refusal:
    """The members must hold no room while they are planned."""
    with view.ledger.transaction():
        search = VictimSearch(attempt.gang, source, view)
        start = search.checkpoint()
        outcome = _Planner(attempt, members, source, search, without_stuck_nodes(within, view)).run()
        taken = [entry for unit in search.taken for entry in unit.entries]
        search.undo(start)
    return outcome if isinstance(outcome, Refusal) else Plan.of(outcome, taken)


def without_stuck_nodes(within: Mask, view: SchedulerView) -> Mask:
    return within & ~view.nodes.named(entry.node for entry in view.ledger.leaving.values() if is_stuck(entry, view))


def stops_at(entry: Entry, view: SchedulerView) -> Time:
    """The end of its grace period, if it is evicted now at the latest."""
    pod, gang = entry.pod, view.gang_of(entry)
    return min(pod.deletion_timestamp or view.now + pod.grace, view.now + gang.policy.max_grace_period if gang else inf)


def is_slow(entry: Entry, view: SchedulerView) -> bool:
    return stops_at(entry, view) > view.now + SLOW_TO_STOP


def outstays_policy(entry: Entry, view: SchedulerView) -> bool:
    """Whether someone else has deleted the pod, with a longer grace period than an eviction would leave it."""
    return (entry.pod.deletion_timestamp or 0.0) > stops_at(entry, view) + _CLOCK_SKEW


def is_stuck(entry: Entry, view: SchedulerView) -> bool:
    """Whether a pod that is leaving has been given up on."""
    if entry.pod.deletion_timestamp is None:
        return entry.pod.uid in view.state.eviction_backoff_until
    return entry.pod.deletion_timestamp + TERMINATION_SLACK <= view.now


class _Planner:
    def __init__(
        self, attempt: Attempt, members: Sequence[Pod], source: VictimSource, search: VictimSearch, within: Mask
    ) -> None:
        self._attempt, self._members, self._within = attempt, members, within
        self._source, self._search = source, search
        self._asked: Resources = NOTHING
        self._placement: list[Entry] = []

    def run(self) -> list[Entry] | Refusal:
        if refusal := self._attempt.arrange(self._members, self._search, self._within, may_exceed=True):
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
        while refusal:
            lacks = refusal.queue, refusal.resource
            for unit in self._search.by_cost(refusal):
                self._search.take(unit)
                if (refusal := self._queue_refusal()) is None or (refusal.queue, refusal.resource) != lacks:
                    break
            else:
                return refusal
        return None

    def _queue_refusal(self) -> Refusal | None:
        return self._attempt.limit(self._asked) or self._attempt.keep(self._asked) or self._source.refusal()

    def _place_again(self) -> bool:
        if self._attempt.arrange(self._members, self._attempt.fitter, self._within):
            return False
        self._note_placement()
        return True

    def _note_placement(self) -> None:
        """The members are lifted again, since the queue is asked about them as newcomers."""
        self._placement = [self._attempt.gang.placed[pod.uid] for pod in self._members]
        self._asked = Tally.of(entry.charge for entry in self._placement)
        self._attempt.lift(self._placement)
