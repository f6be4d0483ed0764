"""How much a queue's capability has left, and the refusal for work that asks for more."""

from collections.abc import Iterator

from muster.framework.view import View
from muster.model.queues import Queue
from muster.model.refusals import Blame, Change, Reason, Refusal, RefusalKind
from muster.model.resources import Resources, format_quantity
from muster.state.tree import Branch


def capped(queue: str, asked: Resources, view: View) -> Iterator[tuple[Branch, str]]:
    """Each capability at or above the queue, with each resource that it limits and that is asked for."""
    return ((each, name) for each in view.queues.limited(queue) for name in each.queue.capability if asked[name])


def headroom(branch: Branch, resource: str, view: View, extra: int = 0, later: bool = False) -> int:
    """What is left of a capability that lists this resource, beside what the queue takes and `extra`.

    With `later`, it is what will be left once the pods that are leaving have gone.
    """
    account = view.account(branch.name)
    taken = account.against_share(resource) if later else account.against_capability(resource)
    return max(branch.queue.capability[resource] - taken - extra, 0)


def capability_refusal(
    branch: Branch, resource: str, asked: int, free: int, blame: Blame = Blame.USERS, beside: str = ""
) -> Refusal:
    """`beside` ends the sentence that says how much is left."""
    limit = branch.queue.capability[resource]
    stated = f"a capability of {format_quantity(resource, limit)} {resource}"
    return limit_refusal(branch.name, stated, limit, resource, asked, free, blame, beside)


def limit_refusal(
    queue: str,
    stated: str,
    limit: int,
    resource: str,
    asked: int,
    free: int,
    blame: Blame = Blame.USERS,
    beside: str = "",
) -> Refusal:
    """`stated` says in words which limit the queue has."""
    too_large = asked > limit
    left = "which is more than all of it" if too_large else f"and {format_quantity(resource, free)} is left{beside}"
    return Refusal(
        rule=RefusalKind.CAPABILITY,
        reason=Reason.QUEUE,
        text=f"Queue {queue} has {stated}. This asks for {format_quantity(resource, asked)}, {left}.",
        cured_by=frozenset({Queue} if too_large else {Queue, Change.ROOM, Change.DEBTS}),
        resource=resource,
        asked=asked,
        free=free,
        queue=queue,
        blame=Blame.NOBODY if too_large else blame,
    )


def most_usable(branch: Branch, resource: str, view: View) -> int:
    """The most that a queue could ever use: the cluster less others' guarantees, within every capability above it."""
    total, guaranteed = view.queues.in_service[resource], view.queues.root.guaranteed(resource)
    own = max((each.guaranteed(resource) for each in branch.lineage() if each.parent), default=guaranteed)
    capabilities = (each.queue.capability.get(resource, total) for each in view.queues.limited(branch.name))
    return min([total - (guaranteed - own), *capabilities])
