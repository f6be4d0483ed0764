"""Room that is free, but held for other gangs: who may have it as a last resort, and whom to name otherwise."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Reason, Refusal, RefusalKind
from muster.model.resources import PODS
from muster.placement.attempt import Attempt
from muster.state.entries import Entry, State
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Mask

_NODES_FOR_ONE_POD = 32


def place_now(attempt: Attempt, members: Sequence[Pod], may_take: Callable[[Gang], bool]) -> Refusal | None:
    """Places the members in room that is free now. Another gang's held room is a last resort, if `may_take` allows."""
    asked, own = attempt.view.demand_of(members), attempt.gang.held_entries() if attempt.gang.hold else []
    attempt.lift(own)
    refusal = attempt.limit(asked) or attempt.fit(members)
    if refusal and refusal.kind.reservable and attempt.view.holds:
        freed = [entry.node for entry in own if entry.state is State.HELD]
        refusal = _HeldRoom(attempt, members, refusal).place(may_take, freed)
    return refusal and replace(refusal, demand=asked)


class _HeldRoom:
    """Tries members again without other gangs' holds, after they were refused with every hold in place.

    Holds are lifted only on the nodes where that could help.
    """

    def __init__(self, attempt: Attempt, members: Sequence[Pod], refusal: Refusal) -> None:
        self._view, self._attempt, self._members, self._refusal = attempt.view, attempt, members, refusal
        self._gang = attempt.gang
        self._useful = attempt.view.nodes.usable if refusal.kind is RefusalKind.GUARANTEE else self._could_take_one()
        alone = len(members) == 1 and not self._gang.placed
        self._any_node_will_do = (
            alone and refusal.kind is RefusalKind.NO_ROOM and not attempt.fitter.particular(members[0])
        )

    def place(self, may_take: Callable[[Gang], bool], freed: Sequence[str]) -> Refusal | None:
        """`freed` are the nodes on which an eviction has made room for the gang. Those are tried first."""
        if not self._useful.any():
            return self._refusal
        ledger = self._view.ledger
        holders = [gang for gang in self._holders() if gang is not self._gang]
        yielding = [gang for gang in holders if may_take(gang)]
        if lifted := self._fit_on(freed, yielding) or self._fit_without(yielding):
            ledger.put_all(lifted)
            return None
        if lifted := self._fit_without(holders):
            return self._held_for((self._taken_from(lifted) or lifted)[0])
        return self._refusal

    def _holders(self) -> Iterable[Gang]:
        """Those whose room could matter. A guarantee counts the room on every node."""
        holds, nodes = self._view.holds, self._view.nodes
        if self._view.queues.guaranteed_resources:
            return holds
        slots = np.flatnonzero(self._useful & (nodes.held(PODS) > 0)).tolist()
        return dict.fromkeys(gang for slot in slots for gang in holds.on(slot))

    def _fit_on(self, names: Sequence[str], holders: list[Gang]) -> list[Entry]:
        """Like `_fit_without`, but it lifts holds only on these nodes, and puts them back if that fails."""
        wanted, ledger = set(names), self._view.ledger
        lifted = [entry for gang in holders if wanted for entry in gang.held_entries() if entry.node in wanted]
        mark = ledger.checkpoint()
        self._attempt.lift(lifted)
        if lifted and self._attempt.fit(self._members) is None:
            return lifted
        ledger.undo(mark)
        return []

    def _fit_without(self, holders: list[Gang]) -> list[Entry]:
        """Lifts these gangs' holds and places the members. It returns the lifted entries, or none if that failed.

        A guarantee counts the room on every node, so for such a refusal the rest of the holds are lifted too.
        """
        if not (lifted := self._lift(holders)):
            return []
        refusal = self._attempt.fit(self._members)
        if (
            refusal
            and refusal.kind is RefusalKind.GUARANTEE
            and (rest := [e for gang in holders for e in gang.held_entries()])
        ):
            self._attempt.lift(rest)
            lifted, refusal = lifted + rest, self._attempt.fit(self._members)
        return [] if refusal else lifted

    def _could_take_one(self) -> Mask:
        nodes = self._view.nodes
        useful = np.zeros(nodes.width, np.bool_)
        for pod in {pod.shape: pod for pod in self._members}.values():
            fits = [nodes.free(name) >= min(amount, LARGEST) for name, amount in pod.shape.requests.items()]
            useful |= np.logical_and.reduce([self._attempt.fitter.survey(pod, nodes.usable).eligible, *fits])
        return useful

    def _lift(self, holders: list[Gang]) -> list[Entry]:
        slot_of = self._view.nodes.slot
        entries = [entry for gang in holders for entry in gang.held_entries() if self._useful[slot_of(entry.node)]]
        if self._any_node_will_do:
            some = set(list(dict.fromkeys(entry.node for entry in entries))[:_NODES_FOR_ONE_POD])
            entries = [entry for entry in entries if entry.node in some]
        self._attempt.lift(entries)
        return entries

    def _taken_from(self, lifted: list[Entry]) -> list[Entry]:
        nodes = {self._gang.placed[pod.uid].node for pod in self._members}
        return [entry for entry in lifted if entry.node in nodes]

    def _held_for(self, entry: Entry) -> Refusal:
        holder = (self._view.gang_of(entry) or self._gang).name_for(self._gang.key.namespace)
        why = "for which an eviction freed it" if entry.state is State.HELD else "which has a reservation"
        return Refusal(
            rule=RefusalKind.HELD,
            reason=Reason.QUEUE,
            text=f"The room that would fit is held for {holder}, {why}.",
            cured_by=self._refusal.cured_by | {Change.ROOM, Change.HOLDS, Change.DEMAND, Node},
            resource=self._refusal.resource,
            member=self._refusal.member,
        )
