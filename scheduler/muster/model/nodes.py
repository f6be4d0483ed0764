"""Nodes."""

from typing import ClassVar

from msgspec import Struct

from muster.model.objects import NO_LABELS, Labels, Object
from muster.model.resources import Resources

_OUT_OF_SERVICE = frozenset(
    f"node.kubernetes.io/{why}" for why in ("not-ready", "unreachable", "unschedulable", "out-of-service")
)


class Taint(Struct, frozen=True, gc=False):
    key: str
    value: str
    effect: str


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

    @property
    def in_service(self) -> bool:
        """It is ready, and is not cordoned. As for kube-scheduler, it is the taints that say whether it is ready."""
        return not self.cordoned and all(taint.key not in _OUT_OF_SERVICE for taint in self.taints)
