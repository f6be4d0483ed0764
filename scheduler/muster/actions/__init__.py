"""What a session does."""

from collections.abc import Iterator

from muster.actions.allocate import allocate
from muster.actions.backfill import backfill
from muster.actions.enqueue import enqueue
from muster.actions.evict import preempt, reclaim, renew_evictions
from muster.actions.reserve import renew_reservations, reserve
from muster.actions.session import Action, Session

_EVICTING: dict[str, Action] = {"preempt": preempt, "reclaim": reclaim}


def run(session: Session) -> Iterator[str]:
    """Pauses between attempts, with the name of the action that made the last one."""
    configured = session.profile.actions
    evicting = [_EVICTING[name] for name in configured if name in _EVICTING]
    # Holds come first, so that nothing slips into their room.
    yield from _in_turn(session, renew_evictions, renew_reservations, enqueue)
    for name in _in_turn(session, allocate, *([backfill] if "backfill" in configured else [])):
        yield name
        # A refused gang evicts before the next is served, or that would start in the free room that it needs.
        yield from _in_turn(session, *evicting)
    yield from _in_turn(session, reserve)


def _in_turn(session: Session, *actions: Action) -> Iterator[str]:
    return (action.__name__ for action in actions for _ in action(session))
