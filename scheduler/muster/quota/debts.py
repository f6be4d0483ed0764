"""The part of an admitted group's `minResources` that its pods do not yet use. Later groups must leave room for it."""

from collections.abc import Callable, Iterator
from itertools import chain

from muster.framework.view import View
from muster.model.objects import Time
from muster.model.refusals import Change, Reason, RefusalKind
from muster.model.resources import NOTHING, Resources, Tally
from muster.quota.access import access_of, likely_nodes
from muster.quota.eligibility import is_gated
from muster.state.gangs import Debtor, Gang
from muster.state.ledger import Ledger
from muster.state.nodes import Mask

LAPSE = 300.0
"""A group that has had no pods to use its `minResources` for this many seconds no longer counts them."""

_CANNOT_USE_IT = (Reason.GANG, Reason.INVALID, Reason.UNSUPPORTED)


def settle(ledger: Ledger, gang: Gang, now: Time) -> bool:
    """Brings `gang.owed` up to date, and returns whether that may let another group in."""
    if not gang.min_resources and not gang.owed:
        return False
    before, was = gang.owed, gang.debtor
    owed = _owed(gang, now)
    ledger.owe(gang, owed, _debtor(gang) if owed else Debtor())
    return bool(before) and (bool(before.beyond(owed)) or was != gang.debtor)


def count_unadmitted(ledger: Ledger, gang: Gang, seeks_admission: bool) -> bool:
    """Counts a group that waits for room to be admitted as work that its queue wants. Returns whether that changed."""
    refusal = gang.refusal
    lacks_only_room = refusal is None or Change.ROOM in refusal.cured_by
    counts = seeks_admission and lacks_only_room and not gang.size and not _has_run_and_gone(gang)
    amounts = gang.min_resources if counts else NOTHING
    if changed := amounts != gang.unadmitted:
        ledger.set_unadmitted(gang, amounts)
    return changed


def lapses_at(gang: Gang) -> Time | None:
    if gang.run.admitted is None or (gang.waiting and not (gang.refusal and gang.refusal.reason in _CANNOT_USE_IT)):
        return None
    return max(gang.run.admitted, gang.run.last_active) + LAPSE


def rival_debts(queue: str, among: Mask, counts: Callable[[Debtor], bool], view: View) -> Iterator[tuple[Tally, Mask]]:
    """What is owed in a queue to the groups that count and that could use some of these nodes, with all their nodes.

    Groups that have no nodes at all are rivals for the first that come.
    """
    for debtor, owed in view.account(queue).owed.items():
        if counts(debtor) and ((theirs := likely_nodes(debtor.access, owed, view)) @ among or not among.any()):
            yield owed, theirs


def _owed(gang: Gang, now: Time) -> Resources:
    lapse = lapses_at(gang)
    if (
        gang.run.admitted is None
        or gang.is_held
        or (lapse is not None and lapse <= now)
        or (gang.refusal and gang.refusal.kind in (RefusalKind.NO_NODE, RefusalKind.GATED))
        or _has_only_gated_members(gang)
        or _has_run_and_gone(gang)
    ):
        return NOTHING
    ended = (entry.pod.shape.requests for entry in gang.ended.values())
    return gang.min_resources.beyond(Tally.of(chain([gang.used], ended)))


def _debtor(gang: Gang) -> Debtor:
    refused = gang.refusal is not None and gang.refusal.reason is not Reason.GANG
    return Debtor(gang.priority, access_of(gang), placed=bool(gang.placed), refused=refused)


def _has_only_gated_members(gang: Gang) -> bool:
    return bool(gang.waiting) and all(is_gated(entry.pod) for entry in gang.waiting.values())


def _has_run_and_gone(gang: Gang) -> bool:
    return not gang.waiting and not gang.placed and (bool(gang.ended) or gang.run.scheduled_minimum is not None)
