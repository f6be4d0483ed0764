"""A placer that decides which nodes another placer is offered."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence

from muster.framework.points import Cost, Placer
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.state.gangs import Gang
from muster.state.nodes import Amounts, Mask


class WrappedPlacer(ABC):
    def __init__(self, inner: Placer, gang: Gang, view: SchedulerView) -> None:
        self._inner, self._gang, self._view = inner, gang, view

    @abstractmethod
    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None: ...

    @property
    def makes_room(self) -> bool:
        return self._inner.makes_room

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        return self._inner.capacity(pod, within)

    def cost(self) -> Cost:
        return self._inner.cost()

    def prices(self, pod: Pod, within: Mask) -> Mapping[int, Cost]:
        return self._inner.prices(pod, within)

    def checkpoint(self) -> Hashable:
        return self._inner.checkpoint()

    def undo(self, checkpoint: Hashable) -> None:
        self._inner.undo(checkpoint)
