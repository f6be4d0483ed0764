"""Chooses the best nodes for a run of identical pods, with one look at the cluster."""

import heapq

import numpy as np

from muster.framework.points import Load, Scores
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.state.gangs import Gang
from muster.state.nodes import Amounts, Mask, Slots, copies_in


class Ranking:
    def __init__(self, pod: Pod, gang: Gang, feasible: Mask, view: SchedulerView) -> None:
        tiers = view.profile.tiers
        self._view, self._shape = view, pod.shape
        self._slots = np.flatnonzero(feasible)
        self._packer = next((packer for packer in tiers.packers if packer.packs(feasible, view)), None)
        self._preferred: Scores | None = None
        for scorer in tiers.scorers:
            for scores, before_packing in scorer.preferences(pod, gang, feasible, view):
                if before_packing or self._packer is None:
                    self._preferred = scores if self._preferred is None else self._preferred + scores

    def best(self, count: int, one_each: bool = False) -> list[int]:
        """The slots that `count` pods would take if each in turn took the best. They must all fit."""
        slots = self._slots
        if len(slots) == 1:
            return [int(slots[0])] * count
        scores = self._scores(slots, 1)
        if count == 1:
            return [int(slots[scores.argmax()])]
        if one_each:
            return list(slots[np.argsort(-scores, kind="stable")[:count]].tolist())
        if len(slots) > count:
            # No other node is reached before all of these have been used.
            slots = slots[np.sort(np.argpartition(-scores, count - 1)[:count])]
        nodes = self._view.nodes
        fit = np.minimum(copies_in(self._shape.requests, lambda name: nodes.room(name)[slots]), count)
        by_depth = self._scores(slots, np.arange(1, fit.max() + 1, dtype=np.int64)[:, None])
        return [int(slots[column]) for column in _greedy(by_depth, fit.tolist(), count)]

    def _scores(self, slots: Slots, copies: Amounts | int) -> Scores:
        load = Load(self._view, slots, self._shape.requests, copies)
        total = np.zeros(len(slots) if isinstance(copies, int) else (len(copies), len(slots)))
        if self._preferred is not None:
            total += self._preferred[slots]
        if self._packer:
            return total + self._packer.packing(self._shape, load)
        for scorer in self._view.profile.tiers.load_scorers:
            if (scores := scorer.load_scores(self._shape, load)) is not None:
                total += scores
        return total


def _greedy(by_depth: Scores, fit: list[int], count: int) -> list[int]:
    """`by_depth[d, c]` is the score of column c for its next pod, once it has taken d."""
    heap = [(-score, column, 1) for column, score in enumerate(by_depth[0].tolist())]
    heapq.heapify(heap)
    chosen = []
    for _ in range(count):
        _, column, taken = heapq.heappop(heap)
        chosen.append(column)
        if taken < fit[column]:
            heapq.heappush(heap, (-by_depth.item(taken, column), column, taken + 1))
    return chosen
