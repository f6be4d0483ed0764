"""Queues."""

from typing import ClassVar

from msgspec import Struct

from muster.model.groups import VOLCANO
from muster.model.objects import Object, Ref
from muster.model.policy import NO_POLICY, QueuePolicy
from muster.model.resources import NOTHING, Resources

ROOT = "root"
OPEN = "Open"


class NodeGroups(Struct, frozen=True, gc=False):
    required: frozenset[str] = frozenset()
    preferred: frozenset[str] = frozenset()


class QueueStatus(Struct, frozen=True, gc=False):
    allocated: Resources = NOTHING
    pending: int = 0
    inqueue: int = 0
    running: int = 0
    unknown: int = 0
    completed: int = 0


class Queue(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "Queue"

    dialect: str = VOLCANO
    weight: int = 1
    priority: int = 0
    parent: str = ROOT
    reclaimable: bool = True
    capability: Resources = NOTHING
    """Only the resources that it lists are limited."""
    deserved: Resources = NOTHING
    guarantee: Resources = NOTHING
    affinity: NodeGroups | None = None
    anti_affinity: NodeGroups | None = None
    node_group_limits: tuple[tuple[str, Resources], ...] = ()
    allowed_namespaces: frozenset[str] | None = None
    short_limit: float | None = None
    hierarchy: tuple[tuple[str, float], ...] = ()
    """Its path from the root for hierarchical `drf`, with each level's weight."""
    policy: QueuePolicy = NO_POLICY
    """What its own annotations state. `QueueTree.policy` adds what it inherits."""
    states_protection: bool = False
    """Whether it has `muster/protect`, even with the default value."""
    policy_errors: tuple[str, ...] = ()
    """What is wrong with each policy annotation that is left out of `policy`."""
    ignored: tuple[str, ...] = ()
    """Fields that it sets and that we do not implement."""

    state: str = ""
    status: QueueStatus = QueueStatus()

    def allows(self, namespace: str) -> bool:
        return self.allowed_namespaces is None or namespace in self.allowed_namespaces

    @property
    def ref(self) -> Ref:
        return Ref(self.dialect, self.KIND, "", self.name, self.uid)
