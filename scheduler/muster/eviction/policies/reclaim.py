"""What a gang may reclaim from other queues. Both sides are judged only on the resources that it lacks."""

from collections.abc import Sequence

from muster.eviction.policies.base import EvictionPolicy
from muster.framework.profile import RECLAIMABLE
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.refusals import Change, Refusal
from muster.model.resources import NOTHING, PODS, Tally, format_quantity
from muster.placement.attempt import Attempt, requests_of
from muster.placement.diagnosis import might_fit_empty_nodes
from muster.placement.member_selection import MemberSelector
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST
from muster.state.tree import Branch


class ReclaimPolicy(EvictionPolicy):
    switch = RECLAIMABLE
    because = "needs the room, and this pod's queue is above its share (reclaim)"
    # A pod that starts anywhere may take its queue above its share, or give its gang a member to spare.
    cures = frozenset({Change.DEMAND, Change.PODS})

    def candidates(self) -> list[Gang] | str:
        view = self._view
        if len(view.account(self._gang.queue).gangs) == len(view.account(view.queues.root.name).gangs):
            return []
        self._measure()
        return self._obstacle() or self._over_share_gangs()

    def _measure(self) -> None:
        attempt, members, refusal, view = self._attempt, self._members, self._refusal, self._view
        self._asked = requests_of(members)
        self._own = list(view.queues[self._gang.queue].lineage())[:-1]
        share = view.shares.get(self._gang.queue, NOTHING)
        self._lacking = [name for name in _lacking(attempt, members, refusal, view) if name in share]
        # As they are before any member is placed in the plan.
        self._claimed = {
            each.name: {name: view.account(each.name).against_share(name) for name in self._lacking}
            for each in self._own
        }
        self._could_use = self._waiting_work()

    def _obstacle(self) -> str:
        """Why it may reclaim nothing at all."""
        if not self._own or not self._lacking:
            return f"It may not reclaim: queue {self._gang.queue} has no share of what it lacks."
        return self._beyond_share(self._own[:1])

    def _over_share_gangs(self) -> list[Gang]:
        """The running gangs of the queues that are above their share."""
        view = self._view
        queues = [
            each for each in view.queues if not each.children and each.name != self._gang.queue and self._is_above(each)
        ]
        return [gang for each in queues for gang in view.account(each.name).gangs.values() if gang.placed]

    def objection(self, victim: Gang, entries: Sequence[Entry], besides: Sequence[Entry]) -> str:
        """The two queues are compared on each level below the ancestor that they have in common."""
        theirs = list(self._view.queues[victim.queue].lineage())[:-1]
        ours = [each for each in self._own if each not in theirs]
        if self._beyond_share(ours):
            return "the queue above this one has had its share"
        going = Tally.of(entry.pod.shape.requests for entry in entries)
        for branch in (each for each in theirs if each not in self._own):
            account, share = self._view.account(branch.name), self._view.shares.get(branch.name, NOTHING)
            gone = Tally.of(entry.pod.shape.requests for entry in besides if entry.gang in account.gangs)
            excess = {name: account.against_share(name) - gone[name] - share[name] for name in self._lacking}
            if not branch.queue.reclaimable:
                return f"queue {branch.name} is not reclaimable"
            if not any(amount > 0 for amount in excess.values()):
                return f"queue {branch.name} is then within its share"
            for name in self._lacking:
                if going[name] and (below := going[name] - excess[name]) > self._shortfall(name):
                    why = f"that would leave queue {branch.name} {format_quantity(name, below)} {name} below its share"
                    return f"{why}, and this queue is only {format_quantity(name, self._shortfall(name))} short"
        return ""

    def _beyond_share(self, branches: Sequence[Branch]) -> str:
        for branch in branches:
            share = self._view.shares.get(branch.name, NOTHING)
            for name in self._lacking:
                if self._claimed[branch.name][name] + self._asked[name] > share[name]:
                    stated = f"its share of {format_quantity(name, share[name])} {name}"
                    return f"It may not reclaim: that would take queue {branch.name} past {stated}."
        return ""

    def _is_above(self, branch: Branch) -> bool:
        account, share = self._view.account(branch.name), self._view.shares.get(branch.name, NOTHING)
        return any(account.against_share(name) > share[name] for name in self._lacking)

    def _shortfall(self, resource: str) -> int:
        queue = self._gang.queue
        return min(self._view.shares[queue][resource] - self._claimed[queue][resource], self._could_use[resource])

    def _waiting_work(self) -> Tally:
        """It stops counting at the queue's share."""
        view, queue, work = self._view, self._gang.queue, Tally()
        for gang in view.account(queue).gangs.values():
            if all(work[name] >= view.shares[queue][name] for name in self._lacking):
                break
            if gang.waiting and _has_hope(gang, view):
                work.add(Tally.of(entry.pod.shape.requests for entry in gang.waiting.values()))
        return work


def _has_hope(gang: Gang, view: SchedulerView) -> bool:
    """A gang that has not had its turn yet is judged here, or a new leader would evict where the last did not."""
    if gang.refusal:
        return not gang.refusal.kind.needs_other_nodes

    def judge() -> bool:
        members = MemberSelector(gang, view).next()
        return isinstance(members, Refusal) or might_fit_empty_nodes(members, gang, view)

    return view.memo(("has hope", gang.key, gang.revision), judge)


def _lacking(attempt: Attempt, members: Sequence[Pod], refusal: Refusal, view: SchedulerView) -> list[str]:
    """The resources that would refuse the members even if nothing else did."""
    lacking: dict[str, None] = {}
    asked = requests_of(members)
    for run in attempt.fitter.runs(members, view.nodes.usable):
        eligible = attempt.fitter.survey(run[0], view.nodes.usable).eligible
        for name, amount in run[0].shape.requests.items():
            room = view.nodes.room(name)[eligible].clip(min=0)
            if (room // min(amount, LARGEST)).sum() < len(run) or view.nodes.total_room(name) < asked[name]:
                lacking[name] = None
    return list(lacking) or ([refusal.resource] if refusal.resource else [name for name in asked if name != PODS])
