"""The part of an admitted group's `minResources` that its pods do not yet use. Later groups must leave room for it."""

from itertools import chain

from muster.model.objects import Time
from muster.model.refusals import Reason, RefusalKind
from muster.model.resources import NOTHING, Resources, Tally
from muster.state.gangs import Gang
from muster.state.ledger import Ledger

LAPSE = 300.0
"""A group that has had no pods to use its `minResources` for this many seconds no longer counts them."""

_CANNOT_USE_IT = (Reason.GANG, Reason.INVALID, Reason.UNSUPPORTED)


def settle(ledger: Ledger, gang: Gang, now: Time) -> bool:
    """Brings `gang.owed` up to date, and returns whether it shrank."""
    if not gang.min_resources and not gang.owed:
        return False
    before, was_placed = gang.owed, gang.owed_placed
    ledger.owe(gang, _owed(gang, now))
    return bool(before.beyond(gang.owed)) or (bool(before) and was_placed and not gang.owed_placed)


def lapses_at(gang: Gang) -> Time | None:
    if gang.run.admitted is None or (gang.waiting and not (gang.refusal and gang.refusal.reason in _CANNOT_USE_IT)):
        return None
    return max(gang.run.admitted, gang.run.last_active) + LAPSE


def _owed(gang: Gang, now: Time) -> Resources:
    lapse = lapses_at(gang)
    if (
        gang.run.admitted is None
        or (lapse is not None and lapse <= now)
        or (gang.refusal and gang.refusal.kind is RefusalKind.NO_NODE)
    ):
        return NOTHING
    ended = (entry.pod.shape.requests for entry in gang.ended.values())
    return gang.min_resources.beyond(Tally.of(chain([gang.used], ended)))
