"""Members that must stay in one domain, and estimates of how many of them fit in each domain."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from muster.framework import Amounts, Gang, Mask, Placer, Scores, Survey, View, likeness
from muster.model.groups import TopologyLimit
from muster.model.pods import Pod, Shape
from muster.model.resources import Resources
from muster_plugins.topology.fabric import Fabric


@dataclass(frozen=True)
class ConstrainedGroup:
    """A gang or a subgroup that has a topology limit."""

    title: str
    limit: TopologyLimit
    members: Sequence[Pod]
    """The members to place now."""
    nodes: Sequence[str]
    """The nodes of the members that are already placed."""
    waiting: Sequence[Pod]
    """All of its waiting members, including those above the minimum."""


class DomainCapacity:
    """Computes upper bounds on how many members fit on each node and in each domain.

    Room is counted in members of the dominant shape, which is the one whose members together request the most.
    """

    def __init__(self, group: ConstrainedGroup, within: Mask, gang: Gang, fabric: Fabric, view: View) -> None:
        self._within, self._gang, self._fabric, self._view = within, gang, fabric, view
        self._counts = Counter(pod.shape for pod in group.members)
        self._kinds: dict[Shape, dict[Hashable, Pod]] = {shape: {} for shape in self._counts}
        for pod in group.members:
            self._kinds[pod.shape].setdefault(likeness(pod, gang, view), pod)
        self._dominant_shape = max(self._counts, key=lambda shape: view.size(shape.requests) * self._counts[shape])
        self.sample = next(iter(self._kinds[self._dominant_shape].values()))
        self.needed = self._counts[self._dominant_shape]
        self.wanted = max(sum(pod.shape == self._dominant_shape for pod in group.waiting), self.needed)

    @cached_property
    def now(self) -> "CapacityEstimate":
        nodes = self._view.nodes
        return self._estimate(lambda pod: (survey := self._survey(pod)).capacity(nodes.room, survey.reachable))

    @cached_property
    def when_empty(self) -> "CapacityEstimate":
        nodes = self._view.nodes
        return self._estimate(lambda pod: (survey := self._survey(pod)).capacity(nodes.allocatable, survey.eligible))

    def for_placer(self, placer: Placer) -> "CapacityEstimate":
        return self._estimate(lambda pod: placer.capacity(pod, self._within)) if placer.makes_room else self.now

    def free_of_dominant_resource(self) -> Scores:
        """Sums each domain's free amount of the resource that the members request most, however fragmented it is."""
        requests = self._dominant_shape.requests
        resource = max(requests, key=lambda name: self._view.size(Resources({name: requests[name]})))
        return self._fabric.sums(np.maximum(self._view.nodes.room(resource), 0) * self._within)

    def _survey(self, pod: Pod) -> Survey:
        return Survey(pod, self._gang, self._within, self._view)

    def _estimate(self, capacity: Callable[[Pod], Amounts]) -> "CapacityEstimate":
        copies = {shape: np.max([*map(capacity, kinds.values())], axis=0) for shape, kinds in self._kinds.items()}
        room = {shape: self._fabric.sums(each) for shape, each in copies.items()}
        may_fit = np.logical_and.reduce([room[shape] >= count for shape, count in self._counts.items()])
        return CapacityEstimate(
            copies[self._dominant_shape],
            room[self._dominant_shape],
            may_fit,
            all(each.any() for each in copies.values()),
        )


@dataclass(frozen=True)
class CapacityEstimate:
    per_node: Amounts
    room: Scores
    """How many members fit in each domain."""
    may_fit: Mask
    """The domains that have enough room by these counts. Placing the members there may still fail."""
    each_has_a_node: bool
    """Whether every shape of member fits on at least one node."""
