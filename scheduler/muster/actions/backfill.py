"""Places pods that request nothing, and lends reserved room to work that will end in time."""

from collections.abc import Iterator

from muster.actions.allocate import asks_for_nothing, serve
from muster.actions.gang_order import GangQueue, ShortestFirst
from muster.actions.session import Session
from muster.reservation.rank import ends_in_time
from muster.state.gangs import Gang


def backfill(session: Session) -> Iterator[None]:
    def wanted(gang: Gang) -> bool:
        return gang.run.admitted is not None and not session.is_refused(gang) and asks_for_nothing(gang)

    yield from serve(session, GangQueue(session, wanted), lends=ends_in_time)
    if any(holder.hold and holder.hold.start for holder in session.holds):
        yield from serve(session, ShortestFirst(session), lends=ends_in_time)
