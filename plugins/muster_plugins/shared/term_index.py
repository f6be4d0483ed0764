"""Indexes the affinity terms of the pods on nodes, because those terms also affect where new pods may go."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

from muster.framework import Entry, Index, View
from muster.model.cluster import Namespace
from muster.model.objects import NO_LABELS
from muster.model.pods import Pod
from muster.model.rules import PodTerm
from muster_plugins.shared.counts import bump_in
from muster_plugins.shared.selector_index import SelectorIndex


class TermIndex(Index):
    def __init__(self) -> None:
        self.pods_with: dict[PodTerm, dict[int, int]] = {}
        """For each term, how many pods have it in each slot."""
        self._selectors: SelectorIndex[PodTerm] = SelectorIndex()

    @abstractmethod
    def terms_of(self, entry: Entry) -> Sequence[PodTerm]: ...

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        for term in self.terms_of(entry):
            if term not in self.pods_with:
                self._selectors.add(term, term.selector, None if term.namespace_selector else term.namespaces)
            bump_in(self.pods_with, term, slot, sign)
            if term not in self.pods_with:
                self._selectors.remove(term)

    def agrees_with(self, recount: Self) -> bool:
        return self.pods_with == recount.pods_with

    def matching(self, pod: Pod, view: View) -> list[PodTerm]:
        if not self.pods_with:
            return []
        return [term for term in self._selectors.find(pod) if _covers_namespace(term, pod.namespace, view)]


def _covers_namespace(term: PodTerm, name: str, view: View) -> bool:
    if name in term.namespaces:
        return True
    if term.namespace_selector is None:
        return False
    namespace = view.catalog.get(Namespace, name)
    return term.namespace_selector.matches(namespace.labels if namespace else NO_LABELS)
