"""The order of reservations, and who may take the room that one holds."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import inf

import numpy as np
from numpy.typing import NDArray

from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.resources import NOTHING, PODS, Resources
from muster.state.entries import GangKey, State
from muster.state.gangs import Gang, HoldTerms
from muster.state.nodes import Mask

ReservationRank = tuple[tuple[float, ...], float, GangKey]


def order_in_queue(gang: Gang, view: SchedulerView) -> tuple[int, float, float, GangKey]:
    """A gang's priority, precedence and age order it only within its own queue."""
    return -gang.priority, view.precedence(gang).value, gang.created, gang.key


def standings(view: SchedulerView) -> "Standings":
    state = view.state
    return view.memo(
        (Standings, state.ledger.usage_version, state.holds.version, state.turns.claimant), lambda: Standings(view)
    )


class Standings:
    """How the queues compare, until the next change is committed."""

    def __init__(self, view: SchedulerView) -> None:
        self._view, self._tree = view, view.queues
        self._fullness: dict[str, float] = {}
        self._takers: dict[GangKey, Mask] = {}
        self._paths: dict[str, list[tuple[str, int]]] = view.nodes.cached((Standings, view.queues, "paths"), dict)
        self.positions: dict[str, int] = view.nodes.cached(
            (Standings, view.queues), lambda: {branch.name: position for position, branch in enumerate(view.queues)}
        )
        """Where each queue is in the masks of `takers`."""

    @cached_property
    def ranks(self) -> dict[Gang, ReservationRank]:
        """The gangs that have reservations, in order."""
        holders = (gang for gang in self._view.holds if gang.hold and gang.hold.state is State.RESERVED)
        return dict(sorted(((gang, self._holder_rank(gang)) for gang in holders), key=lambda each: each[1]))

    def rank(self, gang: Gang, asked: Resources) -> ReservationRank:
        """The rank that the gang has if it reserves that much, in place of its queue's present reservation."""
        view = self._view
        present = view.account(gang.queue).reserved
        return self._rank(
            gang,
            [
                view.fullness(name, view.account(name).reserved.beyond(present).plus(asked))
                for name, _ in self._path(gang.queue)
            ],
        )

    def fullness(self, queue: str) -> float:
        if queue not in self._fullness:
            self._fullness[queue] = self._view.fullness(queue)
        return self._fullness[queue]

    def takers(self, holder: Gang) -> Mask:
        """The other queues whose work may take the holder's reserved room, with no reservation of its own."""
        if holder.key not in self._takers:
            precedence = self._precedence(holder.queue)
            takers = precedence > 0
            if holder.hold and holder.hold.terms is not HoldTerms.FIRM:
                takers |= self._below_share
            elif holder is not self._view.state.turns.claimant and self.fullness(holder.queue) > 1:
                takers |= self._below_share & (precedence == 0)
            self._takers[holder.key] = takers
        return self._takers[holder.key]

    def yields_in_queue(self, holder: Gang) -> bool:
        """Whether its queue's more urgent work may take its room. A turn gets that work no more than the share."""
        return holder is not self._view.state.turns.claimant or not has_its_share(holder.queue, self._view)

    def is_beyond_share(self, holder: Gang) -> bool:
        """Whether other queues' gangs that evict may take its room."""
        has_no_claim = self.fullness(holder.queue) > 1 or not self._view.shares.get(holder.queue)
        return has_no_claim and holder is not self._view.state.turns.claimant

    def _holder_rank(self, gang: Gang) -> ReservationRank:
        if gang.hold and gang.hold.terms is not HoldTerms.FIRM:
            return self.rank(gang, self._view.holds.room_of(gang).amounts)
        return self._rank(gang, [self.fullness(name) for name, _ in self._path(gang.queue)])

    def _rank(self, gang: Gang, fullness: Sequence[float]) -> ReservationRank:
        """On each level, a queue ranks by its priority, its past use, the turn, and its use of its share."""
        has_turn, levels = gang is self._view.state.turns.claimant, list[float]()
        for (name, priority), used in zip(self._path(gang.queue), fullness, strict=True):
            levels += -priority, self._view.past_fullness(name), -1 if has_turn else used
        return tuple(levels), gang.created, gang.key

    def _path(self, queue: str) -> list[tuple[str, int]]:
        """The queues from below the root down to this one, with their priorities."""
        if queue not in self._paths:
            branch = self._tree.get(queue)
            lineage = (
                [(each.name, each.queue.priority) for each in branch.lineage()][-2::-1] if branch else [(queue, 0)]
            )
            self._paths[queue] = lineage
        return self._paths[queue]

    @cached_property
    def _below_share(self) -> Mask:
        shares = self._view.shares
        return np.array([each.name in shares and self.fullness(each.name) < 1 for each in self._tree])

    def _precedence(self, queue: str) -> NDArray[np.int64]:
        """For each queue, by how much its priority is above this one's, below the ancestor that they have in common."""
        tree = self._tree

        def compute() -> NDArray[np.int64]:
            own = list(tree[queue].lineage())[::-1] if tree.get(queue) else []
            paths = (zip(list(each.lineage())[::-1], own, strict=False) for each in tree)
            apart = (next(((a, b) for a, b in path if a is not b), None) for path in paths)
            return np.array([pair[0].queue.priority - pair[1].queue.priority if pair else 0 for pair in apart])

        return self._view.nodes.cached((Standings, tree, queue), compute)


def outranks(gang: Gang, members: Sequence[Pod], holder: Gang, view: SchedulerView) -> bool:
    """Whether these members may take the room that is held for another gang. `actions/wakeups.py` must agree."""
    hold, own = holder.hold, gang.hold
    if hold is None or hold.terms is HoldTerms.OPEN:
        return True
    if hold.state is State.HELD:
        return False
    if (gang.incomplete and not gang.has_grown_with(members)) or (
        own and own.state is State.HELD and own.terms is HoldTerms.FIRM
    ):
        return True
    if hold.terms is HoldTerms.DISTANT and gang.run_length(members) == inf:
        return True
    queues = standings(view)
    if gang.queue == holder.queue:
        return order_in_queue(gang, view)[:2] < order_in_queue(holder, view)[:2] and queues.yields_in_queue(holder)
    if _within_guarantee(gang, members, view):
        return True
    if own and own.state is State.RESERVED and queues.ranks[gang] < queues.ranks[holder]:
        return True
    if not queues.takers(holder)[queues.positions[gang.queue]]:
        return False
    # A gang that would itself take its queue far above its share has to win the room with a reservation.
    asked = view.demand_of(members)
    return (
        hold.terms is HoldTerms.DISTANT
        or not is_larger_than_share(gang.queue, asked, view)
        or queues.rank(gang, asked) < queues.ranks[holder]
    )


def yielding_to_reservation(
    gang: Gang, members: Sequence[Pod], view: SchedulerView, among: Collection[Gang] | None = None
) -> list[Gang]:
    """The reservations from which the gang's own may take room."""
    if among is not None and not among:
        return []
    queues = standings(view)
    rank = queues.ranks.get(gang) or queues.rank(gang, view.demand_of(members))
    return [
        holder
        for holder, theirs in queues.ranks.items()
        if holder is not gang
        and (among is None or holder in among)
        and (
            (theirs > rank and not _has_outranked_a_senior(holder, gang, view))
            or holder.queue == gang.queue
            or (holder.hold and holder.hold.terms is not HoldTerms.FIRM and outranks(gang, members, holder, view))
        )
    ]


def yielding_to_eviction(gang: Gang, members: Sequence[Pod], view: SchedulerView) -> list[Gang]:
    """The reservations whose room a gang may take if it evicts: those that it outranks, and those beyond a share."""
    queues = standings(view)
    return [
        holder
        for holder in queues.ranks
        if holder is not gang
        and ((holder.queue != gang.queue and queues.is_beyond_share(holder)) or outranks(gang, members, holder, view))
    ]


def has_its_share(queue: str, view: SchedulerView) -> bool:
    """Whether it has, even without the room that it has reserved."""
    return bool(view.account(queue).used) and view.fullness(queue, NOTHING) >= 1


def is_larger_than_share(queue: str, asked: Resources, view: SchedulerView) -> bool:
    share = view.shares.get(queue, NOTHING)
    return any(amount > share[name] for name, amount in asked.items() if name in share)


def _has_outranked_a_senior(holder: Gang, gang: Gang, view: SchedulerView) -> bool:
    """Whether a gang that comes before this one in its queue still waits, after losing its room to the holder.

    If this one then took the holder's room, the senior would take it over and lose it again, without end.
    """
    losers = (each for each in view.holds.outranked.get(holder.key, ()) if each.queue == gang.queue)
    return any(
        each.waiting and each.short() and order_in_queue(each, view) < order_in_queue(gang, view) for each in losers
    )


def _within_guarantee(gang: Gang, members: Sequence[Pod], view: SchedulerView) -> bool:
    if not view.queues.guaranteed_resources:
        return False
    asked = view.demand_of(members)
    for branch in view.queues[gang.queue].lineage():
        account = view.account(branch.name)
        named = [name for name in asked if name in branch.guarantee and name != PODS]
        if named and all(account.against_share(name) + asked[name] <= branch.guarantee[name] for name in named):
            return True
    return False
