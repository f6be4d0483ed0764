"""Keeps each task's members on one GPU model, and on one that is within their queue's share if possible."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from muster.framework.points import Cost, Placer
from muster.framework.scheduler_view import SchedulerView
from muster.model.charges import is_model
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal, RefusalKind
from muster.model.resources import GPU, NOTHING
from muster.placement.wrapped_placer import WrappedPlacer
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import Mask

_NO_MODEL = Refusal(rule=RefusalKind.NO_ROOM, reason=Reason.UNSCHEDULABLE, text="No one GPU model has room for it.")


class OneModel(WrappedPlacer):
    def __init__(self, inner: Placer, gang: Gang, view: SchedulerView, only: str | None = None) -> None:
        """With `only`, no other model is used."""
        super().__init__(inner, gang, view)
        self._models = view.ledger.charges.models()
        self._only = only

    def has_choice(self, members: Sequence[Pod]) -> bool:
        """Whether these members could be placed better or worse as to their models."""
        demand = self._view.ledger.charges.demand
        shapes = {pod.shape for pod in members if GPU in pod.shape.requests}
        if all(any(map(is_model, demand(shape))) for shape in shapes):
            return False
        return len(members) > 1 or bool(self._gang.placed) or any(map(is_model, self._share()))

    def may_fit(self, members: Sequence[Pod], within: Mask) -> bool:
        """Whether counting finds a model for each task."""
        return all(self._candidates(pods, within) for pods in _by_task(members))

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        start, others = self.checkpoint(), [pod for pod in members if GPU not in pod.shape.requests]
        if all(self._place_task(pods, within) for pods in _by_task(members)) and not (
            others and self._inner.place(others, within)
        ):
            return None
        self.undo(start)
        return _NO_MODEL

    def _place_task(self, pods: list[Pod], within: Mask) -> bool:
        candidates = self._candidates(pods, within)
        ranks = sorted(set(candidates.values()))
        return any(self._place_on_one([m for m in candidates if candidates[m] == rank], pods, within) for rank in ranks)

    def _candidates(self, pods: list[Pod], within: Mask) -> dict[str, tuple[bool, bool]]:
        """The models that may hold these members of one task, with a rank for each. Lower is better.

        A model that is within the share comes first, and then one that could hold the task's later members too.
        """
        view, task, counts = self._view, pods[0].task, Counter(pod.shape for pod in pods)
        examples = {pod.shape: pod for pod in pods}
        capacities = {shape: self._inner.capacity(pod, within) for shape, pod in examples.items()}
        in_all = Counter(entry.pod.shape for entry in self._gang.waiting.values() if entry.pod.task == task)
        in_use = self._models_of(entry for entry in self._gang.placed.values() if entry.pod.task == task)
        gpus, share, account = (
            sum(pod.shape.requests[GPU] for pod in pods),
            self._share(),
            view.account(self._gang.queue),
        )
        ranks = {}
        for model in [self._only] if self._only is not None else in_use or self._models:
            fitting = {shape: int(copies @ self._models[model]) for shape, copies in capacities.items()}
            if all(fitting[shape] >= count for shape, count in counts.items()):
                is_beyond_share = account.against_share(model) + gpus > share[model]
                ranks[model] = is_beyond_share, any(fitting[shape] < in_all[shape] for shape in counts)
        return ranks

    def _place_on_one(self, models: list[str], pods: list[Pod], within: Mask) -> bool:
        """The plugins' scores choose among these models. If they mix them, their favourite is tried first."""
        start = self.checkpoint()
        if self._inner.place(pods, within & np.logical_or.reduce([self._models[model] for model in models])):
            return False
        if len(liked := self._models_of(self._gang.placed[pod.uid] for pod in pods)) == 1:
            return True
        costs: dict[str, Cost] = {}
        for model in sorted(models, key=lambda model: -liked[model]):
            self.undo(start)
            if self._inner.place(pods, within & self._models[model]) is None:
                if not self.makes_room:
                    return True
                costs[model] = self.cost()
        self.undo(start)
        return bool(costs) and not self._inner.place(pods, within & self._models[min(costs, key=costs.__getitem__)])

    def _models_of(self, entries: Iterable[Entry]) -> Counter[str]:
        charges = (entry.charge for entry in entries if GPU in entry.charge)
        models = (next(filter(is_model, charge), "") for charge in charges)
        return Counter(model for model in models if model in self._models)

    def _share(self) -> dict[str, int]:
        return self._view.shares.get(self._gang.queue, NOTHING)


def _by_task(members: Sequence[Pod]) -> list[list[Pod]]:
    """The members that ask for GPUs. The task that asks for the most comes first."""
    tasks: dict[str, list[Pod]] = {}
    for pod in members:
        if GPU in pod.shape.requests:
            tasks.setdefault(pod.task, []).append(pod)
    return sorted(tasks.values(), key=lambda pods: -sum(pod.shape.requests[GPU] for pod in pods))
