"""One try at placing members of one gang, on the live ledger. What is not committed is undone."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence

from muster.framework.points import Arranger, Placer
from muster.framework.scheduler_view import SchedulerView
from muster.model.devices import is_device
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.resources import Resources, Tally
from muster.placement.fitter import Fitter
from muster.placement.one_model import OneModel
from muster.placement.scoped_limits import ScopedLimits, has_scoped_limits
from muster.placement.wrapped_placer import WrappedPlacer
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import Mask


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
        self.model: str | None = None
        """If it is set, the members take GPUs of no other model."""
        self.mixes_models = True
        """Whether a task may take several models, where no single one can hold it."""

    def fit(self, members: Sequence[Pod]) -> Refusal | None:
        start = self._ledger.checkpoint()
        kept = self.keep(self.view.demand_of(members))
        refusal = self.arrange(members, self.fitter, self.view.nodes.usable) or kept or self._beyond_demand(members)
        if refusal:
            self._ledger.undo(start)
        return refusal

    def _beyond_demand(self, members: Sequence[Pod]) -> Refusal | None:
        """Asks the queue again if the members were granted more devices than their requests could foresee."""
        placed = [self.gang.placed[pod.uid] for pod in members]
        more = (entry.charge.beyond(entry.pod.shape.requests) for entry in placed if entry.grants)
        if not any(is_device(name) for amounts in more for name in amounts):
            return None
        mark, asked = self._ledger.checkpoint(), Tally.of(entry.charge for entry in placed)
        self.lift(placed)
        refusal = self.limit(asked) or self.keep(asked)
        self._ledger.undo(mark)
        return refusal

    def limit(self, asked: Resources) -> Refusal | None:
        refusals = (plugin.limit(self.gang, asked, self.view) for plugin in self.view.profile.tiers.limits)
        return next(filter(None, refusals), None)

    def keep(self, asked: Resources) -> Refusal | None:
        refusals = (plugin.keep(self.gang, asked, self.view) for plugin in self.view.profile.tiers.keepers)
        return next(filter(None, refusals), None)

    def arrange(self, members: Sequence[Pod], placer: Placer, within: Mask, may_exceed: bool = False) -> Refusal | None:
        """Places the members by every rule. With `may_exceed`, the caller must check the limits on their charge."""
        gang, view = self.gang, self.view
        if has_scoped_limits(gang.queue, view):
            placer = ScopedLimits(placer, gang, view, lambda asked: self.limit(asked) or self.keep(asked), may_exceed)
        if len(self._ledger.charges.models()) > 1 or self.model:
            one_model = OneModel(placer, gang, view, self.model)
            if self.model or one_model.has_choice(members):
                if self.model or not self.mixes_models:
                    return self._arrange(members, one_model, within)
                if one_model.may_fit(members, within) and self._arrange(members, one_model, within) is None:
                    return None
        return self._arrange(members, placer, within)

    def _arrange(self, members: Sequence[Pod], placer: Placer, within: Mask) -> Refusal | None:
        for plugin in reversed(self.view.profile.tiers.arrangers):
            placer = _Arranged(plugin, placer, self.gang, self.view)
        return placer.place(members, within)

    def lift(self, entries: Sequence[Entry]) -> None:
        self._ledger.put_all(entry.waiting() for entry in entries)


class _Arranged(WrappedPlacer):
    """Each call of `place` goes through one arranger plugin."""

    def __init__(self, plugin: Arranger, inner: Placer, gang: Gang, view: SchedulerView) -> None:
        super().__init__(inner, gang, view)
        self._plugin = plugin

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        return self._plugin.arrange(self._gang, members, within, self._inner, self._view)
