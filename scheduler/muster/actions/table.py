"""The actions that a configuration can name, and the order in which a session runs them."""

from collections.abc import Iterator

from muster.actions.allocate import allocate
from muster.actions.backfill import backfill
from muster.actions.enqueue import enqueue
from muster.actions.evict import evict, renew_evictions
from muster.actions.recorded_holds import check_recorded_holds
from muster.actions.renew_reservations import renew_reservations
from muster.actions.reserve import reserve
from muster.actions.session import Action, Session
from muster.eviction.policies.selection import POLICIES

PLACING: dict[str, Action] = {"allocate": allocate, "backfill": backfill}
"""These run in this order, whatever the order in the configuration."""

NAMES = {name: name for name in ("enqueue", *PLACING, *POLICIES)} | {"gangpreempt": "preempt", "gangreclaim": "reclaim"}
"""Each name that a configuration may use, with the action that it stands for."""


def run_actions(session: Session) -> Iterator[str]:
    """Pauses between attempts, with the action that made the last one. That is the released metric label `action`."""
    evicting = [name for name in session.profile.actions if name in POLICIES]
    # Holds are renewed first, so that nothing is placed in the room that has freed up for them.
    yield from _labelled("renew_evictions", check_recorded_holds(session))
    yield from _labelled("renew_evictions", renew_evictions(session))
    yield from _labelled("renew_reservations", renew_reservations(session))
    session.wakeups.wake_stale()
    yield from _labelled("enqueue", enqueue(session))
    for placing in filter(session.has_action, PLACING):
        for _ in PLACING[placing](session):
            yield placing
            # A refused gang evicts before the next is served, which would otherwise take the free room that it needs.
            for _ in evict(session) if evicting else ():
                yield from evicting  # They share one search, whose time goes to the first.
    yield from _labelled("reserve", reserve(session))


def _labelled(label: str, attempts: Iterator[None]) -> Iterator[str]:
    return (label for _ in attempts)
