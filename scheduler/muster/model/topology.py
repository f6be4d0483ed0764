"""HyperNodes, the switches and spines of the network, and the subgroups that are kept under them."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec import Struct

from muster.model.groups import SubGroupPolicy
from muster.model.objects import NO_LABELS, Labels, Object
from muster.model.selectors import Selector

SubGroupKey = tuple[int, tuple[str, ...]]
"""The position of a policy, and the values of its `matchLabelKeys`."""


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
    labels: Labels = NO_LABELS
    node_count: int | None = None
    """What its status says."""

    @property
    def named_children(self) -> Iterator[str]:
        return (member.name for member in self.members if member.name and not member.is_node)


def subgroup_of(policies: Sequence[SubGroupPolicy], labels: Labels) -> SubGroupKey | None:
    """A pod falls under the first policy that selects it and whose keys it has."""
    for position, policy in enumerate(policies):
        keys = policy.match_label_keys
        if (policy.selector is None or policy.selector.matches(labels)) and all(key in labels for key in keys):
            return position, tuple(labels[key] for key in keys)
    return None
