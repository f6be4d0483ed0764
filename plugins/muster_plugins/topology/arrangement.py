"""Places a gang within its own topology limit, and each of its subgroups within theirs."""

from collections.abc import Sequence

from msgspec.structs import replace

from muster.framework import Mask
from muster.model.groups import TopologyLimit
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster_plugins.shared.subgroups import SubGroups
from muster_plugins.topology.constrained_group import ConstrainedGroup
from muster_plugins.topology.domain_search import DomainSearch, PlacementContext


class Arrangement:
    def __init__(self, members: Sequence[Pod], context: PlacementContext, plans: int) -> None:
        self._members, self._context, self._plans = members, context, plans
        self._order = {pod.uid: position for position, pod in enumerate(members)}
        self._waiting = [*members, *(e.pod for uid, e in context.gang.waiting.items() if uid not in self._order)]
        self._subgroups = sorted(self._constrained_subgroups(), key=self._placement_order)
        bound = {pod.uid for group in self._subgroups for pod in group.members}
        self._unconstrained = [pod for pod in members if pod.uid not in bound]

    def place(self, limits: Sequence[TopologyLimit]) -> Refusal | None:
        """Places all of the members, or none. If the gang has several limits, the strictest applies."""
        context = self._context
        if not limits:
            return self._place_members(context.within)
        nodes = [entry.node for entry in context.gang.placed.values()]
        limit = min(limits, key=context.fabric.highest_tier)
        group = ConstrainedGroup("The gang", limit, self._members, nodes, () if nodes else self._waiting)
        return DomainSearch(group, context.within, context, self._place_members if self._subgroups else None).place(
            self._plans
        )

    def _constrained_subgroups(self) -> list[ConstrainedGroup]:
        gang = self._context.gang
        if not gang.group or not gang.group.subgroups:
            return []
        return [
            ConstrainedGroup(f"Subgroup {each.name}", each.policy.topology, members, each.nodes, each.waiting)
            for each in SubGroups(gang, gang.group.subgroups, self._waiting).all.values()
            if each.policy.topology and (members := [pod for pod in each.waiting if pod.uid in self._order])
        ]

    def _placement_order(self, group: ConstrainedGroup) -> tuple[bool, float, float, int]:
        """Puts the hardest subgroups first: those partly placed, then the strictest limit, then the largest."""
        size = sum(self._context.view.size(pod.shape.requests) for pod in group.members)
        return (
            not group.nodes,
            self._context.fabric.highest_tier(group.limit),
            -size,
            self._order[group.members[0].uid],
        )

    def _place_members(self, within: Mask) -> Refusal | None:
        """Places the subgroups, and then the members that have no limit of their own.

        If those members then do not fit, it tries the opposite order, since the subgroups may have taken the only nodes
        that suit them.
        """
        placer = self._context.placer
        start = placer.checkpoint()
        refusal = self._place_subgroups(within)
        if refusal is None and (refusal := self._place_unconstrained(within)):
            placer.undo(start)
            if not (self._place_unconstrained(within) or self._place_subgroups(within)):
                return None
        if refusal:
            placer.undo(start)
        return refusal

    def _place_unconstrained(self, within: Mask) -> Refusal | None:
        return self._context.placer.place(self._unconstrained, within) if self._unconstrained else None

    def _place_subgroups(self, within: Mask) -> Refusal | None:
        placed = 0
        for group in self._subgroups:
            if refusal := DomainSearch(group, within, self._context).place(max(self._plans // len(self._subgroups), 1)):
                return replace(refusal, placed=placed + refusal.placed)
            placed += len(group.members)
        return None
