"""Keeps members off the nodes on which they would take their queue past a limit on a GPU model or a node group."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from muster.framework.points import Placer
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.charges import is_scoped
from muster.model.nodes import Node
from muster.model.pods import Pod, Shape
from muster.model.refusals import Change, Reason, Refusal, RefusalKind
from muster.model.resources import Resources, Tally
from muster.placement.wrapped_placer import WrappedPlacer
from muster.state.charges import NodeClass
from muster.state.gangs import Gang
from muster.state.nodes import Amounts, Mask

Objection = Callable[[Resources], Refusal | None]
"""Why the gang's queue may not be charged that much more."""


def has_scoped_limits(queue: str, view: SchedulerView) -> bool:
    tree = view.queues

    def compute() -> bool:
        capabilities = (
            name for each in (tree.limited(queue) if tree.get(queue) else ()) for name in each.queue.capability
        )
        return len(view.nodes.dimensions) > 1 or any(map(is_scoped, (*tree.guaranteed_resources, *capabilities)))

    return tree.cached((has_scoped_limits, queue), compute)


class ScopedLimits(WrappedPlacer):
    def __init__(self, inner: Placer, gang: Gang, view: SchedulerView, objection: Objection, may_exceed: bool) -> None:
        """With `may_exceed`, a limit is crossed as a last resort, and the caller takes victims to make up for it."""
        super().__init__(inner, gang, view)
        self._objection, self._may_exceed = objection, may_exceed
        self._classes = view.ledger.charges.classes()

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        closed = [] if self._may_exceed else self._objections(pod.shape.requests, within)
        return self._inner.capacity(pod, _without(closed, within))

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        by_shape: dict[Shape, list[Pod]] = {}
        for pod in members:
            by_shape.setdefault(pod.shape, []).append(pod)
        when_empty = {shape: self._when_empty(pods[0], within) for shape, pods in by_shape.items()}
        asked = Tally.of(pod.shape.requests for pod in members)
        limited = self._objections(asked, np.logical_or.reduce([each > 0 for each in when_empty.values()]))
        if not limited:
            return self._inner.place(members, within)
        refusal = self._inner.place(members, _without(limited, within))
        if refusal is None or (len(members) > 1 and self._divide(by_shape, within)):
            return None
        if self._may_exceed:
            return self._exceed(members, limited, within) and refusal
        objection = max((why for _, why in limited), key=lambda why: (Change.ROOM in why.cured_by, why.free))
        cures = objection.cured_by | refusal.cured_by | {Node}
        if not refusal.kind.needs_other_nodes:
            return replace(refusal, note=f"It may not use the other nodes. {objection.text}", cured_by=cures)
        if all(self._most(shape, when_empty[shape]) >= len(pods) for shape, pods in by_shape.items()):
            text = f"Too few of the nodes that its queue's limits allow have room. {objection.text}"
            return Refusal(
                rule=RefusalKind.NO_ROOM, reason=Reason.UNSCHEDULABLE, text=text, cured_by=cures | {Change.ROOM}
            )
        is_divisible = len(members) > 1 and (len(limited) > 1 or refusal.kind is RefusalKind.TOO_LARGE)
        return replace(objection, cured_by=(cures | {Change.ROOM}) if is_divisible else cures)

    def _objections(self, asked: Resources, among: Mask) -> list[tuple[NodeClass, Refusal]]:
        """The classes of those nodes that could not take all of that."""
        charged = ((each, each.scoped(asked)) for each in self._classes if (each.nodes & among).any())
        return [(each, why) for each, charge in charged if charge and (why := self._objection(charge))]

    def _divide(self, by_shape: dict[Shape, list[Pod]], within: Mask) -> bool:
        """Gives each class the members that its room and the limits allow, and returns whether all were placed."""
        start = self.checkpoint()
        for shape, pods in sorted(by_shape.items(), key=lambda each: -self._view.size(each[0].requests)):
            rest = pods
            for each in self._classes:
                nodes = each.nodes & within
                room = int(self._inner.capacity(rest[0], nodes).sum()) if rest and nodes.any() else 0
                count = self._allowed(each, shape, min(room, len(rest)))
                if count and self._inner.place(rest[:count], nodes) is None:
                    rest = rest[count:]
            if rest:
                self.undo(start)
                return False
        return True

    def _exceed(self, members: Sequence[Pod], limited: list[tuple[NodeClass, Refusal]], within: Mask) -> Refusal | None:
        """A limit that is smaller than the gang is no use to cross."""
        hopeless = [(each, why) for each, why in limited if Change.ROOM not in why.cured_by]
        return self._inner.place(members, _without(hopeless, within))

    def _allowed(self, nodes: NodeClass, shape: Shape, most: int) -> int:
        """How many pods of that shape the limits allow on those nodes, up to `most`."""

        def is_too_many(count: int) -> bool:
            return bool((charge := nodes.scoped(shape.requests, count)) and self._objection(charge))

        return bisect_left(range(1, most + 1), True, key=is_too_many)

    def _most(self, shape: Shape, copies: Amounts) -> int:
        return sum(self._allowed(each, shape, int(copies @ each.nodes)) for each in self._classes)

    def _when_empty(self, pod: Pod, within: Mask) -> Amounts:
        survey = Survey(pod, self._gang, within, self._view)
        return survey.capacity(self._view.nodes.allocatable, survey.eligible)


def _without(limited: Sequence[tuple[NodeClass, Refusal]], within: Mask) -> Mask:
    for each, _ in limited:
        within = within & ~each.nodes
    return within
