"""One try at placing members of one gang, on the live ledger. What is not committed is undone."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from muster.framework.decisions import Placed
from muster.framework.fitter import Fitter
from muster.framework.points import Arranger, Cost, Placer
from muster.framework.view import View
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import GUARANTEE, HELD, NO_ROOM, Change, Reason, Refusal
from muster.model.resources import Resources, Tally
from muster.state.entries import Entry, State
from muster.state.gangs import Gang, Hold
from muster.state.nodes import LARGEST, Amounts, Mask

if TYPE_CHECKING:
    from muster.framework.session import Session

_NODES_TO_LIFT_FOR_ONE_POD = 32


def requests_of(members: Sequence[Pod]) -> Resources:
    return members[0].shape.requests if len(members) == 1 else Tally.of(pod.shape.requests for pod in members)


class Attempt:
    def __init__(self, gang: Gang, session: "Session") -> None:
        self.gang, self._session, self._ledger = gang, session, session.ledger
        self.fitter = Fitter(gang, session)

    def place(self, members: Sequence[Pod], may_take: Callable[[Gang], bool]) -> Refusal | None:
        """In the room that is free now. Another gang's held room is a last resort, if `may_take` allows it."""
        asked = requests_of(members)
        self.lift(self.gang.held_entries() if self.gang.hold else ())
        refusal = self.limit(asked) or self._fit(members, asked)
        if refusal and refusal.rule in (NO_ROOM, GUARANTEE):
            holders = [gang for gang in self._ledger.holders.values() if gang is not self.gang]
            if holders:
                refusal = self._fit_in_held_room(members, refusal, holders, may_take)
        return refusal and replace(refusal, demand=asked)

    def limit(self, asked: Resources) -> Refusal | None:
        refusals = (
            plugin.limit(self.gang, asked, self._session) for plugin in self._session.profile.tiers.limits
        )
        return next(filter(None, refusals), None)

    def keep(self, asked: Resources) -> Refusal | None:
        refusals = (
            plugin.keep(self.gang, asked, self._session) for plugin in self._session.profile.tiers.keepers
        )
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
        self._ledger.holders[self.gang.key] = self.gang
        self._session.touch(self.gang)
        if {entry.node for entry in before} - {entry.node for entry in placement}:
            self._session.changes.add(Change.ROOM)

    def _fit(self, members: Sequence[Pod], asked: Resources) -> Refusal | None:
        start, kept = self._ledger.checkpoint(), self.keep(asked)
        refusal = self.arrange(members, self.fitter, self._session.nodes.usable) or kept
        if refusal:
            self._ledger.undo(start)
        return refusal

    def _fit_in_held_room(
        self, members: Sequence[Pod], refusal: Refusal, holders: list[Gang], may_take: Callable[[Gang], bool]
    ) -> Refusal | None:
        useful = self._session.nodes.usable if refusal.rule == GUARANTEE else self._could_take_one(members)
        if not useful.any():
            return refusal
        few = (
            len(members) == 1
            and refusal.rule == NO_ROOM
            and not self.gang.placed
            and not self.fitter.particular(members[0])
        )
        lifted = self._lift_on(useful, [gang for gang in holders if may_take(gang)], few)
        if lifted and self._fit(members, requests_of(members)) is None:
            taken = {self.gang.placed[pod.uid].node for pod in members}
            self._ledger.put_all(lifted)
            for key in sorted({entry.gang for entry in lifted if entry.node in taken and entry.gang}):
                self._session.waitlist.wake(self._ledger.gangs[key])
            return None
        lifted = self._lift_on(useful, holders, few)
        if not lifted or self._fit(members, requests_of(members)):
            return refusal
        taken = {self.gang.placed[pod.uid].node for pod in members}
        in_the_way = next((entry for entry in lifted if entry.node in taken), lifted[0])
        return self._held_for(in_the_way, refusal)

    def _could_take_one(self, members: Sequence[Pod]) -> Mask:
        nodes = self._session.nodes
        useful = np.zeros(nodes.width, np.bool_)
        for pod in {pod.shape: pod for pod in members}.values():
            fits = [nodes.free(name) >= min(amount, LARGEST) for name, amount in pod.shape.requests.items()]
            useful |= np.logical_and.reduce([self.fitter.survey(pod, nodes.usable).eligible, *fits])
        return useful

    def _lift_on(self, useful: Mask, holders: list[Gang], few: bool) -> list[Entry]:
        slot_of = self._session.nodes.slot
        entries = [entry for gang in holders for entry in gang.held_entries() if useful[slot_of(entry.node)]]
        if few:
            some = list(dict.fromkeys(entry.node for entry in entries))[:_NODES_TO_LIFT_FOR_ONE_POD]
            entries = [entry for entry in entries if entry.node in some]
        self.lift(entries)
        return entries

    def _held_for(self, entry: Entry, refusal: Refusal) -> Refusal:
        holder = self._session.gang_of(entry) or self.gang
        why = "an eviction freed it" if entry.state is State.HELD else "that has waited longer than its time"
        text = f"The room that would fit is held for {holder.name_for(self.gang.key.namespace)}, since {why}."
        cures = refusal.cured_by | {Change.ROOM, Change.HOLDS, Change.DEMAND, Node}
        return Refusal(
            rule=HELD,
            reason=Reason.QUEUE,
            text=text,
            cured_by=cures,
            resource=refusal.resource,
            member=refusal.member,
        )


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
