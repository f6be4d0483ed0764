"""Keeps a reservation right as its nodes change, without planning all of it again."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from muster.eviction.planning import Plan, plan
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Shape
from muster.placement.attempt import attempt_for, requests_of
from muster.reservation.lifetimes import FinishingPods
from muster.reservation.rank import yielding_to_reservation
from muster.state.entries import ASSUMED, Entry, State
from muster.state.gangs import Gang, HoldTerms
from muster.state.nodes import LARGEST, Amounts, Mask, copies_in


class Blockers:
    """The pods that are in one reservation's way now, judged by their room alone."""

    def __init__(self, gang: Gang, view: SchedulerView) -> None:
        nodes, table = view.nodes, view.ledger.pods.current()
        self._gang, self._view, self._held = gang, view, gang.held_entries()
        members = [entry.pod for entry in self._held]
        self.yielding = yielding_to_reservation(gang, members, view)
        own = nodes.named(entry.node for entry in self._held)
        candidates = FinishingPods(view, gang, own, self.yielding).candidates()
        needed, enough = candidates.clearing(
            {name: (nodes.held(name) - nodes.free(name)) * own for name in requests_of(members)}
        )
        needed = needed[table["state"][candidates.rows[needed]] >= ASSUMED]
        self.rows = candidates.rows[needed]
        """Their rows in the table of pods."""
        self._waits: dict[int, tuple[float, float]] = {}
        for slot, rank, size in zip(
            *(each[needed].tolist() for each in (candidates.slots, candidates.ranks, candidates.work)), strict=True
        ):
            self._waits[slot] = rank, self._waits.get(slot, (0, 0))[1] + size
        self.lost = [entry for entry in self._held if not enough[self._slot(entry)]]
        """The members whose node will never have room for them, since a stronger claim has taken it."""

    def blocked(self) -> list[Entry]:
        """The members that must wait for pods to end, with the longest wait first."""
        blocked = [entry for entry in self._held if self._slot(entry) in self._waits]
        return sorted(blocked, key=lambda entry: self._waits[self._slot(entry)], reverse=True)

    def _slot(self, entry: Entry) -> int:
        return cast(int, self._view.nodes.slot(entry.node))


def relocate(gang: Gang, moving: Sequence[Entry], source: FinishingPods, within: Mask, view: SchedulerView) -> bool:
    """Moves the reserved room of some members, and leaves the others where they are. It returns whether it could."""
    with attempt_for(gang, view) as attempt:
        attempt.lift(moving)
        if _members_stay_together(gang):
            # Those rules look only at members that are placed.
            view.ledger.put_all(entry.moved_to(ASSUMED) for entry in gang.held_entries())
        found = plan(view, attempt, [entry.pod for entry in moving], source, within)
        if isinstance(found, Plan):
            view.holds.move(gang, found.placement)
        return isinstance(found, Plan)


def may_displace(gang: Gang) -> bool:
    return gang.hold is not None and gang.hold.terms is HoldTerms.FIRM


def _members_stay_together(gang: Gang) -> bool:
    if gang.group and (gang.group.topology or gang.group.subgroups):
        return True
    pods = (entry.pod for entry in gang.waiting.values())
    return any(pod.topology or pod.shape.rules.affinity or pod.shape.rules.spread for pod in pods)


class FreedRoom:
    """The free room on the nodes that have changed, less what the reservations seen so far hold of it."""

    def __init__(self, changed: Mask, view: SchedulerView) -> None:
        self._nodes, self._slots = view.nodes, np.flatnonzero(changed & view.nodes.usable)
        self._names = {view.nodes.name(slot): position for position, slot in enumerate(self._slots.tolist())}
        self._room: dict[str, Amounts] = {}
        self._copies: dict[Shape, Amounts | None] = {}
        for gang in view.holds:
            if gang.hold and gang.hold.state is State.HELD:
                self.take(gang)

    def take(self, gang: Gang) -> None:
        for entry in gang.held_entries():
            if (position := self._names.get(entry.node)) is not None:
                self._copies.clear()
                for name, amount in entry.pod.shape.requests.items():
                    self._amounts(name)[position] -= min(amount, LARGEST)

    def copies(self, shape: Shape) -> Amounts | None:
        """How many pods of that shape each node has room for. It is None if none has any."""
        if shape not in self._copies:
            copies = copies_in(shape.requests, self._amounts)
            self._copies[shape] = None
            if copies.any():
                self._copies[shape] = everywhere = np.zeros(self._nodes.width, np.int64)
                everywhere[self._slots] = copies
        return self._copies[shape]

    def _amounts(self, resource: str) -> Amounts:
        if resource not in self._room:
            self._room[resource] = self._nodes.free(resource)[self._slots]
        return self._room[resource]
