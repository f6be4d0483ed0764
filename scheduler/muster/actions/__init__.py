"""What a session does."""

from muster.actions.allocate import allocate
from muster.actions.backfill import backfill
from muster.actions.enqueue import enqueue
from muster.actions.evict import preempt, reclaim, renew_evictions
from muster.actions.reserve import renew_reservations, reserve
from muster.framework.profile import Profile
from muster.framework.session import Action

_CHOSEN: dict[str, Action] = {"backfill": backfill, "preempt": preempt, "reclaim": reclaim}


def sequence(profile: Profile) -> list[Action]:
    """Holds come first, so that nothing slips into their room, and the other actions take what allocate refused."""
    chosen = [_CHOSEN[name] for name in profile.actions if name in _CHOSEN]
    return [renew_evictions, renew_reservations, enqueue, allocate, *chosen, reserve]
