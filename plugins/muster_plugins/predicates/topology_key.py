"""Keeps the members of a native PodGroup on nodes that have one value of its topology key."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from muster.framework import Gang, Mask, Placer, View
from muster.model.groups import TopologyLimit
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster_plugins.topology.arrangement import Arrangement
from muster_plugins.topology.domain_search import PlacementContext
from muster_plugins.topology.fabric import Fabric, from_labels

_PLANS = 8
Place = Callable[[Sequence[Pod], Mask], Refusal | None]


class _PlacerThrough:
    """It is the given placer, except that members are placed by another function."""

    def __init__(self, placer: Placer, place: Place) -> None:
        self._placer, self.place = placer, place

    def __getattr__(self, name: str) -> Any:
        return getattr(self._placer, name)


def arrange(
    gang: Gang, limit: TopologyLimit, members: Sequence[Pod], within: Mask, placer: Placer, place: Place, view: View
) -> Refusal | None:
    keys = (limit.label,)
    fabric = view.nodes.cached((Fabric, keys), lambda: from_labels(keys, view.nodes))
    context = PlacementContext(gang, fabric, within, cast(Placer, _PlacerThrough(placer, place)), view)
    return Arrangement(members, context, _PLANS).place([limit])
