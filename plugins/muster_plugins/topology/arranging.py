"""Arranges a gang within its own limit, and each of its subgroups within theirs."""

from collections.abc import Sequence

from msgspec.structs import replace

from muster.framework import Mask
from muster.model.groups import TopologyLimit
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster_plugins.shared.subgroups import SubGroups
from muster_plugins.topology.confining import Confinement, Site
from muster_plugins.topology.party import Party


class Arrangement:
    def __init__(self, members: Sequence[Pod], site: Site, plans: int) -> None:
        self._members, self._site, self._plans = members, site, plans
        self._order = {pod.uid: position for position, pod in enumerate(members)}
        self._waiting = [*members, *(e.pod for uid, e in site.gang.waiting.items() if uid not in self._order)]
        self._parties = sorted(self._subgroups(), key=self._ease)
        bound = {pod.uid for party in self._parties for pod in party.members}
        self._loose = [pod for pod in members if pod.uid not in bound]

    def place(self, limits: Sequence[TopologyLimit]) -> Refusal | None:
        """Of several limits on the whole gang, the strictest counts."""
        site = self._site
        if not limits:
            return self._fill(site.within)
        nodes = [entry.node for entry in site.gang.placed.values()]
        limit = min(limits, key=site.fabric.ceiling)
        party = Party("The gang", limit, self._members, nodes, () if nodes else self._waiting)
        return Confinement(party, site.within, site, self._fill if self._parties else None).place(self._plans)

    def _subgroups(self) -> list[Party]:
        gang = self._site.gang
        if not gang.group or not gang.group.subgroups:
            return []
        return [
            Party(f"Subgroup {each.name}", each.policy.topology, members, each.nodes, each.waiting)
            for each in SubGroups(gang, gang.group.subgroups, self._waiting).all.values()
            if each.policy.topology and (members := [pod for pod in each.waiting if pod.uid in self._order])
        ]

    def _ease(self, party: Party) -> tuple[bool, float, float, int]:
        size = sum(self._site.view.size(pod.shape.requests) for pod in party.members)
        return (
            not party.nodes,
            self._site.fabric.ceiling(party.limit),
            -size,
            self._order[party.members[0].uid],
        )

    def _fill(self, within: Mask) -> Refusal | None:
        """Members without a limit go last, unless the subgroups then take the only nodes that suit them."""
        placer = self._site.placer
        start = placer.checkpoint()
        refusal = self._place_subgroups(within)
        if refusal is None and (refusal := self._place_loose(within)):
            placer.undo(start)
            if not (self._place_loose(within) or self._place_subgroups(within)):
                return None
        if refusal:
            placer.undo(start)
        return refusal

    def _place_loose(self, within: Mask) -> Refusal | None:
        return self._site.placer.place(self._loose, within) if self._loose else None

    def _place_subgroups(self, within: Mask) -> Refusal | None:
        placed = 0
        for party in self._parties:
            if refusal := Confinement(party, within, self._site).place(max(self._plans // len(self._parties), 1)):
                return replace(refusal, placed=placed + refusal.placed)
            placed += len(party.members)
        return None
