"""Places a group inside one domain: the lowest one that has room, or the one where evictions cost least."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
from msgspec.structs import replace

from muster.framework import Cost, Gang, Mask, Placer, View
from muster.model.pods import Pod, Shape
from muster.model.refusals import Refusal, RefusalKind, nearest
from muster_plugins.topology import domain_order, messages
from muster_plugins.topology.constrained_group import ConstrainedGroup, DomainCapacity
from muster_plugins.topology.fabric import Fabric

PlaceMembers = Callable[[Mask], Refusal | None]
"""Places all of a group's members among these nodes, or none of them."""

_TRIES_PER_PLAN = 4


@dataclass(frozen=True)
class PlacementContext:
    """What a gang and its subgroups share while the gang is being placed."""

    gang: Gang
    fabric: Fabric
    within: Mask
    placer: Placer
    view: View
    _prices: dict[Shape, Mapping[int, Cost]] = field(default_factory=dict)

    def prices(self, pod: Pod) -> Mapping[int, Cost]:
        """Returns the cost of making room for the pod on each node, computed once for each shape.

        The costs go stale as members are placed. That is harmless, since they only decide which domains get a full
        plan.
        """
        if pod.shape not in self._prices:
            self._prices[pod.shape] = self.placer.prices(pod, self.within)
        return self._prices[pod.shape]


class DomainSearch:
    def __init__(
        self,
        group: ConstrainedGroup,
        within: Mask,
        context: PlacementContext,
        place_members: PlaceMembers | None = None,
    ) -> None:
        """`place_members` replaces plain placement, for a gang whose subgroups have limits of their own."""
        self._group, self._within, self._context, self._place_members = group, within, context, place_members
        self._fabric, self._placer, nodes = context.fabric, context.placer, context.view.nodes
        self._occupied = nodes.named(filter(nodes.get, group.nodes))
        self._highest_tier = self._fabric.highest_tier(group.limit)
        self._allowed = (self._fabric.tiers <= self._highest_tier) & self._fabric.containing(self._occupied)
        self._capacity = DomainCapacity(group, within, context.gang, self._fabric, context.view)
        self._refusals: dict[int, Refusal] = {}

    def place(self, plans: int) -> Refusal | None:
        """Places the group, or returns why it cannot. If it may evict, it compares at most `plans` domains."""
        if not self._allowed.any():
            return messages.no_domain(self._group, self._fabric)
        estimate = self._capacity.for_placer(self._placer)
        domains = domain_order.closest_first(
            self._fabric, self._capacity, self._allowed, self._allowed & estimate.may_fit
        )
        if not self._placer.makes_room:
            placed = any(self._try_part_of(domain) or self._try(domain) for domain in domains)
            return None if placed else self._refuse()
        if len(domains) > plans:
            prices, all_domains = self._context.prices(self._capacity.sample), self._fabric.domains
            domains.sort(
                key=lambda each: domain_order.likely_cost(all_domains[each].slots, self._capacity, estimate, prices)
            )
        return None if self._try_cheapest(domains[: plans * _TRIES_PER_PLAN], plans) else self._refuse()

    def _try(self, domain: int) -> bool:
        if domain not in self._refusals and (refusal := self._place_among(self._fabric.mask([domain]))):
            self._refusals[domain] = refusal
        return domain not in self._refusals

    def _try_part_of(self, domain: int) -> bool:
        """Tries a few of the domain's sub-domains first, so that the members cross as few switches as possible."""
        tier, inside = self._fabric.tiers[domain], self._fabric.mask([domain])
        if self._place_members or tier == self._fabric.tiers.min():
            return False
        if self._occupied.any():
            part = domain_order.lowest_domains_around(self._fabric, self._occupied, tier)
        else:
            part = domain_order.fewest_parts(
                self._fabric, self._capacity.now.per_node * inside, self._capacity.needed, tier
            )
        return part is not None and self._place_among(part & inside) is None

    def _try_cheapest(self, domains: Sequence[int], plans: int) -> bool:
        start, spent = self._placer.checkpoint(), self._placer.cost()
        costs: dict[int, Cost] = {}
        for domain in domains:
            if self._try(domain):
                if self._placer.cost() == spent or plans == 1:
                    return True
                costs[domain] = self._placer.cost()
                self._placer.undo(start)
                if len(costs) == plans:
                    break
        return bool(costs) and self._try(min(costs, key=lambda each: (costs[each], self._fabric.tiers[each])))

    def _place_among(self, nodes: Mask) -> Refusal | None:
        within = nodes & self._within
        return self._place_members(within) if self._place_members else self._placer.place(self._group.members, within)

    def _refuse(self) -> Refusal | None:
        """Builds the refusal from the most promising domain, or returns None if the group fits there after all.

        If the group would fit in any domain that was empty, the refusal is for lack of room, so that eviction is tried.
        """
        whole = len(self._fabric.domains) - 1
        if self._highest_tier == inf or not self._capacity.when_empty.each_has_a_node:
            return None if self._try(whole) else messages.cured_by_topology_change(self._refusals[whole], self._group)
        now, empty = self._capacity.now, self._capacity.when_empty
        allowed = np.flatnonzero(self._allowed)
        ranked = allowed[np.lexsort((-self._fabric.tiers[allowed], -empty.room[allowed], -now.room[allowed]))]
        for domain in ranked[empty.may_fit[ranked]].tolist() or [int(ranked[0])]:
            if self._try(domain):
                return None
            if not self._refusals[domain].kind.needs_other_nodes:
                break
        refusal = self._refusals[domain]
        if refusal.kind not in (RefusalKind.NO_ROOM, RefusalKind.TOO_LARGE, RefusalKind.NO_NODE):
            return refusal
        roomiest, examined = self._fabric.domains[ranked[0]], self._fabric.domains[domain]
        cures = nearest(list(self._refusals.values())).cured_by
        # A subgroup that fits in no rack of this domain has already chosen the rack that should grow.
        nodes = refusal.roomiest or self._context.view.nodes.pack(self._fabric.mask(ranked[:1]))
        refusal = replace(refusal, roomiest=nodes)
        return messages.no_room(self._group, self._highest_tier, roomiest, examined, refusal, cures)
