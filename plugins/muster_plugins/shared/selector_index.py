"""Finds the selectors that match a pod, without trying them all."""

from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

from muster.model.pods import Pod
from muster.model.selectors import Operator, Selector

_T = TypeVar("_T", bound=Hashable)

NAMESPACE = ""
"""A pod's namespace is looked up like a label with this key, which no label can have."""

LookupKey = tuple[str, Collection[str | None]]
"""A label key, and the values of which every matching pod has one. The value None stands for any value."""


def lookup_keys(selector: Selector, namespaces: frozenset[str] | None) -> list[LookupKey]:
    """Lists the keys under which a selector can be indexed. The last is the namespace, so there is always one."""
    of_labels: list[LookupKey] = [
        (each.key, each.values if each.operator is Operator.IN else (None,))
        for each in selector.requirements
        if each.operator in (Operator.IN, Operator.EXISTS)
    ]
    return [*of_labels, (NAMESPACE, (None,) if namespaces is None else namespaces)]


class SelectorIndex(Generic[_T]):
    """Stores items by their selectors, and finds those whose selector matches a pod.

    Each item is stored under whichever of its lookup keys has the fewest items so far. That tends to be a label that
    differs from job to job, so a lookup tests few selectors.
    """

    def __init__(self) -> None:
        self._buckets: dict[str, dict[str | None, dict[_T, Selector]]] = {}
        self._lookups: dict[_T, LookupKey] = {}

    def add(self, item: _T, selector: Selector, namespaces: frozenset[str] | None) -> None:
        key, values = self._lookups[item] = min(lookup_keys(selector, namespaces), key=self._bucket_size)
        for value in values:
            self._buckets.setdefault(key, {}).setdefault(value, {})[item] = selector

    def remove(self, item: _T) -> None:
        key, values = self._lookups.pop(item)
        for value in values:
            by_value = self._buckets[key]
            del by_value[value][item]
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self._buckets[key]

    def find(self, pod: Pod) -> list[_T]:
        """Returns the items whose selectors match the pod's labels. The caller must check the namespace."""
        labels = pod.labels
        found: list[_T] = []
        for key in (NAMESPACE, *labels):
            if by_value := self._buckets.get(key):
                for value in (labels.get(key, pod.namespace), None):
                    if items := by_value.get(value):
                        found += [item for item, selector in items.items() if selector.matches(labels)]
        return found

    def _bucket_size(self, lookup: LookupKey) -> int:
        key, values = lookup
        by_value = self._buckets.get(key, {})
        return sum(len(by_value.get(value, ())) for value in values)
