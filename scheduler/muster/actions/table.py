"""The actions that a configuration can name, and the order in which a session runs them."""

from collections.abc import Iterator

from muster.actions.allocate import allocate
from muster.actions.backfill import backfill
from muster.actions.enqueue import enqueue
from muster.actions.evict import evict, renew_evictions
from muster.actions.reserve import renew_reservations, reserve
from muster.actions.session import Action, Session
from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.policies.preempt import PreemptPolicy
from muster.eviction.policies.reclaim import ReclaimPolicy

PLACING: dict[str, Action] = {"allocate": allocate, "backfill": backfill}
"""These run in this order, whatever the order in the configuration."""
EVICTING: dict[str, type[EvictionPolicy]] = {"preempt": PreemptPolicy, "reclaim": ReclaimPolicy}
"""These run in the order of the configuration, for each gang that could not be placed."""

NAMES = {name: name for name in ("enqueue", *PLACING, *EVICTING)} | {"gangpreempt": "preempt", "gangreclaim": "reclaim"}
"""Each name that a configuration may use, with the action that it stands for."""


def run_actions(session: Session) -> Iterator[str]:
    """Pauses between attempts, with the action that made the last one. That is the released metric label `action`."""
    evicting = [name for name in session.profile.actions if name in EVICTING]
    # Holds are renewed first, so that nothing is placed in the room that has freed up for them.
    yield from _labelled("renew_evictions", renew_evictions(session, bool(evicting)))
    yield from _labelled("renew_reservations", renew_reservations(session))
    yield from _labelled("enqueue", enqueue(session))
    for placing in filter(session.has_action, PLACING):
        for _ in PLACING[placing](session):
            yield placing
            # A refused gang evicts before the next is served, which would otherwise take the free room that it needs.
            for name in evicting:
                yield from _labelled(name, evict(EVICTING[name], session))
    yield from _labelled("reserve", reserve(session))


def _labelled(label: str, attempts: Iterator[None]) -> Iterator[str]:
    return (label for _ in attempts)
