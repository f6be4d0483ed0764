"""What every rule says of every node, for one pod."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

import numpy as np

from muster.framework.checks import Check
from muster.framework.view import View
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure, Refusal
from muster.model.resources import PODS
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Amounts, Mask, Slots, copies_in

Room = Callable[[str], Amounts]


class Survey:
    """Asks every filter about one pod. The answers are true of the ledger as it was when the survey was made."""

    def __init__(self, pod: Pod, gang: Gang, within: Mask, view: View) -> None:
        self.pod, self.within, self._nodes = pod, within, view.nodes
        self.checks: list[Check] = []
        self.refusal: Refusal | None = None
        for verdict in view.checks(pod, gang):
            if isinstance(verdict, Refusal):
                self.refusal = self.refusal or verdict
            else:
                self.checks.append(verdict)
        self.allowed = np.zeros_like(within) if self.refusal else self._passing(self.checks)

    @cached_property
    def feasible(self) -> Mask:
        feasible = self.allowed
        for resource, amount in self.pod.shape.requests.items():
            feasible = feasible & (self._nodes.room(resource) >= min(amount, LARGEST))
        return feasible

    @cached_property
    def eligible(self) -> Mask:
        """The nodes that it could use if other pods came or went."""
        return self._passing(check for check in self.checks if check.fixed)

    @cached_property
    def reachable(self) -> Mask:
        """The nodes that it may use now, or could once its siblings are placed."""
        return self._passing(check for check in self.checks if Change.PODS not in check.cured_by)

    @cached_property
    def is_limited_by_rule(self) -> bool:
        """Whether other pods keep it off some node, or limit its copies there, by more than the room that they take."""
        counts = any(check.copies is not None and not check.fixed for check in self.checks)
        return counts or not np.array_equal(self.allowed, self.eligible)

    def copies_at(self, slot: int) -> int:
        """At most how many pods like this one the rules let that node take now, whatever its room."""
        counts = (check.copies.item(slot) for check in self.checks if check.copies is not None)
        return min(counts, default=LARGEST) if self.reachable[slot] else 0

    @property
    def one_per_node(self) -> bool:
        return any(check.exclusive and check.domains is None for check in self.checks)

    @cached_property
    def is_one_to_a_node(self) -> bool:
        """Whether placing this pod rules out its own node for its like, and changes nothing on any other."""
        affected = [check for check in self.checks if check.exclusive or check.domains is not None]
        return bool(affected) and all(
            check.exclusive and (check.domains is None or _are_distinct(check.domains[self.allowed]))
            for check in affected
        )

    def capacity(self, room: Room, among: Mask) -> Amounts:
        """At most how many pods like this one each node could take.

        A check that counts what is free now has no say about any other `room` than the present one.
        """
        copies = copies_in(self.pod.shape.requests, room) * among
        for check in self.checks:
            if check.copies is not None and (check.fixed or room == self._nodes.room):
                copies = np.minimum(copies, check.copies)
            if check.exclusive:
                limited = True if check.domains is None else check.domains >= 0
                copies = np.where(limited, np.minimum(copies, 1), copies)
        return copies

    def most(self, room: Room, among: Mask) -> int:
        """At most how many pods like this one all those nodes could take."""
        copies = self.capacity(room, among)
        bounds = [copies.sum()]
        for check in self.checks:
            if check.exclusive and (codes := check.domains) is not None:
                domains = np.count_nonzero(np.bincount(codes[(copies > 0) & (codes >= 0)]))
                bounds.append(domains + copies[codes < 0].sum())
        return int(min(bounds))

    def fingerprint(self) -> Hashable:
        return (
            self.pod.shape,
            self.refusal is None,
            *((c.cause, c.exclusive, c.passes.tobytes(), c.copies is None or c.copies.tobytes()) for c in self.checks),
        )

    def cures(self, empty_nodes_suffice: bool) -> frozenset[Cure]:
        checks = self.checks if empty_nodes_suffice else [check for check in self.checks if check.fixed]
        of_room: set[Cure] = {Node, Change.ROOM} if empty_nodes_suffice else {Node}
        return frozenset(of_room.union(*(check.cured_by for check in checks)))

    def causes(self, room: Room) -> tuple[dict[str, int], dict[str, int]]:
        """How many nodes fail for each cause, and for each resource, in the order that kube-scheduler asks."""
        causes: dict[str, int] = {}
        left = self._count_failures(causes, self.within, late=False)
        short = {name: left & (room(name) < min(amount, LARGEST)) for name, amount in self.pod.shape.requests.items()}
        resources = {name: count for name, nodes in short.items() if (count := int(np.count_nonzero(nodes)))}
        causes |= {"Too many pods" if name == PODS else f"Insufficient {name}": n for name, n in resources.items()}
        self._count_failures(causes, left & ~np.logical_or.reduce(list(short.values())), late=True)
        return causes, resources

    def _count_failures(self, causes: dict[str, int], left: Mask, late: bool) -> Mask:
        for check in self.checks:
            if check.late == late and (count := int(np.count_nonzero(left & ~check.passes))):
                causes[check.cause] = causes.get(check.cause, 0) + count
                left = left & check.passes
        return left

    def _passing(self, checks: Iterable[Check]) -> Mask:
        passing = self.within
        for check in checks:
            passing = passing & check.passes
        return passing


def _are_distinct(codes: Slots) -> bool:
    return bool(codes.min(initial=0) >= 0 and np.bincount(codes).max(initial=0) <= 1)
