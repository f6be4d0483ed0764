"""Where a gang could start soonest, if it waited for running pods to end."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.eviction.planning import Plan, plan
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.placement.attempt import Attempt
from muster.reservation.lifetimes import FinishingPods, hold_behind, outlook
from muster.reservation.soonest_room import plan_by_room, suits_plan_by_room
from muster.state.gangs import Gang, Hold, HoldTerms
from muster.state.nodes import Mask

_MOST_TO_SEARCH_FOR = 512
"""For a larger gang, the search would keep the scheduler from all other work for seconds."""


class ReservationPlan(NamedTuple):
    wait: tuple[float, float]
    """The rank of the worst pod in the way, and how large those pods are together. Less is better."""
    hold: Hold
    plan: Plan


class ReservationPlanner:
    def __init__(self, attempt: Attempt, members: Sequence[Pod], yielding: Sequence[Gang]) -> None:
        """The members must hold no room. They may take that of the `yielding` reservations."""
        self._view, self._attempt, self._members, self._yielding = attempt.view, attempt, members, yielding

    def within(self, mask: Mask) -> ReservationPlan | None:
        """A reservation that would not be firm takes no room from another, since it could not keep that room."""
        if self._attempt.limit(self._view.demand_of(self._members)):
            return None
        found = self._plan(mask, self._yielding)
        if found and found.plan.displaced and found.hold.terms is not HoldTerms.FIRM:
            return self._plan(mask, [each for each in self._yielding if each.queue == self._attempt.gang.queue])
        return found

    def starting_from(self, held: Mask) -> ReservationPlan | None:
        """It keeps to the nodes that it holds, unless others are strictly better."""
        present = self.within(held)
        if present and not present.plan.victims:
            return present
        other = self.within(self._view.nodes.usable)
        return other if present is None or (other and other.wait < present.wait) else present

    def _plan(self, mask: Mask, yielding: Sequence[Gang]) -> ReservationPlan | None:
        """Counting sees only the nodes that the rules allow now. If that rules out good ones, the search is made."""
        view, attempt, members = self._view, self._attempt, self._members
        source = FinishingPods(view, attempt.gang, mask, yielding)
        if suits_plan_by_room(attempt, members):
            found = self._judge(plan_by_room(attempt, members, source, mask))
            is_simple = len({pod.shape for pod in members}) == 1 and not self._is_barred_by_pods(mask)
            if is_simple or (found and found.hold.terms is HoldTerms.FIRM) or len(members) > _MOST_TO_SEARCH_FOR:
                return found
        return self._judge(plan(view, attempt, members, source, mask))

    def _judge(self, found: Plan | Refusal) -> ReservationPlan | None:
        if isinstance(found, Refusal):
            return None
        view, table = self._view, self._view.ledger.pods
        rows = table.rows_of([*found.victims, *found.awaited])
        wait = float(outlook(rows, view).ranks.max(initial=0)), round(float(table.sizes(rows).sum()), 9)
        return ReservationPlan(wait, hold_behind(rows, view, self._is_kept_out_by_rule(found)), found)

    def _is_kept_out_by_rule(self, found: Plan) -> bool:
        nodes, planned = self._view.nodes, {entry.node for entry in found.placement}
        if any(entry.node not in planned for entry in (*found.victims, *found.awaited)):
            return True
        return self._is_barred_by_pods(nodes.named(planned))

    def _is_barred_by_pods(self, within: Mask) -> bool:
        fitter = self._attempt.fitter
        examples = {(pod.shape, pod.volumes): pod for pod in self._members}.values()
        surveys = (fitter.survey(pod, within) for pod in examples if fitter.particular(pod))
        return any(survey.is_limited_by_rule for survey in surveys)
