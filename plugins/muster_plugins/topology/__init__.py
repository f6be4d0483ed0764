"""Keeps a gang, and each of its subgroups, within one domain of the network."""

from collections.abc import Iterable, Sequence

from muster.framework import Arguments, Finding, Gang, Mask, Placer, Plugin, View
from muster.model.errors import InputError
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.model.topology import HyperNode
from muster_plugins.topology.arrangement import Arrangement
from muster_plugins.topology.domain_search import PlacementContext
from muster_plugins.topology.fabric import Fabric, from_labels
from muster_plugins.topology.hypernodes import HyperNodeGraph

_LABELS = "hypernode.labels"
_MOST_LABELS = 16


class NetworkTopology(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._labels = tuple(arguments.names(_LABELS))
        self._plans = max(int(arguments.number("hypernode.gradient.evict.max-hypernodes", 8)), 1)
        if len(set(self._labels)) < len(self._labels) or len(self._labels) > _MOST_LABELS:
            raise InputError(f"{_LABELS}: must be at most {_MOST_LABELS} label keys, each given once")

    def arrange(self, gang: Gang, members: Sequence[Pod], within: Mask, placer: Placer, view: View) -> Refusal | None:
        group = gang.group
        if group and group.topology and group.topology.label:
            return placer.place(members, within)  # That is a rule of Kubernetes, so `predicates` keeps it.
        limits = [group.topology] if group and group.topology else [pod.topology for pod in members if pod.topology]
        if not limits and not (group and any(policy.topology for policy in group.subgroups)):
            return placer.place(members, within)
        return Arrangement(
            members, PlacementContext(gang, self._fabric(view), within, placer, view), self._plans
        ).place(limits)

    def inspect(self, view: View) -> Iterable[Finding]:
        hypernodes = list(view.catalog.all(HyperNode))
        if self._labels:
            problem = f"It is ignored: the scheduler's configuration takes the tiers from {_LABELS}."
            return [Finding(each.ref, problem) for each in hypernodes]
        return _graph(view).findings(hypernodes) if hypernodes else ()

    def _fabric(self, view: View) -> Fabric:
        if self._labels:
            return view.nodes.cached((Fabric, self._labels), lambda: from_labels(self._labels, view.nodes))
        return _graph(view).fabric


def _graph(view: View) -> HyperNodeGraph:
    """Returns the graph of the HyperNodes, which is cached until a node or a HyperNode changes."""
    by_version: dict[int, HyperNodeGraph] = view.nodes.cached(HyperNodeGraph, dict)
    version = view.catalog.version(HyperNode)
    if version not in by_version:
        by_version.clear()
        by_version[version] = HyperNodeGraph(view.catalog.all(HyperNode), view.nodes)
    return by_version[version]
