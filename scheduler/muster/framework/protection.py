"""How far a tenant's own protections against eviction reach, under `muster/protect: within-share`."""

from collections.abc import Callable, Iterator
from math import inf

from muster.framework.view import View
from muster.model.cluster import DisruptionBudget
from muster.model.pods import Pod
from muster.model.resources import NOTHING, Resources, Tally
from muster.state.entries import BOUND, Entry
from muster.state.gangs import Gang

MemberOrder = Callable[[Pod], tuple[object, ...]]


def beyond_share(queue: str, view: View, member_order: MemberOrder) -> dict[str, Entry]:
    """The running pods of a queue that ask for protection, and for which its share has no room, by uid.

    Older gangs come first. Work that asks for no protection takes none of the share, since it can go in their place.
    """
    account, share = view.account(queue), view.shares.get(queue, NOTHING)
    if _fits(account.used, share):
        return {}
    protected, beyond = NOTHING, dict[str, Entry]()
    for gang in sorted((gang for gang in account.gangs.values() if gang.placed and gang.queue == queue), key=_age):
        has_room = True
        for unit in _protected_units(gang, view, member_order):
            with_unit = protected.plus(Tally.of(entry.charge for entry in unit))
            if has_room := has_room and _fits(with_unit, share):
                protected = with_unit
            else:
                beyond |= {entry.pod.uid: entry for entry in unit}
    return beyond


def is_marked(pod: Pod, gang: Gang | None) -> bool:
    """Whether the pod, or its PodGroup, says that it is not preemptable."""
    return not pod.preemptable or bool(gang and gang.group and not gang.group.preemptable)


def has_budget(pod: Pod, view: View) -> bool:
    """Whether a disruption budget could refuse the pod's eviction once it runs."""
    budgets = view.catalog.all(DisruptionBudget, pod.namespace)
    return any(each.selector is not None and each.selector.matches(pod.labels) for each in budgets)


def _protected_units(gang: Gang, view: View, member_order: MemberOrder) -> Iterator[list[Entry]]:
    """One protected member keeps its gang's whole minimum running, so that counts as one. The others follow singly."""
    bound = [entry for entry in gang.placed.values() if entry.state is BOUND]
    if asking := {entry.pod.uid for entry in bound if _asks_for_protection(entry.pod, gang, view)}:
        members = sorted(bound, key=lambda e: (e.pod.uid not in asking, member_order(e.pod)))
        minimum = max(gang.min_member - gang.succeeded, 1)
        yield members[:minimum]
        yield from ([entry] for entry in members[minimum : len(asking)])


def _asks_for_protection(pod: Pod, gang: Gang, view: View) -> bool:
    is_cooling = bool(pod.cooldown) and view.now < (pod.started or view.now) + pod.cooldown
    return is_marked(pod, gang) or is_cooling or pod.is_critical or has_budget(pod, view)


def _fits(amounts: Resources, share: Resources) -> bool:
    return bool(share) and all(amounts[name] <= most for name, most in share.items())


def _age(gang: Gang) -> tuple[object, ...]:
    return min(entry.pod.started or inf for entry in gang.placed.values()), gang.created, gang.key
