"""The affinity terms of the pods on nodes, which bear on newcomers too."""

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


class Terms(Index):
    def __init__(self) -> None:
        self.carriers: dict[PodTerm, dict[int, int]] = {}
        """For each term, how many pods have it in each slot."""
        self._directory: SelectorIndex[PodTerm] = SelectorIndex()

    @abstractmethod
    def terms_of(self, entry: Entry) -> Sequence[PodTerm]: ...

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        for term in self.terms_of(entry):
            if term not in self.carriers:
                self._directory.add(term, term.selector, None if term.namespace_selector else term.namespaces)
            bump_in(self.carriers, term, slot, sign)
            if term not in self.carriers:
                self._directory.remove(term)

    def agrees_with(self, recount: Self) -> bool:
        return self.carriers == recount.carriers

    def matching(self, pod: Pod, view: View) -> list[PodTerm]:
        if not self.carriers:
            return []
        return [term for term in self._directory.find(pod) if _reaches(term, pod.namespace, view)]


def _reaches(term: PodTerm, name: str, view: View) -> bool:
    if name in term.namespaces:
        return True
    if term.namespace_selector is None:
        return False
    namespace = view.catalog.get(Namespace, name)
    return term.namespace_selector.matches(namespace.labels if namespace else NO_LABELS)
