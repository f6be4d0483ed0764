"""Pods, and the shapes that identical pods share."""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from muster.model.devices import ClaimSpec, ContainerRequest, PodClaim
from muster.model.groups import HoldRecord, TopologyLimit
from muster.model.objects import NO_LABELS, Labels, Object, Ref, Time
from muster.model.resources import PODS, Resources
from muster.model.rules import NO_RULES, Rules
from muster.model.storage import PodVolume
from muster.model.vgpu import VgpuAssignment, VgpuRequest

QUEUE_GATE = "scheduling.volcano.sh/queue-allocation-gate"
SYSTEM_CLASSES = ("system-cluster-critical", "system-node-critical")


class Shape(Struct, frozen=True, cache_hash=True, gc=False):
    """What a pod asks of a node. It is interned: 512 identical workers have one shape."""

    requests: Resources
    """As the kubelet counts them, one of `pods` included. The engine adds the devices of its claims, by class."""
    rules: Rules = NO_RULES
    vgpu: VgpuRequest | None = None
    claims: tuple[ClaimSpec | str, ...] = ()
    """For each claim: its spec, if it is the pod's own to allocate, and otherwise its name. The engine sets it."""

    @property
    def best_effort(self) -> bool:
        return self.requests.keys() <= {PODS} and not self.claims


class PodPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    UNKNOWN = "Unknown"


class Pod(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "Pod"

    shape: Shape
    labels: Labels = NO_LABELS
    volumes: tuple[PodVolume, ...] = ()
    claims: tuple[PodClaim, ...] = ()
    container_requests: tuple[ContainerRequest, ...] = ()
    """They are read only until the pod is bound."""
    extended_claim: str = ""
    """The claim that serves those requests, on a node that has no device plugin for them."""
    stands_for_claim: bool = False
    """It is no real pod. It keeps the devices of an allocated claim that no pod on a node has."""
    scheduler: str = ""
    node: str = ""
    nominated_node: str = ""
    """The node on which its scheduler has made room for it, while it is not bound."""

    group: str = ""
    task: str = ""
    queue: str = ""
    """The queue of a pod that names no group."""
    owner: Ref | None = None
    """Its controller, if that is of a kind that can ask for an automatic PodGroup."""
    topology: TopologyLimit | None = None
    gates: tuple[str, ...] = ()
    unsupported: str = ""
    """A hard constraint that we do not implement."""
    prefers_numa: bool = False
    is_held: bool = False

    priority: int = 0
    task_priority: int | None = None
    priority_class: str = ""
    may_evict: bool = True
    preemptable: bool = True
    cooldown: float = 0.0
    patience: float | None = None
    run_limit: float | None = None
    restarts_always: bool = False

    phase: PodPhase = PodPhase.PENDING
    ready: bool = False
    has_run: bool = False
    bound_by_us: bool = False
    placed_in: str = ""
    """The queue in which we bound it, and to which it stays charged."""
    borrows: bool = False
    """It was lent reserved room, on the promise that it ends in time."""
    lent_for: float | None = None
    """The seconds in which it promised to end, whatever it or its PodGroup has said since."""
    has_turn: bool = False
    """Whether it was bound as part of a turn, which protects a gang that is larger than its queue's share."""
    supersedes: Time | None = None
    """It was bound to begin its gang anew, after the run that started then."""
    started: Time | None = None
    grace: float = 30.0
    deletion_timestamp: Time | None = None
    """The end of its grace period, once it is terminating."""
    failure: str = ""
    scheduled_condition: tuple[str, str] | None = None
    """The reason and the message of its `PodScheduled=False` condition."""
    hold: HoldRecord | None = None
    cards: VgpuAssignment | None = None
    """The cards that it was bound with."""
    allocating: bool = False
    """It is bound, and the vGPU device plugin has yet to serve it."""

    @property
    def finished(self) -> bool:
        return self.phase is PodPhase.SUCCEEDED or self.phase is PodPhase.FAILED

    @property
    def is_critical(self) -> bool:
        return self.priority_class in SYSTEM_CLASSES

    @property
    def role(self) -> str:
        """This is the released name of `task`, which plugins may still use."""
        return self.task

    @property
    def deleted_by(self) -> Time | None:
        """This is the released name of `deletion_timestamp`, which plugins may still use."""
        return self.deletion_timestamp

    @property
    def waits_for(self) -> tuple[str, str] | None:
        """This is the released name of `scheduled_condition`, which plugins may still use."""
        return self.scheduled_condition
