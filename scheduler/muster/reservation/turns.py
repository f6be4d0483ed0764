"""Who has the turn for a gang that is larger than its queue's share, and when a turn begins."""

from collections.abc import Sequence

from muster.framework.scheduler_view import SchedulerView
from muster.model.charges import is_scoped
from muster.model.pods import Pod
from muster.model.refusals import Change
from muster.model.resources import NOTHING, Resources, Tally
from muster.reservation.rank import has_its_share, is_larger_than_share
from muster.state.entries import State
from muster.state.gangs import Gang, HoldTerms


def award_turn(view: SchedulerView) -> Gang | None:
    """Gives a free turn to the applicant whose queue has gone longest without one. It returns a new claimant."""
    turns = view.state.turns
    if (claimant := turns.claimant) and claimant.hold and claimant.hold.terms is not HoldTerms.FIRM:
        turns.withdraw(claimant)
    elif claimant and has_its_share(claimant.queue, view):
        # Work of a higher priority in its queue may take its room, and must not get more than the share in that way.
        turns.claimant = None
        view.state.changes.add(Change.HOLDS)
    # Where past use counts, a queue that has gone without comes first by that alone.
    if not turns.applicants or not turns.is_free(view.now) or view.profile.tiers.fair_over_time:
        return None
    deserving = (gang for gang, asked in turns.applicants.values() if _deserves_turn(gang, asked, view))
    turns.claimant = min(
        deserving, key=lambda gang: (turns.repaid_at(gang.queue), gang.created, gang.key), default=None
    )
    return turns.claimant


def begin_turn(gang: Gang, members: Sequence[Pod], view: SchedulerView) -> bool:
    """Called once the members are placed, and while the gang still has its hold. It returns whether it has a turn.

    A gang that is alone in its queue has one even if it is within the share now, since shares move with the demand.
    """
    turns, account, asked = (
        view.state.turns,
        view.account(gang.queue),
        Tally.of(gang.placed[pod.uid].charge for pod in members),
    )
    if not gang.hold or gang.hold.state is not State.RESERVED:
        return False
    is_alone = account.used == gang.used
    was_below_share = is_alone or all(
        account.against_share(name) - asked[name] < amount
        for name, amount in view.shares.get(gang.queue, NOTHING).items()
        if asked[name] or not is_scoped(name)
    )
    if turns.claimant is gang or (was_below_share and is_larger_than_share(gang.queue, asked, view)):
        turns.begin(gang, view.now, view.size(asked), max(view.fullness(gang.queue, NOTHING), 1))
    elif is_alone:
        turns.begin(gang, view.now)
    return turns.of(gang) is not None


def _deserves_turn(gang: Gang, asked: Resources, view: SchedulerView) -> bool:
    """A gang that fits its share only once the rest of its queue has ended gets a turn too, after a long wait."""
    queue, now = gang.queue, view.now
    if now < view.state.turns.repaid_at(queue) or has_its_share(queue, view):
        return False
    has_waited = now >= gang.waiting_since + view.settings.reservation_horizon
    return is_larger_than_share(queue, asked, view) or (has_waited and view.fullness(queue, asked) >= 1)
