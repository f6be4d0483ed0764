"""PodGroups, in whichever scheduler's dialect they are written."""

from collections import Counter
from enum import StrEnum
from typing import ClassVar, Literal

from msgspec import Struct

from muster.model.history import History
from muster.model.objects import Object, Ref, Time
from muster.model.resources import NOTHING, Resources
from muster.model.selectors import Selector

VOLCANO = "scheduling.volcano.sh/v1beta1"
KUBE_BATCH = ("scheduling.incubator.k8s.io/v1alpha1", "scheduling.sigs.dev/v1alpha2")
SCHEDULER_PLUGINS = "scheduling.x-k8s.io/v1alpha1"
NATIVE = ("scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha2")
"""Kubernetes' own, as 1.37 and 1.36 serve them."""


class GroupPhase(StrEnum):
    PENDING = "Pending"
    INQUEUE = "Inqueue"
    RUNNING = "Running"
    UNKNOWN = "Unknown"
    COMPLETED = "Completed"


class Replaces(StrEnum):
    """Which lost members the group's controller makes again."""

    NONE = ""
    DELETED = "deleted"
    """Those that are deleted, and those that a kubelet rejects."""
    FAILED = "failed"
    """Those that fail, too."""


class GroupCondition(Struct, frozen=True, gc=False):
    type: str
    reason: str
    message: str


class GroupStatus(Struct, frozen=True, gc=False):
    phase: GroupPhase | None = None
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    condition: GroupCondition | None = None


class TopologyLimit(Struct, frozen=True, gc=False):
    """How far apart on the network some pods may be."""

    hard: bool = True
    tier: int | None = None
    tier_name: str = ""
    label: str = ""
    """If it is set, the domains are the values of this node label, and make up the only tier."""

    @property
    def is_enforced(self) -> bool:
        """A hard limit that states no tier forbids nothing, as a soft one."""
        return self.hard and (self.tier is not None or bool(self.tier_name))

    @property
    def binding(self) -> bool:
        """This is the released name of `is_enforced`, which plugins may still use."""
        return self.is_enforced


class SubGroupPolicy(Struct, frozen=True, gc=False):
    name: str
    size: int = 1
    min_groups: int = 0
    selector: Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    topology: TopologyLimit | None = None


class TaskTopology(Struct, frozen=True, gc=False):
    """Sets of tasks whose pods would rather share a node, or not."""

    affinity: tuple[frozenset[str], ...] = ()
    anti_affinity: tuple[frozenset[str], ...] = ()


class HoldRecord(Struct, frozen=True, omit_defaults=True, gc=False):
    """Room held for a gang, as it is stored for the next leader."""

    kind: Literal["eviction", "reservation"]
    nodes: tuple[str, ...] = ()
    gained: Time = 0.0
    """Roughly when a reservation began. Only the first release acts on it, and loses a reservation that lacks it."""


class Minimum(Struct, frozen=True, omit_defaults=True, gc=False, tag_field="version", tag=1):
    """A group's `minMember` and `minTaskMember`, as they are stored for the next leader."""

    members: int
    tasks: tuple[tuple[str, int], ...] = ()

    def has_tasks_in(self, counted: Counter[str]) -> bool:
        """Whether these counts of members reach the minimum of every task."""
        return all(counted[task] >= least for task, least in self.tasks)

    def exceeds(self, other: "Minimum") -> bool:
        theirs = dict(other.tasks)
        return self.members > other.members or any(least > theirs.get(task, 0) for task, least in self.tasks)


class PodGroup(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "PodGroup"

    dialect: str = VOLCANO
    min_member: int = 1
    min_task_members: tuple[tuple[str, int], ...] = ()
    min_resources: Resources = NOTHING
    min_limits: Resources = NOTHING
    """The limits of the pods whose requests are `min_resources`, if it states them."""
    queue: str = ""
    priority_class: str = ""
    topology: TopologyLimit | None = None
    subgroups: tuple[SubGroupPolicy, ...] = ()
    job: str = ""
    """The uid of the Volcano Job that it belongs to."""
    preemptable: bool = True
    patience: float | None = None
    """How long it waits for room before it gets a reservation."""
    run_estimate: float | None = None
    short_limit: float | None = None
    """How long it may stay short of members, once it has started."""
    replaces: Replaces = Replaces.NONE
    evicted_together: bool = False
    """Not even the members above its minimum may be evicted by themselves."""
    task_topology: TaskTopology | None = None
    is_held: bool = False

    status: GroupStatus = GroupStatus()
    admitted: Time | None = None
    started: Time | None = None
    scheduled_minimum: Minimum | None = None
    """The minimum that it had when that last had nodes."""
    hold: HoldRecord | None = None
    estimated_start: Time | None = None
    evicted: Time | None = None
    """When we began to evict it as a whole. A new leader finishes that."""
    history: History = ()
    """It is empty until the first eviction, so that most groups cost no write for it."""

    @property
    def ref(self) -> Ref:
        return Ref(self.dialect, self.KIND, self.namespace, self.name, self.uid)

    @property
    def is_native(self) -> bool:
        return self.dialect in NATIVE

    @property
    def minimum(self) -> Minimum:
        return Minimum(self.min_member, self.min_task_members)

    @property
    def min_roles(self) -> tuple[tuple[str, int], ...]:
        """This is the released name of `min_task_members`, which plugins may still use."""
        return self.min_task_members
