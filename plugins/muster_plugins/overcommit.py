"""Keeps controllers from making far more pods than the cluster could run."""

from fractions import Fraction

from muster.framework import Arguments, Gang, Plugin, View
from muster.model.nodes import Node
from muster.model.refusals import Blame, Change, Reason, Refusal
from muster.model.resources import format_quantity

DEFAULT_FACTOR = 1.2


class Overcommit(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        factor = arguments.number("overcommit-factor", DEFAULT_FACTOR)
        self._factor = Fraction(str(factor if factor >= 1 else DEFAULT_FACTOR))

    def admit(self, gang: Gang, view: View) -> Refusal | None:
        # The first in line must be able to preempt, to reserve, and to bring new nodes.
        first_in_line = all(priority < gang.priority for priority in view.account(gang.queue).owed)
        if gang.waiting or first_in_line:
            return None
        nodes, everyone = view.nodes, view.account(view.queues.root.name)
        for resource, asked in gang.min_resources.items():
            budget = int(nodes.total[resource] * self._factor)
            used, owed = int(nodes.used(resource)[nodes.usable].sum()), everyone.owes(resource, gang.priority)
            if asked > (free := max(budget - used - owed, 0)):
                wants, left, limit, in_use, kept = (
                    format_quantity(resource, amount) for amount in (asked, free, budget, used, owed)
                )
                return Refusal(
                    rule="overcommit",
                    reason=Reason.ADMISSION,
                    text=f"Not admitted yet: it asks for {wants} {resource}, and there is room to admit {left} more. "
                    f"The cluster admits work up to {limit} ({float(self._factor):g} times its size): "
                    f"running pods use {in_use}, and groups admitted earlier are waiting for {kept}.",
                    cured_by=frozenset({Node, Change.ROOM, Change.DEBTS}),
                    resource=resource,
                    asked=asked,
                    free=free,
                    blame=Blame.USERS | Blame.OWED,
                )
        return None
