"""Scores nodes as kube-scheduler does, each score from 0 to 100, with Volcano's weights."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from muster.framework import Arguments, Entry, Gang, Load, Mask, Nodes, Plugin, Preference, Scores, View, masks
from muster.model.pods import Pod, Shape
from muster.model.resources import CPU, GPU, MEMORY, PODS
from muster.model.rules import PodTerm, Rules
from muster_plugins.shared.pod_counts import PRESENT, query_for
from muster_plugins.shared.spread import distributions, labelled
from muster_plugins.shared.term_index import TermIndex

_SMALL_IMAGE = 23 * 2**20
_LARGE_IMAGE = 1000 * 2**20


class AffinityIndex(TermIndex):
    """The affinity terms of the pods on nodes, which raise or lower those nodes' scores for a matching pod."""

    def terms_of(self, entry: Entry) -> Sequence[PodTerm]:
        rules = entry.pod.shape.rules
        terms = rules.preferred_pods + rules.affinity
        return terms if terms and entry.takes_room else ()


class NodeOrder(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._least = arguments.number("leastrequested.weight", 1)
        self._most = arguments.number("mostrequested.weight", 0)
        self._balanced = arguments.number("balancedresource.weight", 1)
        self._images = arguments.number("imagelocality.weight", 1)
        self._node_affinity = arguments.number("nodeaffinity.weight", 2)
        self._pod_affinity = arguments.number("podaffinity.weight", 2)
        self._spread = arguments.number("podtopologyspread.weight", 2)
        self._taints = arguments.number("tainttoleration.weight", 3)

    def load_scores(self, shape: Shape, load: Load) -> Scores | None:
        if shape.best_effort:
            # A pod without requests changes only the pod count. Scored by cpu, they would all choose one node.
            return 100 * self._least + 100 * (self._most - self._least) * load.fraction(PODS)
        cpu, memory = load.fraction(CPU), load.fraction(MEMORY)
        scores = 100 * (self._least + self._balanced) + 50 * (self._most - self._least) * (cpu + memory)
        if self._balanced and GPU in shape.requests:
            gpu = load.fraction(GPU)
            deviation = np.sqrt((cpu - memory) ** 2 + (cpu - gpu) ** 2 + (memory - gpu) ** 2)
            scores -= 100 / 3 * self._balanced * deviation
        elif self._balanced:
            scores -= 50 * self._balanced * np.abs(cpu - memory)
        return scores

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        rules = pod.shape.rules
        if self._spread and rules.preferred_spread:
            return True
        return bool(self._pod_affinity and (rules.preferred_pods or view.index(AffinityIndex).matching(pod, view)))

    def preferences(self, pod: Pod, gang: Gang, feasible: Mask, view: View) -> Iterator[Preference]:
        rules, nodes = pod.shape.rules, view.nodes
        if self._node_affinity and rules.preferred_nodes:
            yield Preference(self._node_affinity * _percent_of_best(_node_weights(rules, nodes), feasible))
        if self._taints and (taints := _soft_taints(rules, nodes)) is not None:
            yield Preference(self._taints * (100 - _percent_of_best(taints, feasible)))
        if self._pod_affinity and (weights := _pod_weights(pod, view)) is not None:
            lowest = weights.min(where=feasible, initial=weights.max())
            scores = self._pod_affinity * _percent_of_best(weights - lowest, feasible)
            yield Preference(scores, before_packing=bool(rules.preferred_pods))
        if self._spread and rules.preferred_spread:
            yield Preference(self._spread * _evenness(pod, feasible, view))
        if self._images and (locality := _locality(rules.images, nodes)) is not None:
            yield Preference(self._images * locality, before_packing=False)


def _percent_of_best(amounts: Scores, feasible: Mask) -> Scores:
    best = float(amounts.max(where=feasible, initial=1.0))
    return np.floor(100 * amounts / best).clip(0, 100)


def _node_weights(rules: Rules, nodes: Nodes) -> Scores:
    def compute() -> Scores:
        weights = np.zeros(nodes.width)
        for weight, term in rules.preferred_nodes:
            weights += weight * masks.matching(nodes, term)
        return weights

    return nodes.cached((_node_weights, rules.preferred_nodes), compute)


def _soft_taints(rules: Rules, nodes: Nodes) -> Scores | None:
    def compute() -> Scores | None:
        counts = masks.untolerated(nodes, rules.tolerations, soft=True)
        return counts.astype(np.float64) if counts.any() else None

    return nodes.cached((_soft_taints, rules.tolerations), compute)


def _pod_weights(pod: Pod, view: View) -> Scores | None:
    """Sums, for each node, the pod's own preferred terms and the terms of other pods that match this pod."""
    index, nodes = view.index(AffinityIndex), view.nodes
    own, theirs = pod.shape.rules.preferred_pods, index.matching(pod, view)
    if not own and not theirs:
        return None
    counted = [(term, query_for((term,), PRESENT, view).counts(view)) for term in own]
    for term in theirs:
        pods_with, counts = index.pods_with[term], np.zeros(nodes.width, np.int64)
        counts[list(pods_with)] = list(pods_with.values())
        counted.append((term, counts))
    weights = np.zeros(nodes.width)
    for term, counts in counted:
        column = nodes.label(term.topology_key)
        weights += (term.weight or 1) * masks.by_domain(column, counts)[column.codes]  # A required term weighs 1.
    return weights


def _evenness(pod: Pod, feasible: Mask, view: View) -> Scores:
    """Scores highest the nodes whose domains have the fewest pods that the soft spread constraints select."""
    constraints = pod.shape.rules.preferred_spread
    scored = feasible & labelled(view.nodes, constraints)
    crowding = np.zeros(view.nodes.width)
    for constraint, column, counts, _ in distributions(pod, constraints, view):
        # A pod weighs more where there are many domains, since each then has few.
        domains = np.count_nonzero(np.bincount(column.codes[scored]))
        crowding += counts[column.codes] * math.log(domains + 2) + constraint.max_skew - 1
    crowding = crowding.round()
    most = float(crowding.max(where=scored, initial=0.0))
    if not most:
        return np.where(scored, 100.0, 0.0)
    least = float(crowding.min(where=scored, initial=most))
    evenness: Scores = np.floor(100 * (most + least - crowding) / most) * scored
    return evenness


def _locality(images: tuple[str, ...], nodes: Nodes) -> Scores | None:
    """Scores each node by the size of the pod's images that it already has.

    An image counts for less when few nodes have it, so that the first node to pull it does not attract every pod.
    """
    by_image = nodes.cached(_nodes_by_image, lambda: _nodes_by_image(nodes))
    if by_image.keys().isdisjoint(images):
        return None

    def compute() -> Scores:
        present, count = np.zeros(nodes.width), sum(1 for _ in nodes)
        for size, slots in (by_image[image] for image in images if image in by_image):
            present[slots] += size * len(slots) / count
        span = _LARGE_IMAGE * len(images) - _SMALL_IMAGE
        return np.floor(100 * (present - _SMALL_IMAGE) / span).clip(0, 100)

    return nodes.cached((_locality, images), compute)


def _nodes_by_image(nodes: Nodes) -> dict[str, tuple[int, list[int]]]:
    by_image: dict[str, tuple[int, list[int]]] = {}
    for slot, node in nodes:
        for name, size in node.images:
            by_image.setdefault(name, (size, []))[1].append(slot)
    return by_image
