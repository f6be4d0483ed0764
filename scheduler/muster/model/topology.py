"""HyperNodes: the switches and spines of the network."""

from typing import ClassVar

from msgspec import Struct

from muster.model.objects import Object
from muster.model.selectors import Selector


class Member(Struct, frozen=True, gc=False):
    """Selects nodes, or HyperNodes of a lower tier, in exactly one of three ways."""

    is_node: bool
    name: str | None = None
    pattern: str | None = None
    selector: Selector | None = None


class HyperNode(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = "topology.volcano.sh/v1alpha1"
    KIND: ClassVar[str] = "HyperNode"

    tier: int = 0
    tier_name: str = ""
    members: tuple[Member, ...] = ()
