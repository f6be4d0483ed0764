"""What a pod's spec says of where it may go, and where it would rather go."""

import re

from msgspec import Struct

from muster.model.nodes import Taint
from muster.model.selectors import EVERYTHING, NodeTerm, NodeTerms, Selector

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    value: str | None = None
    """None tolerates any value."""
    effect: str = ""
    comparison: str = ""
    """With `Gt` or `Lt`, it tolerates a taint whose value is a greater or a lesser number."""

    def tolerates(self, taint: Taint) -> bool:
        return self.key in ("", taint.key) and self.effect in ("", taint.effect) and self._accepts(taint.value)

    def _accepts(self, value: str) -> bool:
        if not self.comparison:
            return self.value in (None, value)
        if not (self.value and _INTEGER.fullmatch(self.value) and _INTEGER.fullmatch(value)):
            return False
        return int(value) > int(self.value) if self.comparison == "Gt" else int(value) < int(self.value)


class NodeChoice(Struct, frozen=True, cache_hash=True, gc=False):
    """A pod's `nodeSelector` and its required node affinity. Both must hold."""

    selector: Selector = EVERYTHING
    terms: NodeTerms | None = None


class NodeAccess(Struct, frozen=True, cache_hash=True, gc=False):
    """The rules that decide which nodes a pod could ever use."""

    tolerations: tuple[Toleration, ...] = ()
    choice: NodeChoice | None = None


class HostResource(Struct, frozen=True, gc=False):
    """A host port or an inline disk. Two pods on one node can have it only if both have it shared."""

    name: str
    shared: bool = False


Lock = HostResource
"""The name under which `HostResource` was released. Plugins may still import it."""


class PodTerm(Struct, frozen=True, cache_hash=True, gc=False):
    """Some pods, and the node label whose value says what is near them."""

    selector: Selector
    topology_key: str
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None
    """Selects namespaces besides those that are named."""
    weight: int = 0
    """Of a preferred term. It is negative for anti-affinity."""


class Spread(Struct, frozen=True, gc=False):
    selector: Selector
    topology_key: str
    max_skew: int
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class Strategy(Struct, frozen=True, gc=False):
    """How a pod would have nodes scored by their load, in place of the configured way."""

    packs: bool
    weights: tuple[tuple[str, float], ...]


class Rules(Struct, frozen=True, kw_only=True, cache_hash=True, gc=False):
    """Identical workers share one. A pod's own labels and claims are no part of it."""

    nodes: NodeChoice | None = None
    preferred_nodes: tuple[tuple[int, NodeTerm], ...] = ()
    """Each with its weight."""
    tolerations: tuple[Toleration, ...] = ()
    ports: tuple[HostResource, ...] = ()
    disks: tuple[HostResource, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    preferred_pods: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    preferred_spread: tuple[Spread, ...] = ()
    images: tuple[str, ...] = ()
    """One for each container, with a tag."""
    features: frozenset[str] = frozenset()
    """What a node must declare that it supports."""
    strategy: Strategy | None = None

    @property
    def access(self) -> NodeAccess:
        return NodeAccess(self.tolerations, self.nodes)


NO_RULES = Rules()
