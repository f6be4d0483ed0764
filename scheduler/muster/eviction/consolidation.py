"""Plans moves that let a waiting gang start: which pods go, and where their replacements will run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from muster.eviction.planning import Plan, plan
from muster.eviction.policies.consolidate import ConsolidatePolicy
from muster.eviction.victims import Victims
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod, PodPhase
from muster.model.resources import Tally
from muster.placement.attempt import Attempt, requests_of
from muster.state.entries import HELD, LEAVING, Entry
from muster.state.gangs import Gang

_PLANS = 4
"""Each further plan does without the gangs that the last one found no room for."""


class Move(NamedTuple):
    victim: Entry
    destination: Entry
    """A stand-in for the victim's replacement, on its node."""


class Consolidation(NamedTuple):
    plan: Plan
    victims: Victims
    moves: list[Move]


def plan_moves(attempt: Attempt, members: Sequence[Pod], yielding: Sequence[Gang]) -> Consolidation | None:
    view, spared = attempt.view, list[Gang]()
    asked = requests_of(members)
    if any(view.nodes.total_room(name) < amount for name, amount in asked.items()):
        return None  # Moving pods frees nothing in all.
    for _ in range(_PLANS):
        victims = Victims(view, [ConsolidatePolicy(attempt, spared)], yielding)
        found = plan(view, attempt, members, victims, view.nodes.usable)
        if not isinstance(found, Plan) or not found.victims:
            break
        moves, homeless = _find_destinations(found, view)
        if not homeless:
            return Consolidation(found, victims, moves) if _queue_allows(attempt, found) else None
        spared += homeless
    return None


def _queue_allows(attempt: Attempt, found: Plan) -> bool:
    """The moved pods come back, so the gang must be within its queue's limits with all of them still there."""
    asked = Tally.of(entry.charge for entry in found.placement)
    return not (attempt.limit(asked) or attempt.keep(asked))


def _find_destinations(found: Plan, view: SchedulerView) -> tuple[list[Move], list[Gang]]:
    """Places a copy of each victim in room that is free now. It returns the gangs for which there is none."""
    by_gang: defaultdict[Gang, list[Entry]] = defaultdict(list)
    for entry in sorted(found.victims, key=lambda entry: -view.size(entry.pod.shape.requests)):
        if gang := view.gang_of(entry):
            by_gang[gang].append(entry)
    moves, homeless, ledger = list[Move](), list[Gang](), view.ledger
    with ledger.transaction():
        ledger.put_all(
            [*(each.moved_to(HELD) for each in found.placement), *(e.moved_to(LEAVING) for e in found.victims)]
        )
        for gang, entries in by_gang.items():
            copies, attempt = [_replacement(entry.pod) for entry in entries], Attempt(gang, view)
            if attempt.arrange(copies, attempt.fitter, view.nodes.usable):
                homeless.append(gang)
            else:
                moves += (Move(entry, gang.placed[copy.uid]) for entry, copy in zip(entries, copies, strict=True))
    return moves, homeless


def _replacement(pod: Pod) -> Pod:
    return replace(pod, uid=f"{pod.uid}/replacement", node="", phase=PodPhase.PENDING, started=None, cards=None)
