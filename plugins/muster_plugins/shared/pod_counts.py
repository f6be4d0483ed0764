"""Counts the pods that match a selector on each node, without looking at every pod each time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from muster.framework import Amounts, Entry, Index, Nodes, PerNode, State, View
from muster.model.cluster import Namespace
from muster.model.objects import Labels
from muster.model.pods import Pod
from muster.model.rules import PodTerm
from muster.model.selectors import Selector
from muster_plugins.shared.counts import bump_in
from muster_plugins.shared.selector_index import NAMESPACE, LookupKey, SelectorIndex, lookup_keys

_MAX_QUERIES = 256
_MAX_LABEL_KEYS = 32

STAYING = frozenset({State.ASSUMED, State.BOUND})
PRESENT = STAYING | {State.LEAVING}
EXPECTED = PRESENT | {State.RESERVED, State.HELD}


class PodQuery(NamedTuple):
    """Selects pods by their labels, their namespace and their state in the ledger."""

    selector: Selector
    namespaces: frozenset[str] | None
    """None means all of them."""
    states: frozenset[State]

    def covers(self, namespace: str, state: State) -> bool:
        return state in self.states and (self.namespaces is None or namespace in self.namespaces)

    def matches(self, pod: Pod) -> bool:
        """Whether the pod will count, once it is placed."""
        return self.covers(pod.namespace, State.ASSUMED) and self.selector.matches(pod.labels)

    def counts(self, view: View) -> Amounts:
        return view.index(PodCountIndex).counts_for(self, view.nodes)


def query_for(terms: Sequence[PodTerm], states: frozenset[State], view: View) -> PodQuery:
    """Builds the query for the pods that match every one of the terms."""
    if len(terms) == 1:
        return PodQuery(terms[0].selector, _namespaces(terms[0], view), states)
    limited = [names for term in terms if (names := _namespaces(term, view)) is not None]
    selector = Selector(tuple(each for term in terms for each in term.selector.requirements))
    return PodQuery(selector, frozenset.intersection(*limited) if limited else None, states)


def _namespaces(term: PodTerm, view: View) -> frozenset[str] | None:
    named, selector = term.namespaces, term.namespace_selector
    if selector is None:
        return named
    if not selector.requirements:
        return None
    return view.catalog.cached(
        Namespace,
        (named, selector),
        lambda: named | {each.name for each in view.catalog.all(Namespace) if selector.matches(each.labels)},
    )


_PodKey = tuple[str, Labels, State, int]
"""A namespace, labels, a state and a slot."""
_PodsByValue = dict[str | None, dict[_PodKey, int]]
"""The pods that have one label key, by its value."""


class PodCountIndex(Index):
    """Keeps the counts for recent queries up to date as pods come and go.

    It also groups pods by the value of each recently used label key, so a new query examines only the pods that have
    one of its labels. All pods are examined only when a query uses a key that no recent query did.
    """

    def __init__(self) -> None:
        self._counts: dict[PodQuery, PerNode] = {}
        self._selectors: SelectorIndex[PodQuery] = SelectorIndex()
        self._by_label: dict[str, _PodsByValue] = {}

    def counts_for(self, query: PodQuery, nodes: Nodes) -> Amounts:
        counts = self._counts.pop(query, None)
        if counts is None:
            counts = self._initial_counts(query, nodes)
            self._track(query)
        self._counts[query] = counts
        return counts.vector(nodes.width)

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        for key, by_value in self._by_label.items():
            _count_pod(by_value, key, entry, slot, sign)
        for query in self._selectors.find(entry.pod):
            if query.covers(entry.pod.namespace, entry.state):
                self._counts[query].add(slot, sign)

    def blank(self) -> Self:
        blank = type(self)()
        blank._by_label = {key: {} for key in self._by_label}
        for query in self._counts:
            blank._track(query)
            blank._counts[query] = PerNode()
        return blank

    def agrees_with(self, recount: Self) -> bool:
        return all(self._counts.get(key, own) == own for key, own in recount._counts.items()) and all(
            self._by_label.get(key, own) == own for key, own in recount._by_label.items()
        )

    def _track(self, query: PodQuery) -> None:
        if len(self._counts) >= _MAX_QUERIES:
            oldest = next(iter(self._counts))
            del self._counts[oldest]
            self._selectors.remove(oldest)
        self._selectors.add(query, query.selector, query.namespaces)

    def _initial_counts(self, query: PodQuery, nodes: Nodes) -> PerNode:
        # Grouping by namespace stores every pod, so do it only when the selector requires no label.
        *of_labels, of_namespace = lookup_keys(query.selector, query.namespaces)
        choices = (self._candidates(lookup, nodes) for lookup in of_labels[: _MAX_LABEL_KEYS // 4] or [of_namespace])
        counts = PerNode()
        for pods in min(choices, key=lambda choice: sum(map(len, choice))):
            for (namespace, labels, state, slot), count in pods.items():
                if query.covers(namespace, state) and query.selector.matches(labels):
                    counts.add(slot, count)
        return counts

    def _candidates(self, lookup: LookupKey, nodes: Nodes) -> Iterable[dict[_PodKey, int]]:
        key, values = lookup
        by_value = self._pods_by_value(key, nodes)
        return by_value.values() if None in values else [by_value[each] for each in values if each in by_value]

    def _pods_by_value(self, key: str, nodes: Nodes) -> _PodsByValue:
        by_value = self._by_label.pop(key, None)
        if by_value is None:
            by_value = {}
            for slot in range(nodes.width):
                for entry in nodes.entries(slot):
                    _count_pod(by_value, key, entry, slot, 1)
            if len(self._by_label) >= _MAX_LABEL_KEYS:
                del self._by_label[next(iter(self._by_label))]
        self._by_label[key] = by_value
        return by_value


def _count_pod(by_value: _PodsByValue, key: str, entry: Entry, slot: int, sign: int) -> None:
    pod = entry.pod
    value = pod.namespace if key == NAMESPACE else pod.labels.get(key)
    if value is not None:
        bump_in(by_value, value, (pod.namespace, pod.labels, entry.state, slot), sign)
