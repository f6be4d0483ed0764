"""Places pods that request nothing, and lends reserved room to work that will end in time."""

from collections.abc import Iterator

from muster.actions.allocate import asks_for_nothing, serve
from muster.actions.gang_order import GangQueue, ShortestFirst
from muster.actions.session import Session
from muster.reservation.lending import may_borrow
from muster.state.gangs import Gang


def backfill(session: Session) -> Iterator[None]:
    def wanted(gang: Gang) -> bool:
        return gang.run.admitted is not None and not session.is_refused(gang) and asks_for_nothing(gang)

    yield from serve(session, GangQueue(session, wanted), lends=may_borrow)
    if any(holder.hold and holder.hold.start for holder in session.holds):
        yield from serve(session, ShortestFirst(session), lends=may_borrow)
