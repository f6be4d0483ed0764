"""One try at placing members of one gang, on the live ledger. What is not committed is undone."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from muster.actions.decisions import Placed
from muster.framework.points import Arranger, Cost, Placer
from muster.framework.view import View
from muster.model.pods import Pod
from muster.model.refusals import Change, Refusal, RefusalKind
from muster.model.resources import Resources, Tally
from muster.placement.fitter import Fitter
from muster.placement.held_room import HeldRoom
from muster.state.entries import Entry
from muster.state.gangs import Gang, Hold
from muster.state.nodes import Amounts, Mask

if TYPE_CHECKING:
    from muster.actions.session import Session


def requests_of(members: Sequence[Pod]) -> Resources:
    if len(members) == 1:
        return members[0].shape.requests
    total = Tally()
    for shape, count in Counter(pod.shape for pod in members).items():
        total.add(shape.requests, count)
    return total


class Attempt:
    def __init__(self, gang: Gang, session: "Session") -> None:
        self.gang, self._session, self._ledger = gang, session, session.ledger
        self.fitter = Fitter(gang, session)

    def place(self, members: Sequence[Pod], may_take: Callable[[Gang], bool]) -> Refusal | None:
        """In the room that is free now. Another gang's held room is a last resort, if `may_take` allows it."""
        asked = requests_of(members)
        self.lift(self.gang.held_entries() if self.gang.hold else ())
        refusal = self.limit(asked) or self.fit(members)
        if refusal and refusal.kind in (RefusalKind.NO_ROOM, RefusalKind.GUARANTEE) and self._ledger.gangs_with_holds:
            refusal = HeldRoom(self._session, self, members, refusal).place(may_take)
        return refusal and replace(refusal, demand=asked)

    def fit(self, members: Sequence[Pod]) -> Refusal | None:
        start = self._ledger.checkpoint()
        kept = self.keep(requests_of(members))
        refusal = self.arrange(members, self.fitter, self._session.nodes.usable) or kept
        if refusal:
            self._ledger.undo(start)
        return refusal

    def limit(self, asked: Resources) -> Refusal | None:
        refusals = (plugin.limit(self.gang, asked, self._session) for plugin in self._session.profile.tiers.limits)
        return next(filter(None, refusals), None)

    def keep(self, asked: Resources) -> Refusal | None:
        refusals = (plugin.keep(self.gang, asked, self._session) for plugin in self._session.profile.tiers.keepers)
        return next(filter(None, refusals), None)

    def arrange(self, members: Sequence[Pod], placer: Placer, within: Mask) -> Refusal | None:
        for plugin in reversed(self._session.profile.tiers.arrangers):
            placer = _Arranged(plugin, self.gang, placer, self._session)
        return placer.place(members, within)

    def lift(self, entries: Sequence[Entry]) -> None:
        self._ledger.put_all(entry.waiting() for entry in entries)

    def commit(self, members: Sequence[Pod], borrows: bool = False) -> None:
        self._ledger.commit()
        self._session.drop_hold(self.gang)
        self.gang.gained = None
        self._session.decide(Placed(self.gang, [pod.uid for pod in members], borrows))

    def hold(self, placement: Sequence[Entry], hold: Hold) -> None:
        """Undoes the planning, and keeps the planned room for the gang instead of any that it held."""
        self._ledger.undo(0)
        before = self.gang.held_entries()
        self.lift(before)
        self._ledger.put_all(entry.moved_to(hold.state) for entry in placement)
        self._ledger.commit()
        self.gang.hold = hold
        self._ledger.gangs_with_holds[self.gang.key] = self.gang
        self._session.touch(self.gang)
        if {entry.node for entry in before} - {entry.node for entry in placement}:
            self._session.changes.add(Change.ROOM)


class _Arranged:
    """A placer, as an arranger has it place."""

    def __init__(self, plugin: Arranger, gang: Gang, inner: Placer, view: View) -> None:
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
