"""Gangs and queue accounts: the totals that follow from the ledger's entries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from math import inf
from typing import NamedTuple

from muster.model.groups import Minimum, PodGroup, Replaces
from muster.model.history import History
from muster.model.jobs import TaskTemplate
from muster.model.objects import Ref, Time
from muster.model.pods import Pod, PodPhase
from muster.model.policy import NO_POLICY, QueuePolicy
from muster.model.refusals import Refusal
from muster.model.resources import NOTHING, Resources, Tally
from muster.model.rules import NodeAccess
from muster.state.entries import ASSUMED, BOUND, HELD, LEAVING, Entry, GangKey, State
from muster.state.runs import GangRun


class Debtor(NamedTuple):
    """What admission needs to know of a group that has unclaimed minResources. Like groups are added up."""

    priority: int = 0
    access: frozenset[NodeAccess] = frozenset()
    """That of its members. It is empty if nothing is known of them yet."""
    placed: bool = False
    """Whether some of its members have nodes."""
    refused: bool = False
    """Whether its members have been tried and found no room, so that it is not about to take what is free now."""


@dataclass(eq=False, slots=True)
class Account:
    """What the gangs of a queue, and of the queues below it, use and want."""

    used: Tally = field(default_factory=Tally)
    leaving: Tally = field(default_factory=Tally)
    held: Tally = field(default_factory=Tally)
    waiting: Tally = field(default_factory=Tally)
    owed: defaultdict[Debtor, Tally] = field(default_factory=lambda: defaultdict(Tally))
    """The `minResources` of admitted groups that their pods do not yet use."""
    reserved: Tally = field(default_factory=Tally)
    """The part of `waiting` that has a firm reservation."""
    gangs: dict[GangKey, "Gang"] = field(default_factory=dict)
    unadmitted: Tally = field(default_factory=Tally)
    """The `minResources` of groups that have no pods because they wait to be admitted."""
    access: Counter[NodeAccess] = field(default_factory=Counter)
    """How many of the pods that have not finished have each access to nodes."""

    def count(self, entry: Entry, sign: int) -> None:
        charge, state = entry.charged or entry.pod.shape.requests, entry.state
        if state <= HELD:
            (self.held if state is HELD else self.waiting).add(charge, sign)
        elif state <= LEAVING:
            (self.leaving if state is LEAVING else self.used).add(charge, sign)

    def count_access(self, pod: Pod, sign: int) -> None:
        if not pod.finished:
            access = pod.shape.rules.access
            self.access[access] += sign
            if not self.access[access]:
                del self.access[access]

    def against_capability(self, resource: str) -> int:
        """What counts against a capability: the larger of what it takes now and what it soon will."""
        return self.used[resource] + max(self.leaving[resource], self.held[resource])

    def against_share(self, resource: str) -> int:
        """What counts against a share.

        Pods that are leaving no longer count, and room freed for a gang already does.
        """
        return self.used[resource] + self.held[resource]

    def owes(self, resource: str) -> int:
        return sum(owed[resource] for owed in self.owed.values())


class HoldSource(IntEnum):
    """Where a hold comes from. The next session checks one that it has not planned itself."""

    PLAN = 0
    RECORD = 1
    """The annotation `muster/hold`, which the last leader wrote, or a tenant."""
    VACANCY = 2
    """The gang's members were lost, and its controller has made others."""


class HoldTerms(IntEnum):
    """Whom a hold keeps off its room."""

    FIRM = 0
    DISTANT = 1
    """Its known start is far off. Work of unknown length, and queues below their share, may use the room."""
    OPEN = 2
    """It waits for a pod that is slow to stop, or that may never end. Anyone may use the room meanwhile."""


@dataclass(frozen=True, slots=True)
class Hold:
    """Room that is kept for a gang. The gang's entries say where."""

    state: State
    start: Time | None = None
    """When the last pod in the way will have ended, if that is known."""
    terms: HoldTerms = HoldTerms.FIRM
    review: Time | None = None
    """When to plan it again, though nothing has changed."""
    by_rule: bool = False
    """Whether pods may be in its way because of a placement rule, and not only because of their room."""
    is_clear: bool = False
    """Whether no pod is in the way of a reservation any more."""
    recorded: tuple[str, ...] = ()
    """The nodes that the last leader held, until they are held again."""
    source: HoldSource = HoldSource.PLAN


@dataclass(eq=False, slots=True)
class Gang:
    """The pods of one PodGroup, or one pod that names no group."""

    key: GangKey
    group: PodGroup | None = None
    queue: str = ""
    is_charged: bool = False
    """Whether it has members on nodes that keep it in `queue`, whatever its objects say."""
    policy: QueuePolicy = NO_POLICY
    priority: int = 0
    created: Time = 0.0
    accounts: tuple[Account, ...] = ()
    templates: tuple[TaskTemplate, ...] = ()
    """Those of the Job that its PodGroup belongs to, if there is one."""

    waiting: dict[str, Entry] = field(default_factory=dict)
    placed: dict[str, Entry] = field(default_factory=dict)
    ended: dict[str, Entry] = field(default_factory=dict)
    """Members that are leaving or have finished."""
    used: Tally = field(default_factory=Tally)
    succeeded: int = 0
    hard_topology_members: int = 0
    """How many waiting members have a hard network limit of their own."""

    run: GangRun = field(default_factory=GangRun)
    owed: Resources = NOTHING
    debtor: Debtor = field(default_factory=Debtor)
    unadmitted: Resources = NOTHING
    refusal: Refusal | None = None
    history: History = ()
    """What this leader has seen happen to it. It is added to what its PodGroup records."""
    refusals: int = 0
    """How many sessions have tried it in vain."""
    bind_wait: Refusal | None = None
    """Set while the gang's minimum is being prepared, for a while after a refused bind, and during a dry run."""
    needs_dry_run: bool = False
    """Whether a bind was refused, and no dry run has passed since."""
    owner_wait: Refusal | None = None
    """Set while a pod's owner, which may ask for a PodGroup, has not been read."""
    revision: int = 0
    """Grows when an event changes the group or a waiting member."""
    hold: Hold | None = None
    reserve_after: Time = 0.0

    def count(self, entry: Entry, sign: int) -> None:
        pod, state = entry.pod, entry.state
        if state <= HELD:
            members = self.waiting
            if pod.topology and pod.topology.is_enforced:
                self.hard_topology_members += sign
        elif state <= BOUND:
            members = self.placed
            self.used.add(entry.charge, sign)
        else:
            members = self.ended
            self.succeeded += sign * (pod.phase is PodPhase.SUCCEEDED)
        if sign > 0:
            members[pod.uid] = entry
        else:
            members.pop(pod.uid, None)
        for account in self.accounts:
            account.count(entry, sign)

    @property
    def blocked_by(self) -> Refusal | None:
        """Why no member may be placed for now, whatever room there is."""
        return self.bind_wait or self.owner_wait

    def members(self) -> Iterator[Entry]:
        return chain(self.waiting.values(), self.placed.values(), self.ended.values())

    @property
    def size(self) -> int:
        return len(self.waiting) + len(self.placed) + len(self.ended)

    @property
    def only_pod(self) -> Pod | None:
        """The pod, for a gang of one that has no PodGroup."""
        return next((entry.pod for entry in self.members()), None) if self.key.pod_uid else None

    @property
    def ref(self) -> Ref | None:
        """The object that stands for the gang, if there is one yet."""
        subject = self.group or self.only_pod
        return subject.ref if subject else None

    @property
    def min_member(self) -> int:
        return self.group.min_member if self.group else 1

    @property
    def min_resources(self) -> Resources:
        return self.group.min_resources if self.group else NOTHING

    @property
    def replaces(self) -> Replaces:
        return self.group.replaces if self.group else Replaces.NONE

    def short_tasks(self) -> dict[str, int]:
        """How many more members of each task must be placed."""
        if not self.group or not self.group.min_task_members:
            return {}
        counted = self.task_counts()
        return {task: least - counted[task] for task, least in self.group.min_task_members if counted[task] < least}

    def task_counts(self) -> Counter[str]:
        succeeded = (entry for entry in self.ended.values() if entry.pod.phase is PodPhase.SUCCEEDED)
        return Counter(entry.pod.task for entry in chain(self.placed.values(), succeeded))

    def short(self) -> int:
        """How many more members must be placed to reach the minimum."""
        return max(self.min_member - len(self.placed) - self.succeeded, sum(self.short_tasks().values()), 0)

    def can_spare(self, going: Sequence[Entry], tasks: Counter[str] | None = None) -> bool:
        """Whether its minimum holds without these placed members. `tasks` saves counting them again."""
        minimum = self.protected_minimum
        if len(self.placed) + self.succeeded - len(going) < minimum.members:
            return False
        if not minimum.tasks:
            return True
        return minimum.has_tasks_in((tasks or self.task_counts()) - Counter(entry.pod.task for entry in going))

    @property
    def protected_minimum(self) -> Minimum:
        """The minimum that an eviction must not break. If the PodGroup has been deleted, it is the last that ran."""
        return self.group.minimum if self.group else self.run.scheduled_minimum or Minimum(1)

    def meets_task_minimums(self, counted: Counter[str]) -> bool:
        return not self.group or self.group.minimum.has_tasks_in(counted)

    @property
    def incomplete(self) -> bool:
        """Whether it has too few members on nodes, and enough waiting members to reach its minimum.

        Such a gang goes before all other work. So a minimum that was raised after it had nodes does not count, or a
        tenant could grow a gang past everyone else by editing it.
        """
        if not (self.placed and 0 < self.short() <= len(self.waiting)):
            return False
        scheduled = self.run.scheduled_minimum
        return not (self.group and scheduled and self.group.minimum.exceeds(scheduled))

    def has_grown_with(self, members: Sequence[Pod]) -> bool:
        """Whether these members would take more than the lost ones did. Only true replacements go before others."""
        size = self.run.size
        return bool(size and Tally.of([self.used, *(pod.shape.requests for pod in members)]).beyond(size))

    @property
    def has_bound_member(self) -> bool:
        return any(entry.state is BOUND for entry in self.placed.values())

    @property
    def waiting_since(self) -> Time:
        return max(self.created, min((entry.pod.created for entry in self.waiting.values()), default=0.0))

    @property
    def is_held(self) -> bool:
        """Whether a user keeps it from starting. That does nothing to a gang that has members on nodes."""
        subject = self.group or self.only_pod
        return subject is not None and subject.is_held and not self.placed

    def name_for(self, namespace: str) -> str:
        """The name by which someone in that namespace may know the gang. Other namespaces' gangs are not named."""
        return self.key.name if namespace == self.key.namespace else f"a gang of queue {self.queue}"

    def unbound(self) -> list[Entry]:
        """Members that are placed, and whose bind may yet be refused. No eviction may count on them."""
        return [entry for entry in self.placed.values() if entry.state is ASSUMED]

    def held_entries(self) -> list[Entry]:
        return [entry for entry in self.waiting.values() if entry.holds_room]

    def held_nodes(self) -> Sequence[str]:
        return [entry.node for entry in self.held_entries()] or (self.hold.recorded if self.hold else ())

    def run_limit(self, pod: Pod) -> float | None:
        """How long the member runs at most, if it, its PodGroup or its queue states that."""
        limits = pod.run_limit, pod.lent_for, self.group.run_estimate if self.group else None, self.policy.max_run_time
        return min((limit for limit in limits if limit is not None and limit < inf), default=None)

    def grace(self, pod: Pod) -> float:
        """How long the member may take to stop if we evict it."""
        return min(pod.grace, self.policy.max_grace_period)

    @property
    def deadline(self) -> Time:
        """When its queue's time limit stops it. It is infinite without a limit, and until a member has started."""
        return (self.run.began or inf) + self.policy.max_run_time

    @property
    def spared_until(self) -> Time:
        """When it will have had its queue's minimum run time. With one, it is infinite until a member has started."""
        return (self.run.began or inf) + self.policy.min_run_time if self.policy.min_run_time else 0.0

    def run_length(self, members: Iterable[Pod]) -> float:
        """How long the last of these members will run. It is infinite if that is unknown."""
        limits = (self.run_limit(pod) for pod in members)
        return max((inf if limit is None else limit for limit in limits), default=inf)
