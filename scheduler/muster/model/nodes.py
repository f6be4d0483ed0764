"""Nodes."""

from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from muster.model.objects import NO_LABELS, Labels, Object, Time
from muster.model.resources import Resources
from muster.model.vgpu import Card

_OUT_OF_SERVICE = frozenset(
    f"node.kubernetes.io/{why}" for why in ("not-ready", "unreachable", "unschedulable", "out-of-service")
)


class Taint(Struct, frozen=True, gc=False):
    key: str
    value: str
    effect: str


class MaintenanceWindow(Struct, frozen=True, gc=False):
    start: Time
    end: Time
    has_begun: bool = False

    @property
    def next_change(self) -> Time:
        return self.end if self.has_begun else self.start


class Node(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "Node"

    allocatable: Resources
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS
    """Only those that keep an autoscaler from removing the node."""
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    images: tuple[tuple[str, int], ...] = ()
    """Each name of each image on the node, with its size in bytes."""
    features: frozenset[str] = frozenset()
    """What its kubelet declares that it supports."""
    cards: tuple[Card, ...] = ()
    """The GPUs that it shares out as vGPUs."""
    served_by_classes: frozenset[str] = frozenset()
    """The extended resources that it has only through claims. The engine fills this in, and adds to `allocatable`."""
    maintenance: MaintenanceWindow | None = None

    def as_of(self, now: Time) -> "Node":
        """The node at that time, by which its maintenance may have begun or ended."""
        window = self.maintenance
        if window is None or now < window.start:
            return self
        return replace(self, maintenance=replace(window, has_begun=True) if now < window.end else None)

    @property
    def in_service(self) -> bool:
        """It is ready, not cordoned and not under maintenance. As for kube-scheduler, taints say if it is ready."""
        if self.cordoned or (self.maintenance and self.maintenance.has_begun):
            return False
        return all(taint.key not in _OUT_OF_SERVICE for taint in self.taints)
