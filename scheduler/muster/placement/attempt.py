"""One try at placing members of one gang, on the live ledger. What is not committed is undone."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from muster.framework.points import Arranger, Cost, Placer
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.resources import Resources, Tally
from muster.placement.fitter import Fitter
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import Amounts, Mask


def requests_of(members: Sequence[Pod]) -> Resources:
    if len(members) == 1:
        return members[0].shape.requests
    total = Tally()
    for shape, count in Counter(pod.shape for pod in members).items():
        total.add(shape.requests, count)
    return total


@contextlib.contextmanager
def attempt_for(gang: Gang, view: SchedulerView) -> Iterator["Attempt"]:
    """Opens a transaction on the ledger. Whatever is not committed by its end is undone."""
    with view.ledger.transaction():
        yield Attempt(gang, view)


class Attempt:
    def __init__(self, gang: Gang, view: SchedulerView) -> None:
        self.gang, self.view, self._ledger = gang, view, view.ledger
        self.fitter = Fitter(gang, view)

    def fit(self, members: Sequence[Pod]) -> Refusal | None:
        start = self._ledger.checkpoint()
        kept = self.keep(requests_of(members))
        refusal = self.arrange(members, self.fitter, self.view.nodes.usable) or kept
        if refusal:
            self._ledger.undo(start)
        return refusal

    def limit(self, asked: Resources) -> Refusal | None:
        refusals = (plugin.limit(self.gang, asked, self.view) for plugin in self.view.profile.tiers.limits)
        return next(filter(None, refusals), None)

    def keep(self, asked: Resources) -> Refusal | None:
        refusals = (plugin.keep(self.gang, asked, self.view) for plugin in self.view.profile.tiers.keepers)
        return next(filter(None, refusals), None)

    def arrange(self, members: Sequence[Pod], placer: Placer, within: Mask) -> Refusal | None:
        for plugin in reversed(self.view.profile.tiers.arrangers):
            placer = _Arranged(plugin, self.gang, placer, self.view)
        return placer.place(members, within)

    def lift(self, entries: Sequence[Entry]) -> None:
        self._ledger.put_all(entry.waiting() for entry in entries)


class _Arranged:
    """Wraps a placer, so that each call of `place` goes through one arranger plugin."""

    def __init__(self, plugin: Arranger, gang: Gang, inner: Placer, view: SchedulerView) -> None:
        self._plugin, self._gang, self._inner, self._view = plugin, gang, inner, view

    @property
    def makes_room(self) -> bool:
        return self._inner.makes_room

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        return self._plugin.arrange(self._gang, members, within, self._inner, self._view)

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
