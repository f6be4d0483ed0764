"""The room that is held for waiting gangs, after an eviction or by a reservation."""

from collections.abc import Iterator, Sequence

from muster.model.groups import HoldRecord
from muster.model.objects import Time
from muster.model.refusals import Change, Cure
from muster.model.resources import Tally
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Account, Gang, Hold, HoldTerms
from muster.state.ledger import Ledger


class Holds:
    """Lists the gangs that hold room, and alone writes their `hold` and `reserve_after`.

    A hold is on the gang, in its entries, in its queues' accounts and in this list. With one writer they always agree.
    """

    def __init__(self, ledger: Ledger, changes: set[Cure]) -> None:
        self._ledger, self._changes = ledger, changes
        self._gangs: dict[GangKey, Gang] = {}
        self._reserved: dict[GangKey, tuple[tuple[Account, ...], Tally]] = {}
        self.version = 0

    def __iter__(self) -> Iterator[Gang]:
        return iter(self._gangs.values())

    def __bool__(self) -> bool:
        return bool(self._gangs)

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
        self.amend(gang, hold)

    def move(self, gang: Gang, placement: Sequence[Entry]) -> None:
        """Undoes the attempt in progress, and moves the room of some members. That of the others stays."""
        self._ledger.undo(0)
        self._put([entry.moved_to(State.RESERVED) for entry in placement], gang)

    def amend(self, gang: Gang, hold: Hold) -> None:
        """Changes the terms of a hold, and leaves its room where it is."""
        before, gang.hold = gang.hold, hold
        if before is None or hold.terms != before.terms or (hold.start or 0) > (before.start or 0):
            self._changes.add(Change.HOLDS)
        self._count_reserved(gang)

    def drop(self, gang: Gang) -> None:
        """Gives the gang's held room back, for others to use."""
        if gang.hold:
            self._put([entry.waiting() for entry in gang.held_entries()], gang)
            self._changes.add(Change.ROOM)
            gang.hold = None
            del self._gangs[gang.key]
            self._count_reserved(gang)

    def restore(self, gang: Gang, record: HoldRecord) -> None:
        """Takes over the last leader's record. The next session plans the hold again, and drops it if that fails."""
        if record.kind == "eviction" or record.nodes:
            gang.hold = Hold(State.HELD if record.kind == "eviction" else State.RESERVED, recorded=record.nodes)
            self._gangs[gang.key] = gang

    def postpone(self, gang: Gang, until: Time) -> None:
        """The gang gets no reservation before that time."""
        gang.reserve_after = until

    def _put(self, entries: Sequence[Entry], gang: Gang) -> None:
        for entry in entries:
            before = gang.waiting[entry.pod.uid]
            if entry != before:
                self._ledger.put(entry.pod.uid, entry)
                if before.holds_room and before.node != entry.node:
                    self._changes.add(Change.ROOM)
        self._ledger.commit()

    def _count_reserved(self, gang: Gang) -> None:
        self.version += 1
        accounts, amounts = self._reserved.pop(gang.key, ((), Tally()))
        for account in accounts:
            account.reserved.add(amounts, -1)
        if gang.hold and gang.hold.state is State.RESERVED and gang.hold.terms is HoldTerms.FIRM:
            amounts = Tally.of(entry.pod.shape.requests for entry in gang.held_entries())
            self._reserved[gang.key] = gang.accounts, amounts
            for account in gang.accounts:
                account.reserved.add(amounts)
