"""Keeps a reservation right as its nodes change, without planning all of it again."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import cast

import numpy as np

from muster.eviction.planning import Plan, plan
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Shape
from muster.model.resources import Resources, Tally
from muster.placement.attempt import attempt_for
from muster.placement.scoped_limits import has_scoped_limits
from muster.reservation.lifetimes import FinishingPods
from muster.reservation.rank import yielding_to_reservation
from muster.reservation.soonest_room import plan_by_room, suits_plan_by_room
from muster.state.entries import ASSUMED, RESERVED, Entry, GangKey
from muster.state.gangs import Gang, HoldTerms
from muster.state.nodes import Mask

_SHAPES = 16
"""Of a gang with more kinds of member, only this many follow the room that frees up."""


class Blockers:
    """The pods that are in one reservation's way now, judged by their room alone."""

    def __init__(self, gang: Gang, view: SchedulerView) -> None:
        nodes, table = view.nodes, view.ledger.pods.current()
        self._gang, self._view, self._held = gang, view, gang.held_entries()
        members = [entry.pod for entry in self._held]
        own = nodes.named(entry.node for entry in self._held)
        neighbours = {holder for slot in np.flatnonzero(own).tolist() for holder in view.holds.on(slot)} - {gang}
        yielding = yielding_to_reservation(gang, members, view, neighbours)
        candidates = FinishingPods(view, gang, own, yielding).candidates()
        needed, enough = candidates.clearing(
            {name: -nodes.spare(name) * own for name in view.holds.room_of(gang).amounts}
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
        lost = {entry.node for entry in self.lost}
        blocked = [entry for entry in self._held if self._slot(entry) in self._waits and entry.node not in lost]
        return sorted(blocked, key=lambda entry: self._waits[self._slot(entry)], reverse=True)

    def _slot(self, entry: Entry) -> int:
        return cast(int, self._view.nodes.slot(entry.node))


class ChangedNodes:
    """The nodes that have changed, for a pass over the reservations in their order."""

    def __init__(self, names: Iterable[str], view: SchedulerView) -> None:
        self._view, self._nodes = view, view.nodes
        self._passed: set[GangKey | None] = set()
        self._holders: set[GangKey | None] = set()
        self._room: dict[int, Resources] = {}
        """What is free on each, less what is held for evictions and by the reservations that have been passed."""
        self._copies: dict[Shape, dict[int, int]] = {}
        self._add(names)

    def affect(self, gang: Gang) -> bool:
        """Whether the gang holds room on one of them, or one of them has room for a member."""
        return gang.key in self._holders or any(map(self.copies, self._view.holds.room_of(gang).shapes[:_SHAPES]))

    def copies(self, shape: Shape) -> dict[int, int]:
        """How many pods of that shape each has room for, by slot."""
        if shape not in self._copies:
            requests = shape.requests.items()
            fitting = (
                (slot, min([room[name] // each for name, each in requests])) for slot, room in self._room.items()
            )
            self._copies[shape] = {slot: copies for slot, copies in fitting if copies > 0}
        return self._copies[shape]

    def pass_over(self, gang: Gang) -> None:
        """The reservations that follow cannot have the room that this one holds."""
        self._passed.add(gang.key)
        if gang.key in self._holders:
            self._count([slot for entry in gang.held_entries() if (slot := self._nodes.slot(entry.node)) in self._room])

    @contextlib.contextmanager
    def following_moves(self) -> Iterator[None]:
        """The nodes on which a reservation moves are seen by those after it in this pass, and need no other."""
        ledger = self._view.ledger
        earlier, ledger.changed_nodes = ledger.changed_nodes, set()
        try:
            yield
        finally:
            moved, ledger.changed_nodes = ledger.changed_nodes, earlier
            self._add(moved)

    def _add(self, names: Iterable[str]) -> None:
        slots = sorted(slot for slot in map(self._nodes.slot, names) if slot is not None)
        self._holders.update(entry.gang for slot in slots for entry in self._nodes.entries(slot) if entry.holds_room)
        self._count(slots)

    def _count(self, slots: Iterable[int | None]) -> None:
        for slot in dict.fromkeys(slots):
            if slot is not None and (node := self._nodes.at(slot)) and self._nodes.usable[slot]:
                room = self._room[slot] = Tally(node.allocatable)
                for entry in self._nodes.entries(slot):
                    if entry.state is not RESERVED or entry.gang in self._passed:
                        room.add(entry.pod.shape.requests, -1)
                self._copies.clear()


def move_to_freed_room(gang: Gang, waiting: Sequence[Entry], changed: ChangedNodes, view: SchedulerView) -> bool:
    """Moves the first of these members for which the changed nodes have room, and returns whether any moved."""
    own = Counter(view.nodes.slot(entry.node) for entry in gang.held_entries())
    for shape in islice(dict.fromkeys(entry.pod.shape for entry in waiting), _SHAPES):
        spare = {slot: copies - own[slot] for slot, copies in changed.copies(shape).items() if copies > own[slot]}
        if not spare:
            continue
        alike, copies = [entry for entry in waiting if entry.pod.shape == shape], np.zeros(view.nodes.width, np.int64)
        copies[list(spare)] = list(spare.values())
        survey = Survey(alike[0].pod, gang, copies > 0, view)
        if moving := alike[: np.minimum(copies, survey.capacity(view.nodes.free, survey.eligible)).sum()]:
            neighbours = {holder for slot in spare for holder in view.holds.on(slot)}
            source = FinishingPods(view, gang, copies > 0, _displaceable(gang, view, neighbours), running=False)
            if _relocate(gang, moving, source, copies > 0, view):
                return True
    return False


def relocate_displaced(gang: Gang, lost: Sequence[Entry], view: SchedulerView) -> bool:
    """Finds other nodes for members whose own have been taken, and returns whether it could.

    They keep off other reservations if they can, or each would displace the next. The gang loses little by that, since
    it still comes before those for any room that frees up.
    """
    usable = view.nodes.usable
    if _relocate(gang, lost, FinishingPods(view, gang, usable, ()), usable, view):
        return True
    yielding = _displaceable(gang, view)
    return bool(yielding) and _relocate(gang, lost, FinishingPods(view, gang, usable, yielding), usable, view)


def _relocate(gang: Gang, moving: Sequence[Entry], source: FinishingPods, within: Mask, view: SchedulerView) -> bool:
    """Moves the reserved room of some members, and leaves the others where they are. It returns whether it could."""
    with attempt_for(gang, view) as attempt:
        attempt.mixes_models = not _is_on_one_of_several_models(gang, view)
        attempt.lift(moving)
        if not attempt.mixes_models or _members_stay_together(gang, view):
            # Those rules look only at members that are placed.
            view.ledger.put_all(entry.moved_to(ASSUMED) for entry in gang.held_entries())
        members = [entry.pod for entry in moving]
        if suits_plan_by_room(attempt, members):
            found = plan_by_room(attempt, members, source, within)
        else:
            found = plan(view, attempt, members, source, within)
        if isinstance(found, Plan):
            view.holds.move(gang, found.placement)
        return isinstance(found, Plan)


def _displaceable(gang: Gang, view: SchedulerView, among: Collection[Gang] | None = None) -> list[Gang]:
    if gang.hold is None or gang.hold.terms is not HoldTerms.FIRM:
        return []
    return yielding_to_reservation(gang, [entry.pod for entry in gang.held_entries()], view, among)


def _is_on_one_of_several_models(gang: Gang, view: SchedulerView) -> bool:
    models, held = view.ledger.charges.models(), view.nodes.named(gang.held_nodes())
    return len(models) > 1 and sum(bool((nodes & held).any()) for nodes in models.values()) == 1


def _members_stay_together(gang: Gang, view: SchedulerView) -> bool:
    """Whether a member's place depends on where the others are, or on what the queue is charged for them."""
    if has_scoped_limits(gang.queue, view):
        return True
    if gang.group and (gang.group.topology or gang.group.subgroups):
        return True
    pods = (entry.pod for entry in gang.waiting.values())
    return any(pod.topology or pod.shape.rules.affinity or pod.shape.rules.spread for pod in pods)
