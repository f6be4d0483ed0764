"""Nodes."""

from typing import ClassVar

from msgspec import Struct

from muster.model.objects import NO_LABELS, Labels, Object
from muster.model.resources import Resources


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
