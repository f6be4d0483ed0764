"""Checks each bind and eviction against the events that the deciding replica had received.

A replica cannot be blamed for what it has not heard yet, so these checks do not use the cluster's true state.
"""

from collections import defaultdict
from collections.abc import Sequence

from muster.codec.annotations import BORROWS, EVICTED, STARTED
from muster.framework.intents import Bind, Evict, Intent, Log
from muster.sim.faults.fairness import check_borrower, check_turn
from muster.sim.faults.fit import domains_used
from muster.sim.faults.history import History
from muster.sim.faults.objects import Group, InvariantError, Job, Node, Pod
from muster.sim.faults.replica_view import ReplicaView
from muster.sim.faults.store import Store, requested_by
from muster.sim.faults.victims import check_cheapest, check_rightful


class DecisionChecker:
    def __init__(self, view: ReplicaView, history: History) -> None:
        self._view, self._history = view, history

    def check(self, intents: Sequence[Intent], up_to_date: bool) -> None:
        """`up_to_date` says that the step began after the last event, so that it could weigh all the gangs."""
        view = self._view
        view.sent(intents)
        bound: defaultdict[Job, list[Pod]] = defaultdict(list)
        borrowers = set()
        for bind in (each for each in intents if isinstance(each, Bind) and not each.dry_run):
            if pod := view.assumed.get(Pod, bind.pod.uid):
                self._check_node(pod, bind.node)
                self._note_replacement(pod)
                bound[pod.job].append(pod)
                borrowers |= {pod.job} if BORROWS in bind.annotations else set()
        for job, pods in bound.items():
            self._check_gang(job)
            if up_to_date:
                (check_borrower if job in borrowers else check_turn)(view, self._history, pods)
        self._check_evictions(intents, up_to_date)
        view.before = Store()

    def _check_node(self, pod: Pod, name: str) -> None:
        view = self._view
        if (node := view.observed.named(Node, name) or view.before.named(Node, name)) is None:
            raise InvariantError("placement rules hold", f"{pod.name} is bound to {name}, which has gone")
        there = view.assumed.on_node(name)
        # A claim can be seen to be cleared before its pod is seen to have ended.
        requests = pod.task.requests._replace(gpu=0) if pod.needs_claim else pod.task.requests
        asked = zip(requests, requested_by(there), node.room, strict=True)
        if any(mine and used > room for mine, used, room in asked):
            raise InvariantError("no node is overfilled", f"{node} is given", *(p.name for p in there))
        if not (node.admits(pod.job) or (view.before.get(Node, node.uid) or node).admits(pod.job)):
            raise InvariantError("placement rules hold", f"{pod.name} is bound to {node}")

    def _check_gang(self, job: Job) -> None:
        view = self._view
        members = [*map(view.placed, view.before.members(job)), *view.assumed.members(job)]
        placed = list({pod.uid: pod for pod in members if pod.counts}.values())
        if not job.is_met_by(placed):
            raise InvariantError("all or nothing", f"{job.name} has places only for", *(p.name for p in placed))
        staying = [
            pod
            for pod in view.assumed.members(job)
            if pod.is_live and pod.uid not in view.victims and view.observed.named(Node, pod.node)
        ]
        if len(domains_used(view.observed, staying)) > 1:
            raise InvariantError("placement rules hold", f"{job.name} is not within one {job.within}", *staying)

    def _note_replacement(self, pod: Pod) -> None:
        """Counts the pod as part of a started run if the leader still saw a live member of that run.

        That member may in fact be gone already. No leader can tell this from losing the member just after the bind.
        """
        started_members = self._history.jobs[pod.job.name].started_members
        known = *self._view.before.members(pod.job), *self._view.observed.members(pod.job)
        if any(each.is_live and each.uid in started_members for each in known):
            started_members.add(pod.uid)
        self._history.jobs[pod.job.name].seen_beside[pod.uid] = [each for each in known if each.is_live]

    def _check_evictions(self, intents: Sequence[Intent], up_to_date: bool) -> None:
        history, sent = self._history, {each.pod.uid for each in intents if isinstance(each, Evict)}
        orders = [each.fields for each in intents if isinstance(each, Log) and each.event == "evicting"]
        victims: defaultdict[Job, dict[Job, list[Pod]]] = defaultdict(dict)
        for order in orders:
            if (victim := history.job_of(order["gang"])) is None:
                raise InvariantError("only rightful victims", f"{order['gang']} is no job of ours")
            if beneficiary := history.job_of(order.get("for", "")):
                history.evicted_for(beneficiary)
                live = [pod for pod in self._view.assumed.members(victim) if pod.is_live]
                going = live if order["pods"] >= len(live) else [pod for pod in live if pod.uid in sent]
                victims[beneficiary][victim] = going
            else:
                self._check_release(victim, order["because"])
        for beneficiary, chosen in victims.items():
            check_rightful(self._view, history, beneficiary, chosen, up_to_date)
            if up_to_date:
                check_cheapest(self._view, history, beneficiary, chosen)
        for order in orders:
            if victim := history.job_of(order["gang"]):
                self._check_survivors(victim, order["pods"], sent)

    def _check_survivors(self, job: Job, count: int, sent: set[str]) -> None:
        """Checks that an eviction of `count` pods either takes all of a gang or leaves its minimum."""
        members = [pod for pod in self._view.assumed.members(job) if pod.counts]
        live = {pod.uid for pod in members if pod.is_live}
        whole, in_doubt = count >= len(live), live & self._view.victims
        self._view.victims |= live if whole or in_doubt else sent
        left = [pod for pod in members if pod.uid not in sent]
        if self._view.observed.named(Group, job.name) and not (whole or in_doubt or job.is_met_by(left)):
            raise InvariantError("no gang is left broken by an eviction", job.name, "loses", *sorted(sent))

    def _check_release(self, job: Job, why: str) -> None:
        view = self._view
        group, record = view.observed.named(Group, job.name), self._history.jobs[job.name]
        # Once a leader has marked it for eviction, the next cannot tell a lost member from an evicted one.
        recorded = group and STARTED in group.annotations and EVICTED not in group.annotations and record.started
        whole = job.is_met_by([pod for pod in view.observed.members(job) if pod.counts and pod.uid not in view.victims])
        if (whole or recorded) and not record.evicted_at:
            raise InvariantError("no healthy job is stopped", f"{job.name} is evicted because {why}")
