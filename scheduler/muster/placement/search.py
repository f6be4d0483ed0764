"""Bounded backtracking, for a gang that counting says may fit, and that the best-node rule failed to place."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.model.resources import Tally
from muster.placement.assigner import Assigner
from muster.state.nodes import LARGEST, Mask, Slots

SEARCH_STEPS = 500
"""How many placements may be taken back in one attempt."""


class SearchResult(Enum):
    FOUND = auto()
    NONE_EXISTS = auto()
    GAVE_UP = auto()


@dataclass(slots=True)
class _Step:
    """One member, with the nodes that are left to try for it."""

    run: int
    pod: Pod
    choices: Iterator[int]
    checkpoint: Hashable
    barred: frozenset[int]
    """Nodes that led nowhere for an identical member, at this step or before it."""
    slot: int | None = None


def search(runs: Sequence[list[Pod]], within: Mask, assigner: Assigner, view: SchedulerView) -> SearchResult:
    return _Search(runs, within, assigner, view).run()


class _Search:
    def __init__(self, runs: Sequence[list[Pod]], within: Mask, assigner: Assigner, view: SchedulerView) -> None:
        self._within, self._assigner, self._nodes = within, assigner, view.nodes
        self._left = [run[::-1] for run in runs]
        self._particular = [assigner.particular(run[0]) for run in runs]
        self._asked = Tally.of(pod.shape.requests for run in runs for pod in run)
        self._traits = _traits([assigner.survey(run[0], within) for run in runs], view.nodes.width)

    def run(self) -> SearchResult:
        start, budget = self._assigner.checkpoint(), SEARCH_STEPS
        path = [step] if (step := self._next_step(None)) else []
        while path and budget:
            step = path[-1]
            if step.slot is not None:
                self._assigner.undo(step.checkpoint)
                step.barred |= {step.slot}
                budget -= 1
            step.slot = next(step.choices, None)
            if step.slot is None:
                self._left[path.pop().run].append(step.pod)
                continue
            self._assigner.assume(step.pod, step.slot, self._particular[step.run])
            if not any(self._left):
                return SearchResult.FOUND
            if following := self._next_step(step):
                path.append(following)
        self._assigner.undo(start)
        return SearchResult.GAVE_UP if path else SearchResult.NONE_EXISTS

    def _next_step(self, last: _Step | None) -> _Step | None:
        """The hardest member that has a node, or None at a dead end."""
        for run, pods in enumerate(self._left):
            if not pods:
                continue
            survey = self._assigner.survey(pods[-1], self._within)
            # With identical members, "a then b" is "b then a", so a node that failed one fails the next.
            barred = last.barred if last and last.run == run and not self._particular[run] else frozenset()
            slots = np.setdiff1d(np.flatnonzero(survey.feasible), list(barred), assume_unique=True)
            if len(slots):
                return _Step(run, pods.pop(), self._choices(survey, slots), self._assigner.checkpoint(), barred)
            if np.array_equal(survey.reachable, survey.allowed):
                return None
        return None

    def _choices(self, survey: Survey, slots: Slots) -> Iterator[int]:
        """The tightest fit first, and only one of the nodes that are interchangeable."""
        rooms = {name: self._nodes.room(name)[slots] for name in self._asked}
        spare = sum(
            rooms[name] / min(amount, LARGEST) for name, amount in survey.pod.shape.requests.items() if name != "pods"
        )
        columns = [np.minimum(rooms[name], min(amount, LARGEST)) for name, amount in self._asked.items()]
        features = np.stack([*columns, self._traits[slots]], axis=1)
        seen = set()
        for position in np.argsort(spare + np.zeros(len(slots)), kind="stable"):
            if (key := features[position].tobytes()) not in seen:
                seen.add(key)
                yield int(slots[position])


def _traits(surveys: Sequence[Survey], width: int) -> Slots:
    """A code for each node, equal for nodes that no member's rules tell apart."""
    columns: dict[bytes, Slots] = {}
    for survey in surveys:
        for check in survey.checks:
            own = np.arange(width) if check.exclusive and check.domains is None else check.domains
            for column in (check.passes, own, check.copies):
                if column is not None:
                    columns.setdefault(column.tobytes(), column.astype(np.intp))
    if not columns:
        return np.zeros(width, np.intp)
    return np.unique(np.stack(list(columns.values()), axis=1), axis=0, return_inverse=True)[1].reshape(width)
