"""The room that is held for waiting gangs, after an eviction or by a reservation."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from muster.model.groups import HoldRecord
from muster.model.objects import Time
from muster.model.pods import Shape
from muster.model.refusals import Change, Cure
from muster.model.resources import NOTHING, Resources, Tally
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Account, Gang, Hold, HoldSource, HoldTerms
from muster.state.ledger import Ledger
from muster.state.rate_limit import RateLimit

_REPLANS_AT_ONCE = 8
_SECONDS_PER_REPLAN = 15.0


class HeldRoom(NamedTuple):
    """What one hold adds up to, wherever its members are."""

    serial: int = 0
    """No other hold has had this number."""
    amounts: Resources = NOTHING
    shapes: tuple[Shape, ...] = ()
    counted_in: tuple[Account, ...] = ()
    """The accounts in whose `reserved` it is."""


_NO_ROOM = HeldRoom()


class Holds:
    """Lists the gangs that hold room, and alone writes their `hold` and `reserve_after`.

    A hold is on the gang, in its entries, in its queues' accounts and in this list. With one writer they always agree.
    """

    def __init__(self, ledger: Ledger, changes: set[Cure]) -> None:
        self._ledger, self._changes = ledger, changes
        self._gangs: dict[GangKey, Gang] = {}
        self._room: dict[GangKey, HeldRoom] = {}
        self.version = 0
        """Grows when a hold is made or dropped, or its terms change."""
        self.improvable: dict[GangKey, Gang] = {}
        """The reservations that are sound, and that a new plan might let start sooner."""
        self.outranked: dict[GangKey, set[Gang]] = {}
        """For each reservation, the gangs that gave up their own while it came before them."""
        self.replans = RateLimit(_REPLANS_AT_ONCE, _SECONDS_PER_REPLAN)

    def __iter__(self) -> Iterator[Gang]:
        return iter(self._gangs.values())

    def __bool__(self) -> bool:
        return bool(self._gangs)

    def room_of(self, gang: Gang) -> HeldRoom:
        return self._room.get(gang.key, _NO_ROOM)

    def on(self, slot: int) -> list[Gang]:
        """The gangs that hold room on that node."""
        keys = (entry.gang for entry in self._ledger.nodes.entries(slot) if entry.holds_room and entry.gang)
        return [self._ledger.gangs[key] for key in dict.fromkeys(keys)]

    def keep(self, gang: Gang, placement: Sequence[Entry], hold: Hold) -> None:
        """Undoes the attempt in progress, and holds the room that it planned in place of any that the gang held."""
        self._ledger.undo(0)
        planned = {entry.pod.uid for entry in placement}
        unplanned = [entry.waiting() for entry in gang.held_entries() if entry.pod.uid not in planned]
        self._put([*unplanned, *(entry.moved_to(hold.state) for entry in placement)], gang)
        self._gangs[gang.key] = gang
        self.improvable.pop(gang.key, None)
        self.amend(gang, hold)
        self._recount(gang)

    def move(self, gang: Gang, placement: Sequence[Entry]) -> None:
        """Undoes the attempt in progress, and moves the room of some members. That of the others stays."""
        self._ledger.undo(0)
        self._put([entry.moved_to(State.RESERVED) for entry in placement], gang)

    def amend(self, gang: Gang, hold: Hold) -> None:
        """Changes the terms of a hold, and leaves its room where it is."""
        before, gang.hold = gang.hold, hold
        if before is None or hold.terms != before.terms or (hold.start or 0) > (before.start or 0):
            self._changes.add(Change.HOLDS)
        if before and hold.terms != before.terms:
            self._recount(gang)

    def drop(self, gang: Gang) -> None:
        """Gives the gang's held room back, for others to use."""
        if gang.hold:
            self._put([entry.waiting() for entry in gang.held_entries()], gang)
            self._changes.add(Change.ROOM)
            gang.hold = None
            del self._gangs[gang.key]
            self.outranked.pop(gang.key, None)
            self.improvable.pop(gang.key, None)
            self._recount(gang)

    def restore(self, gang: Gang, record: HoldRecord, source: HoldSource) -> None:
        """Takes over a record of held room. The next session checks it and plans it again, or else drops it."""
        if record.kind == "eviction" or record.nodes:
            state = State.HELD if record.kind == "eviction" else State.RESERVED
            gang.hold = Hold(state, recorded=record.nodes, source=source)
            self._gangs[gang.key] = gang
            self._recount(gang)

    def postpone(self, gang: Gang, until: Time) -> None:
        """The gang gets no reservation before that time."""
        gang.reserve_after = until

    def _put(self, entries: Sequence[Entry], gang: Gang) -> None:
        for entry in entries:
            before = gang.waiting[entry.pod.uid]
            if self._ledger.charges.applied_to(entry) != before:
                self._ledger.put(entry.pod.uid, entry)
                if before.holds_room and before.node != entry.node:
                    self._changes.add(Change.ROOM)
        self._ledger.commit()

    def _recount(self, gang: Gang) -> None:
        self.version += 1
        before = self._room.pop(gang.key, _NO_ROOM)
        for account in before.counted_in:
            account.reserved.add(before.amounts, -1)
        if gang.hold:
            held = gang.held_entries()
            is_firm = gang.hold.state is State.RESERVED and gang.hold.terms is HoldTerms.FIRM
            room = self._room[gang.key] = HeldRoom(
                self.version,
                Tally.of(entry.charge for entry in held),
                tuple(dict.fromkeys(entry.pod.shape for entry in held)),
                gang.accounts if is_firm else (),
            )
            for account in room.counted_in:
                account.reserved.add(room.amounts)
