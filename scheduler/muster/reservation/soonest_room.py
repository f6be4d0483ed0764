"""Plans a reservation by counting room alone, which is enough for most gangs.

The search for victims takes pods off the ledger to see what the placement rules then say. This only books the members
on the nodes that the rules allow now, and where enough pods end soonest. So it costs what the gang is large.
"""

import heapq
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from muster.eviction.candidates import Candidates
from muster.eviction.planning import Plan, without_stuck_nodes
from muster.framework.points import Cost
from muster.framework.survey import Survey
from muster.model.charges import unscoped
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal, RefusalKind
from muster.model.resources import Resources, Tally
from muster.placement.attempt import Attempt, requests_of
from muster.placement.fitter import Run
from muster.reservation.lifetimes import FinishingPods
from muster.state.nodes import Amounts, Mask

_NO_ROOM = Refusal(rule=RefusalKind.NO_ROOM, reason=Reason.UNSCHEDULABLE, text="Too few pods will end.")
_Price = tuple[float, float]
"""The rank of the last pod that must end, and the size of those that must."""


def suits_plan_by_room(attempt: Attempt, members: Sequence[Pod]) -> bool:
    """Whether nothing but room on nodes is in the members' way, as far as can be told before they are placed."""
    view, asked = attempt.view, attempt.view.demand_of(members)
    examples = {(pod.shape, pod.volumes): pod for pod in members}.values()
    is_plain = all(view.only_excludes(pod, attempt.gang) for pod in examples)
    possible = {name: amount for name in view.queues.guaranteed_resources if (amount := asked[unscoped(name)])}
    return is_plain and not (attempt.limit(asked) or attempt.keep(Resources(asked | possible)))


def plan_by_room(attempt: Attempt, members: Sequence[Pod], source: FinishingPods, within: Mask) -> Plan | Refusal:
    view, candidates = attempt.view, source.candidates()
    with view.ledger.transaction():
        if refusal := attempt.arrange(members, _SoonestRoom(attempt, candidates), without_stuck_nodes(within, view)):
            return refusal
        placement = [attempt.gang.placed[pod.uid] for pod in members]
        nodes, own = view.nodes, view.nodes.named(entry.node for entry in placement)
        lacking = {name: -nodes.spare(name) * own for name in requests_of(members)}
    nearby = candidates.within(own)
    rows = nearby.rows[nearby.clearing(lacking).needed]
    return Plan.of(placement, [view.ledger.pods.entry(row) for row in rows.tolist()])


class _SoonestRoom:
    """A placer that overfills nodes, by no more than the candidates there take."""

    makes_room = True

    def __init__(self, attempt: Attempt, candidates: Candidates) -> None:
        self._fitter, self._nodes, self._candidates = attempt.fitter, attempt.view.nodes, candidates
        self._paid: tuple[_Price, ...] = ()

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        start = self.checkpoint()
        for run in self._fitter.runs(members, within):
            if not self._place_run(run, within):
                self.undo(start)
                return _NO_ROOM
        return None

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        survey = self._fitter.survey(pod, within)
        return survey.capacity(self._room_at_last, survey.allowed)

    def cost(self) -> Cost:
        if not self._paid:
            return self._fitter.cost()
        return (max(rank for rank, _ in self._paid),), sum(size for _, size in self._paid)

    def prices(self, pod: Pod, within: Mask) -> Mapping[int, Cost]:
        return self._candidates.prices(pod.shape.requests).by_slot(within)

    def checkpoint(self) -> Hashable:
        return self._fitter.checkpoint(), self._paid

    def undo(self, checkpoint: Hashable) -> None:
        mark, self._paid = cast(tuple[Hashable, tuple[_Price, ...]], checkpoint)
        self._fitter.undo(mark)

    def _room_at_last(self, resource: str) -> Amounts:
        return self._nodes.spare(resource) + self._candidates.room(resource)

    def _place_run(self, run: Run, within: Mask) -> bool:
        survey = self._fitter.survey(run[0], within)
        free = min(survey.most(self._nodes.room, survey.feasible), len(run))
        if free and self._fitter.place(run[:free], within):
            return False
        rest = run[free:]
        while rest:
            survey = self._fitter.survey(rest[0], within) if len(rest) < len(run) else survey
            # One member may rule out other nodes than its own for the next.
            together = len(rest) if survey.is_one_to_a_node or not any(c.exclusive for c in survey.checks) else 1
            if len(chosen := self._cheapest(survey, together)) < together:
                return False
            for pod, (_, slot) in zip(rest, chosen, strict=False):
                self._fitter.assume(pod, slot, particular=False)
            self._paid, rest = (*self._paid, *(price for price, _ in chosen)), rest[together:]
        return True

    def _cheapest(self, survey: Survey, count: int) -> list[tuple[_Price, int]]:
        """Up to that many places for such a pod. A node's first place is its cheapest, so few nodes are looked at."""
        capacity = survey.capacity(self._room_at_last, survey.allowed)
        by_price = self._candidates.prices(survey.pod.shape.requests).slots
        slots = by_price[capacity[by_price] > 0][:count].tolist()
        places = heapq.merge(*(self._places(survey.pod, slot, capacity.item(slot)) for slot in slots))
        return [place for place, _ in zip(places, range(count), strict=False)]

    def _places(self, pod: Pod, slot: int, most: int) -> Iterator[tuple[_Price, int]]:
        """What each further pod like this would have to wait for on that node."""
        requests, candidates = pod.shape.requests, self._candidates.by_price_on(slot)
        room = Tally({name: self._nodes.spare_at(slot, name) for name in requests})
        rank = -np.inf
        for _ in range(most):
            room.add(requests, -1)
            size = 0.0
            while any(room[name] < 0 for name in requests):
                rank, more, freed = next(candidates, (np.inf, 0.0, requests))
                room.add(freed)
                size += more
            yield (rank, size), slot
