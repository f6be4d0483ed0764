"""Members that must stay close, and how many of them each domain could take."""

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
class Party:
    """A gang, or one of its subgroups."""

    title: str
    limit: TopologyLimit
    members: Sequence[Pod]
    """Those to place now."""
    nodes: Sequence[str]
    """Where its other members are."""
    waiting: Sequence[Pod]
    """All that it would place if it could."""


class Gauge:
    """Upper bounds, by node and by domain. Room is counted in members of the shape that weighs most."""

    def __init__(self, party: Party, within: Mask, gang: Gang, fabric: Fabric, view: View) -> None:
        self._within, self._gang, self._fabric, self._view = within, gang, fabric, view
        self._counts = Counter(pod.shape for pod in party.members)
        self._kinds: dict[Shape, dict[Hashable, Pod]] = {shape: {} for shape in self._counts}
        for pod in party.members:
            self._kinds[pod.shape].setdefault(likeness(pod, gang, view), pod)
        self._main = max(self._counts, key=lambda shape: view.size(shape.requests) * self._counts[shape])
        self.sample = next(iter(self._kinds[self._main].values()))
        self.needed = self._counts[self._main]
        self.wanted = max(sum(pod.shape == self._main for pod in party.waiting), self.needed)

    @cached_property
    def now(self) -> "Reading":
        nodes = self._view.nodes
        return self._read(lambda pod: (survey := self._survey(pod)).capacity(nodes.room, survey.reachable))

    @cached_property
    def when_empty(self) -> "Reading":
        nodes = self._view.nodes
        return self._read(lambda pod: (survey := self._survey(pod)).capacity(nodes.allocatable, survey.eligible))

    def by(self, placer: Placer) -> "Reading":
        return self._read(lambda pod: placer.capacity(pod, self._within)) if placer.makes_room else self.now

    def leftovers(self) -> Scores:
        """What each domain has free of the resource that the members ask most of, in pieces of any size."""
        requests = self._main.requests
        resource = max(requests, key=lambda name: self._view.size(Resources({name: requests[name]})))
        return self._fabric.sums(np.maximum(self._view.nodes.room(resource), 0) * self._within)

    def _survey(self, pod: Pod) -> Survey:
        return Survey(pod, self._gang, self._within, self._view)

    def _read(self, capacity: Callable[[Pod], Amounts]) -> "Reading":
        copies = {shape: np.max([*map(capacity, kinds.values())], axis=0) for shape, kinds in self._kinds.items()}
        room = {shape: self._fabric.sums(each) for shape, each in copies.items()}
        holds = np.logical_and.reduce([room[shape] >= count for shape, count in self._counts.items()])
        return Reading(copies[self._main], room[self._main], holds, all(each.any() for each in copies.values()))


@dataclass(frozen=True)
class Reading:
    per_node: Amounts
    room: Scores
    """By domain."""
    holds: Mask
    """The domains that counting alone does not rule out."""
    each_has_a_node: bool
