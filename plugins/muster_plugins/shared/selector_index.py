"""Finds the selectors that match a pod, without trying them all."""

from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

from muster.model.pods import Pod
from muster.model.selectors import Operator, Selector

_T = TypeVar("_T", bound=Hashable)

NAMESPACE = ""
"""A pod's namespace is looked up like a label with this key, which no label can have."""

Anchor = tuple[str, Collection[str | None]]
"""A key, and the values of which every matching pod has one. The value None stands for any."""


def anchors(selector: Selector, namespaces: frozenset[str] | None) -> list[Anchor]:
    """The last one is the namespace, so there always is one."""
    of_labels: list[Anchor] = [
        (each.key, each.values if each.operator is Operator.IN else (None,))
        for each in selector.requirements
        if each.operator in (Operator.IN, Operator.EXISTS)
    ]
    return [*of_labels, (NAMESPACE, (None,) if namespaces is None else namespaces)]


class SelectorIndex(Generic[_T]):
    """Each item is filed under its least crowded anchor, which soon is the label that tells jobs apart."""

    def __init__(self) -> None:
        self._shelves: dict[str, dict[str | None, dict[_T, Selector]]] = {}
        self._anchors: dict[_T, Anchor] = {}

    def add(self, item: _T, selector: Selector, namespaces: frozenset[str] | None) -> None:
        key, values = self._anchors[item] = min(anchors(selector, namespaces), key=self._crowd)
        for value in values:
            self._shelves.setdefault(key, {}).setdefault(value, {})[item] = selector

    def remove(self, item: _T) -> None:
        key, values = self._anchors.pop(item)
        for value in values:
            shelf = self._shelves[key]
            del shelf[value][item]
            if not shelf[value]:
                del shelf[value]
            if not shelf:
                del self._shelves[key]

    def find(self, pod: Pod) -> list[_T]:
        """Those that match its labels. The caller checks the namespace."""
        labels = pod.labels
        found: list[_T] = []
        for key in (NAMESPACE, *labels):
            if shelf := self._shelves.get(key):
                for value in (labels.get(key, pod.namespace), None):
                    if items := shelf.get(value):
                        found += [item for item, selector in items.items() if selector.matches(labels)]
        return found

    def _crowd(self, anchor: Anchor) -> int:
        key, values = anchor
        shelf = self._shelves.get(key, {})
        return sum(len(shelf.get(value, ())) for value in values)
