"""Where a gang could start soonest, if it waited for running pods to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muster.eviction.planning import Plan, plan
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.placement.attempt import Attempt, requests_of
from muster.placement.diagnosis import might_fit
from muster.reservation.lifetimes import FinishingPods, PermanentUsage, end_of
from muster.state.nodes import LARGEST, Amounts, Mask


class ReservationPlan(NamedTuple):
    start: float
    """When the last pod in the way will end. It is infinite if that is unknown."""
    lacking: float
    """How large the pods in the way are."""
    plan: Plan


class ReservationPlanner:
    def __init__(self, view: SchedulerView, attempt: Attempt, members: Sequence[Pod]) -> None:
        self._view, self._attempt, self._members, self._nodes = view, attempt, members, view.nodes

    def might_ever_fit(self) -> bool:
        """Beside the pods that never end, and the room that is held for others. This only counts, so it is cheap."""
        nodes, fitter, lasting = self._nodes, self._attempt.fitter, self._view.index(PermanentUsage)

        def room(resource: str) -> Amounts:
            return nodes.allocatable(resource) - nodes.held(resource) - lasting.of(resource, nodes.width)

        runs = [(fitter.survey(run[0], nodes.usable), len(run)) for run in fitter.runs(self._members, nodes.usable)]
        return might_fit(runs, room, when_empty=True)

    def within(self, mask: Mask) -> ReservationPlan | None:
        view, attempt = self._view, self._attempt
        if attempt.limit(requests_of(self._members)):
            return None
        found = plan(view, attempt, self._members, FinishingPods(view, attempt.gang, mask), mask)
        if not isinstance(found, Plan):
            return None
        start = max((end_of(entry, view) for entry in (*found.victims, *found.awaited)), default=view.now)
        return ReservationPlan(start, sum(view.size(entry.pod.shape.requests) for entry in found.victims), found)

    def starting_from(self, held: Mask) -> ReservationPlan | None:
        """It keeps to the nodes that it holds, unless others are strictly better."""
        present = self.within(held)
        if present is None:
            return self.within(self._nodes.usable) if self.might_ever_fit() else None
        if present.plan.victims and (promising := self._promising(held)).any():
            other = self.within(held | promising)
            if other and (other.start, other.lacking) < (present.start, present.lacking):
                return other
        return present

    def _promising(self, held: Mask) -> Mask:
        """The few other nodes that are nearest to having room for a member."""
        nodes, fitter = self._nodes, self._attempt.fitter
        promising = np.zeros(nodes.width, np.bool_)
        for run in fitter.runs(self._members, nodes.usable):
            survey, requests = fitter.survey(run[0], nodes.usable & ~held), run[0].shape.requests
            parts = [np.clip(nodes.room(name) / min(amount, LARGEST), 0, 1) for name, amount in requests.items()]
            nearness = (np.minimum.reduce(parts) + survey.feasible) * survey.eligible
            best = np.argsort(-nearness, kind="stable")[: 2 * len(run) + 6]
            promising[best[nearness[best] > 0]] = True
        return promising
