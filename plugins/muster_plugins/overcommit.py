"""Keeps controllers from making far more pods than the cluster could run."""

from fractions import Fraction

from muster.framework import Arguments, Gang, Mask, Plugin, View
from muster.model.nodes import Node
from muster.model.refusals import Blame, Change, Reason, Refusal, RefusalKind
from muster.model.resources import Resources, format_quantity
from muster.quota.access import access_of, likely_nodes
from muster.quota.debts import rival_debts

DEFAULT_FACTOR = 1.2


class Overcommit(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        factor = arguments.number("overcommit-factor", DEFAULT_FACTOR)
        self._factor = Fraction(str(factor if factor >= 1 else DEFAULT_FACTOR))

    def admit(self, gang: Gang, view: View) -> Refusal | None:
        if gang.waiting:
            return None
        nodes, among = view.nodes, likely_nodes(access_of(gang), gang.min_resources, view)
        if not _owed_ahead(gang, gang.queue, among, view):
            return None  # The first in line must be able to preempt, to reserve, and to bring new nodes.
        ahead = _owed_ahead(gang, view.queues.root.name, among, view)
        everywhere = not (nodes.usable & ~among).any()
        place, size = ("The cluster admits", "its") if everywhere else ("The nodes that it may use admit", "their")
        for resource, asked in gang.min_resources.items():
            budget = int(int(nodes.allocatable(resource) @ among) * self._factor)
            used, owed = int(nodes.used(resource) @ among), sum(each[resource] for each in ahead)
            if asked > (free := max(budget - used - owed, 0)):
                wants, left, limit, in_use, kept = (
                    format_quantity(resource, amount) for amount in (asked, free, budget, used, owed)
                )
                return Refusal(
                    rule=RefusalKind.OVERCOMMIT,
                    reason=Reason.ADMISSION,
                    text=f"Not admitted yet: it asks for {wants} {resource}, and there is room to admit {left} more. "
                    f"{place} work up to {limit} ({float(self._factor):g} times {size} size): "
                    f"running pods use {in_use}, and groups admitted earlier are waiting for {kept}.",
                    cured_by=frozenset({Node, Change.ROOM, Change.DEBTS}),
                    resource=resource,
                    asked=asked,
                    free=free,
                    blame=Blame.USERS | Blame.OWED,
                )
        return None


def _owed_ahead(gang: Gang, queue: str, among: Mask, view: View) -> list[Resources]:
    """What admitted groups of the same or a higher priority are waiting for, on the nodes that the gang may use."""
    return [owed for owed, _ in rival_debts(queue, among, lambda debtor: debtor.priority >= gang.priority, view)]
