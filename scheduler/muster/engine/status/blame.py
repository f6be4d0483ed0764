"""Names who uses the resource that a gang lacks. That is costly, so it is done only when a message is written."""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np
from msgspec.structs import replace

from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.refusals import Blame, Holder, Refusal
from muster.state.gangs import Gang

NAMED = 5
FOREIGN = "other schedulers' pods"

_User = Gang | Pod | None
"""A gang, a pod that another scheduler has nominated, or None for the pods that other schedulers have bound."""
_Held = Counter[_User]


def with_holders(refusal: Refusal, gang: Gang, view: SchedulerView, named: int = NAMED) -> Refusal:
    """Gangs of the asker's namespace are named. For the others, their queue is."""
    scope, held = held_by(refusal, view)
    if not held:
        return refusal
    ranked = view.memo(("holders", scope, gang.key.namespace), lambda: _ranked(held, gang.key.namespace))
    own = gang.key.name
    return replace(refusal, holders=tuple(holder for holder in ranked[: named + 1] if holder.name != own)[:named])


def held_by(refusal: Refusal, view: SchedulerView) -> tuple[Hashable, _Held]:
    """How much each gang holds of what the refused one lacks, and a key that is equal wherever that is the same."""
    if not refusal.blame or not refusal.resource:
        return None, Counter()
    scope = refusal.blame, refusal.resource, refusal.queue, refusal.lacking_on
    return scope, view.memo(("held", scope), lambda: _held(refusal, view))


def _held(refusal: Refusal, view: SchedulerView) -> _Held:
    held: _Held = Counter()
    for holder, amount in _parts(refusal, view):
        if amount:
            held[holder] += amount
    return held


def _parts(refusal: Refusal, view: SchedulerView) -> Iterator[tuple[_User, int]]:
    resource = refusal.resource
    gangs = view.account(refusal.queue or view.queues.root.name).gangs.values()
    if Blame.OWED in refusal.blame:
        yield from ((gang, gang.owed[resource]) for gang in gangs if gang.owed)
    if Blame.USERS not in refusal.blame:
        return
    if refusal.queue:
        yield from ((gang, gang.used[resource]) for gang in gangs if gang.placed)
        return
    for slot in np.flatnonzero(view.nodes.unpack(refusal.lacking_on)).tolist():
        for entry in view.nodes.entries(slot):
            if entry.takes_room:
                yield entry.pod if entry.is_nominated else view.gang_of(entry), entry.pod.shape.requests[resource]


def _name(user: _User, namespace: str) -> str:
    if user is None:
        return FOREIGN
    if isinstance(user, Pod):
        return f"{user.scheduler}'s nominated " + (f"pod {user.name}" if user.namespace == namespace else "pods")
    return user.key.name if user.key.namespace == namespace else f"queue {user.queue}"


def _ranked(held: _Held, namespace: str) -> list[Holder]:
    totals: Counter[str] = Counter()
    for user, amount in held.items():
        totals[_name(user, namespace)] += amount
    return [Holder(name, amount) for name, amount in sorted(totals.items(), key=lambda each: (-each[1], each[0]))]
