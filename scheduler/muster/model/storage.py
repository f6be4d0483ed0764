"""Claims, volumes, and what storage drivers say of themselves."""

from typing import ClassVar

from msgspec import Struct

from muster.model.objects import NO_LABELS, Labels, Object
from muster.model.selectors import EVERYTHING, NOTHING, NodeTerms, Selector

STORAGE = "storage.k8s.io/v1"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
"""On a claim, this asks its provisioner for a volume that the node can reach."""


class PodVolume(Struct, frozen=True, gc=False):
    claim: str
    ephemeral: bool = False
    """Kubernetes makes the claim for this pod, which must own it."""


class Traits(Struct, frozen=True, gc=False):
    """What a claim and its volume must have in common."""

    storage_class: str = ""
    volume_mode: str = "Filesystem"
    attributes_class: str = ""


class PersistentVolumeClaim(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "PersistentVolumeClaim"

    traits: Traits = Traits()
    access_modes: frozenset[str] = frozenset()
    size: int = 0
    selector: Selector = EVERYTHING
    volume: str = ""
    bound: bool = False
    """The volume controller has finished binding it."""
    lost: bool = False
    deleting: bool = False
    selected_node: str = ""
    owner_uid: str = ""


class Volume(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "PersistentVolume"

    labels: Labels = NO_LABELS
    traits: Traits = Traits()
    access_modes: frozenset[str] = frozenset()
    size: int = 0
    nodes: NodeTerms | None = None
    claim: tuple[str, str] | None = None
    """The namespace and the name of the claim that it is bound to, or kept for."""
    claim_uid: str = ""
    available: bool = False
    deleting: bool = False
    driver: str = ""
    handle: str = ""


class StorageClass(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = STORAGE
    KIND: ClassVar[str] = "StorageClass"

    driver: str = ""
    """Empty if nothing provisions its volumes."""
    binds_late: bool = False
    nodes: NodeTerms | None = None


class CSINode(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = STORAGE
    KIND: ClassVar[str] = "CSINode"

    limits: tuple[tuple[str, int], ...] = ()
    """How many volumes each driver can attach, for those that have a limit."""


class CSIDriver(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = STORAGE
    KIND: ClassVar[str] = "CSIDriver"

    reports_capacity: bool = False


class StorageCapacity(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = STORAGE
    KIND: ClassVar[str] = "CSIStorageCapacity"

    storage_class: str = ""
    nodes: Selector = NOTHING
    largest: int | None = None
    """The size of the largest volume that can be made there."""


Claim = PersistentVolumeClaim
"""This is the released name of the class, which plugins may still use."""
