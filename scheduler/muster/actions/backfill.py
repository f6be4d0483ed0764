"""Places pods that request nothing, and lends reserved room to work that will end in time."""

from collections.abc import Iterator

from muster.actions.allocate import asks_for_nothing, serve
from muster.actions.session import Session
from muster.model.refusals import RefusalKind
from muster.reservation.rank import ends_in_time
from muster.state.gangs import Gang


def backfill(session: Session) -> Iterator[None]:
    def wanted(gang: Gang) -> bool:
        if gang.run.admitted is None or not gang.waiting:
            return False
        if session.is_refused(gang):
            return gang.refusal is not None and gang.refusal.kind is RefusalKind.HELD and _has_an_end(gang)
        return asks_for_nothing(gang)

    return serve(session, wanted, lends=ends_in_time)


def _has_an_end(gang: Gang) -> bool:
    return any(gang.run_limit(entry.pod) is not None for entry in gang.waiting.values())
