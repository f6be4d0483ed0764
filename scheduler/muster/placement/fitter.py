"""Places members in the room that there is now: hardest first, each on its best node, and then by search."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from muster.framework.equivalence import likeness
from muster.framework.points import Cost
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.model.refusals import Change, Refusal, RefusalKind
from muster.placement.assigner import Assigner
from muster.placement.diagnosis import Miss, diagnose, might_fit
from muster.placement.ranking import Ranking
from muster.placement.search import SEARCH_STEPS, SearchResult, search
from muster.state.nodes import Amounts, Mask

Run = list[Pod]
"""Members that every rule treats alike."""


_FEW = 4


class Fitter(Assigner):
    """The placer that uses only the room that is free now."""

    makes_room = False

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        start = self.checkpoint()
        runs = self.runs(members, within)
        miss = self._place_greedily(runs, within)
        if miss is None:
            return None
        placed = sum(pod.uid in self._gang.placed for pod in members) + miss.fitting
        self.undo(start)
        if miss.survey.refusal:
            return miss.survey.refusal
        surveyed = [(self.survey(run[0], within), len(run)) for run in runs]
        refusal = diagnose(miss, placed, surveyed, self._view)
        if (
            refusal.kind is not RefusalKind.NO_ROOM
            or len(members) == 1
            or not might_fit(surveyed, self._view.nodes.room)
        ):
            return refusal
        match search(runs, within, self, self._view):
            case SearchResult.FOUND:
                return None
            case SearchResult.NONE_EXISTS:
                return refusal
            case SearchResult.GAVE_UP:
                stop = f"The search for an arrangement stopped at its limit of {SEARCH_STEPS} steps back."
                return replace(refusal, note=stop)

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        survey = self.survey(pod, within)
        return survey.capacity(self._view.nodes.room, survey.reachable)

    def cost(self) -> Cost:
        return (), 0.0

    def prices(self, pod: Pod, within: Mask) -> Mapping[int, Cost]:
        return {}

    def runs(self, members: Sequence[Pod], within: Mask) -> list[Run]:
        """Groups the members into runs of like pods.

        The run with the fewest nodes to choose from comes first, then the largest.
        """
        alike: dict[Hashable, Run] = {}
        for pod in members:
            alike.setdefault(likeness(pod, self._gang, self._view), []).append(pod)
        if len(alike) <= 1:
            return list(alike.values())
        # Members often differ only in a label that no rule reads, such as their index.
        merged: dict[Hashable, tuple[Survey, Run]] = {}
        for run in alike.values():
            survey = self.survey(run[0], within)
            merged.setdefault((survey.fingerprint(), self.particular(run[0])), (survey, []))[1].extend(run)

        def ease(each: tuple[Survey, Run]) -> tuple[int, float]:
            return int(np.count_nonzero(each[0].feasible)), -self._view.size(each[0].pod.shape.requests)

        return [run for _, run in sorted(merged.values(), key=ease)]

    def _place_greedily(self, runs: list[Run], within: Mask) -> Miss | None:
        """Places each run on its best nodes.

        A member whose pod affinity needs a sibling is tried again after the others.
        """
        while runs:
            deferred: list[tuple[Run, Miss]] = []
            for run in runs:
                if miss := self._place_run(run, within):
                    if not any(Change.PODS in check.cured_by for check in miss.survey.checks):
                        return miss
                    deferred.append(([pod for pod in run if pod.uid not in self._gang.placed], miss))
            if sum(len(run) for run, _ in deferred) == sum(map(len, runs)):
                return deferred[0][1]
            runs = [run for run, _ in deferred]
        return None

    def _place_run(self, run: Run, within: Mask) -> Miss | None:
        # A sibling that was placed since the run was made may repel some of its labels, and not others.
        examples = {id(pod.labels): pod for pod in run}.values() if self._gang.placed else run[:1]
        particular = any(map(self.particular, examples))
        spreads = particular and len(run) > _FEW and self._is_one_to_a_node(run[0], within)
        for batch in ([pod] for pod in run) if particular and not spreads else [run]:
            survey = self.survey(batch[0], within)
            if np.count_nonzero(survey.feasible) < len(batch):
                copies = survey.capacity(self._view.nodes.room, survey.feasible)
                if copies.sum() < len(batch):
                    return Miss.of(survey, copies, self._view)
            slots = Ranking(batch[0], self._gang, survey.feasible, self._view).best(len(batch), one_each=spreads)
            for pod, slot in zip(batch, slots, strict=True):
                self.assume(pod, slot, particular)
        return None

    def _is_one_to_a_node(self, pod: Pod, within: Mask) -> bool:
        return self._view.only_excludes(pod, self._gang) and self.survey(pod, within).is_one_to_a_node
