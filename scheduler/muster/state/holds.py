"""The room that is held for waiting gangs, after an eviction or by a reservation."""

from collections.abc import Iterator, Sequence

from muster.model.groups import HoldRecord
from muster.model.objects import Time
from muster.model.refusals import Change, Cure
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Gang, Hold
from muster.state.ledger import Ledger


class Holds:
    """Lists the gangs that hold room, and alone writes their `hold`, `reservation_progress_at` and `reserve_after`.

    A hold is in three places: on the gang, in its entries and in this list. With one writer they always agree.
    """

    def __init__(self, ledger: Ledger, changes: set[Cure]) -> None:
        self._ledger, self._changes = ledger, changes
        self._gangs: dict[GangKey, Gang] = {}

    def __iter__(self) -> Iterator[Gang]:
        return iter(self._gangs.values())

    def __bool__(self) -> bool:
        return bool(self._gangs)

    def keep(self, gang: Gang, placement: Sequence[Entry], hold: Hold) -> None:
        """Undoes the attempt in progress, and holds the room that it planned in place of any that the gang held."""
        self._ledger.undo(0)
        before = gang.held_entries()
        self._ledger.put_all(entry.waiting() for entry in before)
        self._ledger.put_all(entry.moved_to(hold.state) for entry in placement)
        self._ledger.commit()
        gang.hold, self._gangs[gang.key] = hold, gang
        if {entry.node for entry in before} - {entry.node for entry in placement}:
            self._changes.add(Change.ROOM)

    def drop(self, gang: Gang) -> None:
        """Gives the gang's held room back, for others to use."""
        if gang.hold:
            self._lift(gang)
            self._ledger.commit()
            self._changes.add(Change.ROOM)

    def restore(self, gang: Gang, record: HoldRecord, now: Time) -> None:
        """Takes over the last leader's record. The next session plans the hold again, and drops it if that fails."""
        if record.kind == "reservation":
            gang.reservation_progress_at = min(record.gained, now)
        if record.kind == "eviction" or record.nodes:
            gang.hold = Hold(State.HELD if record.kind == "eviction" else State.RESERVED, recorded=record.nodes)
            self._gangs[gang.key] = gang

    def set_progress(self, gang: Gang, time: Time | None) -> None:
        """Records when the gang's reservation last came closer to its need. None starts the count afresh."""
        gang.reservation_progress_at = time

    def postpone(self, gang: Gang, until: Time) -> None:
        """The gang gets no reservation before that time."""
        gang.reserve_after = until

    def forget(self, gang: Gang) -> None:
        """Drops all that is recorded of the gang's hold, when it no longer waits or we no longer lead."""
        if gang.hold:
            self._lift(gang)
        gang.reservation_progress_at = None

    def _lift(self, gang: Gang) -> None:
        self._ledger.put_all(entry.waiting() for entry in gang.held_entries())
        gang.hold = None
        del self._gangs[gang.key]
