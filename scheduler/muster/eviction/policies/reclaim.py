"""What a gang may reclaim from other queues. Both sides are judged only on the resources that it lacks."""

from collections.abc import Sequence

import numpy as np

from muster.codec.fields import format_time
from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.policies.shortfall import Request, lacking_resources, waiting_work
from muster.framework.profile import RECLAIMABLE
from muster.model.charges import is_model
from muster.model.refusals import Change, Reason, Refusal
from muster.model.resources import GPU, NOTHING, Resources, Tally, format_quantity
from muster.placement.attempt import Attempt
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import Mask
from muster.state.tree import Branch


class ReclaimPolicy(EvictionPolicy):
    switch = RECLAIMABLE
    # A pod that starts anywhere may take its queue above its share, or give its gang a member to spare.
    cures = frozenset({Change.DEMAND, Change.PODS})

    def __init__(self, attempt: Attempt, request: Request, refusal: Refusal, preemptable: Resources) -> None:
        """`preemptable` is what the gang could free in its own queue, which makes room in that queue's share."""
        super().__init__(attempt)
        view, queue = self._view, self._gang.queue
        self._asked, self._own = request.asked, list(view.queues[queue].lineage())[:-1]
        self._share = share = view.shares.get(queue, NOTHING)
        lacking, self._free = lacking_resources(attempt, request, refusal)
        self._lacking = [name for name in lacking if name in share]
        used = view.account(queue).against_share
        beyond = {name: max(used(name) + self._asked[name] - share[name], 0) for name in self._lacking}
        self.needs_preempt = any(beyond.values())
        """Whether its queue stays within its share only if some of that queue's own pods go too."""
        # As they are before any member is placed in the plan, less what the gang will have to preempt.
        self._claimed = {
            each.name: {
                name: view.account(each.name).against_share(name) - min(beyond[name], preemptable[name])
                for name in self._lacking
            }
            for each in self._own
        }
        self.obstacle = self._obstacle()
        """Why it may reclaim nothing at all."""
        others = () if self.obstacle else (name for name in self._table.queues if name != queue)
        self._above = [name for name in others if self._is_stray(name) or self._is_above(name)]
        self.candidates = self._running & self._table.in_queues(self._above)
        self._shortfall = self._measure_shortfall() if self._above else NOTHING
        levels = {name for queue in self._above for name in view.queues.lineage(queue)}
        self._may_go_below = set(filter(self._is_above, levels)) if self._above and self._excess_would_suffice() else ()

    def covers(self, victim: Gang) -> bool:
        return victim.queue != self._gang.queue

    def because(self, victim: Gang) -> str:
        if self._is_stray(victim.queue):
            return "needs the room, and this pod's queue no longer runs work (reclaim)"
        return "needs the room, and this pod's queue is above its share (reclaim)"

    def likely(self) -> Mask:
        table = self._table
        open_queues = [name for name in self._above if self._may_lose_more(name)]
        likely = self.candidates & table.in_queues(open_queues)
        gangs, queues, surplus = table["gang"], table.of_gang("queue"), table.of_gang("surplus")
        for resource in self._lacking if open_queues else ():
            most = np.full(len(table.queues), np.inf)
            for name in open_queues:
                if not self._is_stray(name):
                    most[table.queues[name]] = max(self._excess(name, resource) + self._shortfall[resource], 0)
            amounts = table.amounts(resource)
            whole = np.bincount(gangs, amounts * self._running)[gangs]
            # Some of a gang with a surplus may have been taken already, so only its single pods are judged.
            likely &= np.where(surplus, amounts, whole) <= most[queues]
        return likely

    def objection(self, victim: Gang, entries: Sequence[Entry], besides: Sequence[Entry]) -> str:
        """The two queues are compared on each level below the ancestor that they have in common."""
        branch = self._view.queues.get(victim.queue)
        lineage = list(branch.lineage())[:-1] if branch else []
        theirs = [each for each in lineage if each not in self._own]
        if closed := next((each for each in theirs if not each.queue.reclaimable), None):
            return f"queue {closed.name} is not reclaimable"
        if self._is_stray(victim.queue):
            return ""
        if self._beyond_share([each for each in self._own if each not in lineage]):
            return "the queue above this one has had its share"
        going = Tally.of(entry.charge for entry in entries)
        objections = (self._unfairness(each.name, going, besides) for each in theirs)
        return next(filter(None, objections), "") or self._turn_objection(victim)

    def is_last_resort(self, victim: Gang, besides: Sequence[Entry]) -> bool:
        return not self._is_stray(victim.queue) and not self._is_above(victim.queue)

    def refusal(self) -> Refusal | None:
        account = self._view.account(self._gang.queue)
        for name in self._lacking if self.needs_preempt else ():
            if self._asked[name] > (free := self._share[name] - account.against_share(name)):
                text = self._past_share(self._gang.queue, name)
                return Refusal(
                    rule="share", reason=Reason.QUEUE, text=text, queue=self._gang.queue,
                    resource=name, asked=self._asked[name], free=free,
                )  # fmt: skip
        return None

    def _obstacle(self) -> str:
        if not self._own or not self._lacking:
            return f"It may not reclaim: queue {self._gang.queue} has no share of what it lacks."
        return self._beyond_share(self._own[:1])

    def _unfairness(self, queue: str, going: Resources, besides: Sequence[Entry]) -> str:
        gangs = self._view.account(queue).gangs
        gone = Tally.of(entry.charge for entry in besides if entry.gang in gangs)
        excess = {name: self._excess(queue, name) - gone[name] for name in self._lacking}
        if not any(amount > 0 for amount in excess.values()) and queue not in self._may_go_below:
            return f"queue {queue} is then within its share"
        # What a queue borrows of one model must not cost it its share of another.
        share = self._view.shares.get(queue, NOTHING)
        for name in filter(is_model, going) if GPU in self._lacking else ():
            if name in share and self._excess(queue, name) <= gone[name]:
                return f"queue {queue} is within its share of {name}"
        for name in self._lacking:
            if going[name] and (below := going[name] - excess[name]) > self._shortfall[name]:
                why = f"that would leave queue {queue} {format_quantity(name, below)} {name} below its share"
                return f"{why}, and this queue is only {format_quantity(name, self._shortfall[name])} short"
        return ""

    def _turn_objection(self, victim: Gang) -> str:
        turn, share = self._view.state.turns.of(victim), self._view.shares.get(victim.queue, NOTHING)
        if turn is None or turn.until <= self._view.now:
            return ""
        if not turn.overdrawn and all(victim.used[name] <= share[name] for name in self._lacking):
            return ""
        self.objection_ends = min(turn.until, self.objection_ends or turn.until)
        return f"it is larger than its queue's share, and has its turn until {format_time(turn.until)}"

    def _beyond_share(self, branches: Sequence[Branch]) -> str:
        for branch in branches:
            share = self._view.shares.get(branch.name, NOTHING)
            for name in self._lacking:
                if self._claimed[branch.name][name] + self._asked[name] > share[name]:
                    return self._past_share(branch.name, name)
        return ""

    def _past_share(self, queue: str, resource: str) -> str:
        share = format_quantity(resource, self._view.shares.get(queue, NOTHING)[resource])
        return f"It may not reclaim: that would take queue {queue} past its share of {share} {resource}."

    def _is_stray(self, queue: str) -> bool:
        """Whether the queue is missing, or has gained children. Its work then has no share at all."""
        branch = self._view.queues.get(queue)
        return branch is None or bool(branch.children)

    def _excess(self, queue: str, resource: str) -> int:
        account = self._view.ledger.accounts.get(queue)
        return (account.against_share(resource) if account else 0) - self._view.shares.get(queue, NOTHING)[resource]

    def _is_above(self, queue: str) -> bool:
        return any(self._excess(queue, name) > 0 for name in self._lacking)

    def _may_lose_more(self, queue: str) -> bool:
        if self._is_stray(queue):
            return True
        lineage = list(self._view.queues[queue].lineage())[:-1]
        if self._beyond_share([each for each in self._own if each not in lineage]):
            return False
        return all(
            each.queue.reclaimable and (self._is_above(each.name) or each.name in self._may_go_below)
            for each in lineage
            if each not in self._own
        )

    def _excess_would_suffice(self) -> bool:
        """Whether the gang would fit if the queues' excess could be gathered on the nodes that it needs.

        It cannot, since pods go whole and are spread out. So those queues may then be taken below their shares.
        """
        return all(
            self._free[name] + sum(max(self._excess(queue, name), 0) for queue in self._above) >= self._asked[name]
            for name in self._lacking
        )

    def _measure_shortfall(self) -> Resources:
        """How far its queue is below its share, as far as the work that waits there could use that."""
        below = Resources({name: self._share[name] - self._claimed[self._gang.queue][name] for name in self._lacking})
        work = waiting_work(self._gang.queue, below, self._view)
        return Resources({name: min(amount, work[name]) for name, amount in below.items()})
