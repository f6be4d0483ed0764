"""How many pods that match a selector each node has."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from muster.framework import Amounts, Entry, Index, Nodes, PerNode, State, View
from muster.model.cluster import Namespace
from muster.model.objects import Labels
from muster.model.pods import Pod
from muster.model.rules import PodTerm
from muster.model.selectors import Selector
from muster_plugins.shared.counts import bump_in
from muster_plugins.shared.selector_index import NAMESPACE, Anchor, SelectorIndex, anchors

_QUESTIONS = 256
_KEYS = 32

STAYING = frozenset({State.ASSUMED, State.BOUND})
PRESENT = STAYING | {State.LEAVING}
EXPECTED = PRESENT | {State.RESERVED, State.HELD}


class Question(NamedTuple):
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
        return view.index(PodCountIndex).answer(self, view.nodes)


def about(terms: Sequence[PodTerm], states: frozenset[State], view: View) -> Question:
    """Asks for the pods that match every one of the terms."""
    if len(terms) == 1:
        return Question(terms[0].selector, _namespaces(terms[0], view), states)
    limited = [names for term in terms if (names := _namespaces(term, view)) is not None]
    selector = Selector(tuple(each for term in terms for each in term.selector.requirements))
    return Question(selector, frozenset.intersection(*limited) if limited else None, states)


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


_Resident = tuple[str, Labels, State, int]
"""A namespace, labels, a state and a slot."""
_Register = dict[str | None, dict[_Resident, int]]
"""The pods that have one label key, by its value."""


class PodCountIndex(Index):
    """Keeps the answers to recent questions up to date, and starts a new one from the pods of one label.

    All pods are walked only when a selector brings a label key that no recent one had.
    """

    def __init__(self) -> None:
        self._answers: dict[Question, PerNode] = {}
        self._directory: SelectorIndex[Question] = SelectorIndex()
        self._registers: dict[str, _Register] = {}

    def answer(self, question: Question, nodes: Nodes) -> Amounts:
        counts = self._answers.pop(question, None)
        if counts is None:
            counts = self._first_answer(question, nodes)
            self._follow(question)
        self._answers[question] = counts
        return counts.vector(nodes.width)

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        for key, register in self._registers.items():
            _enrol(register, key, entry, slot, sign)
        for question in self._directory.find(entry.pod):
            if question.covers(entry.pod.namespace, entry.state):
                self._answers[question].add(slot, sign)

    def blank(self) -> Self:
        blank = type(self)()
        blank._registers = {key: {} for key in self._registers}
        for question in self._answers:
            blank._follow(question)
            blank._answers[question] = PerNode()
        return blank

    def agrees_with(self, recount: Self) -> bool:
        return all(self._answers.get(key, own) == own for key, own in recount._answers.items()) and all(
            self._registers.get(key, own) == own for key, own in recount._registers.items()
        )

    def _follow(self, question: Question) -> None:
        if len(self._answers) >= _QUESTIONS:
            stalest = next(iter(self._answers))
            del self._answers[stalest]
            self._directory.remove(stalest)
        self._directory.add(question, question.selector, question.namespaces)

    def _first_answer(self, question: Question, nodes: Nodes) -> PerNode:
        # Every pod has a namespace, so that register is the large one, and is the last resort.
        *of_labels, of_namespace = anchors(question.selector, question.namespaces)
        choices = (self._residents(anchor, nodes) for anchor in of_labels[: _KEYS // 4] or [of_namespace])
        counts = PerNode()
        for residents in min(choices, key=lambda choice: sum(map(len, choice))):
            for (namespace, labels, state, slot), count in residents.items():
                if question.covers(namespace, state) and question.selector.matches(labels):
                    counts.add(slot, count)
        return counts

    def _residents(self, anchor: Anchor, nodes: Nodes) -> Iterable[dict[_Resident, int]]:
        key, values = anchor
        register = self._register(key, nodes)
        return register.values() if None in values else [register[each] for each in values if each in register]

    def _register(self, key: str, nodes: Nodes) -> _Register:
        register = self._registers.pop(key, None)
        if register is None:
            register = {}
            for slot in range(nodes.width):
                for entry in nodes.entries(slot):
                    _enrol(register, key, entry, slot, 1)
            if len(self._registers) >= _KEYS:
                del self._registers[next(iter(self._registers))]
        self._registers[key] = register
        return register


def _enrol(register: _Register, key: str, entry: Entry, slot: int, sign: int) -> None:
    pod = entry.pod
    value = pod.namespace if key == NAMESPACE else pod.labels.get(key)
    if value is not None:
        bump_in(register, value, (pod.namespace, pod.labels, entry.state, slot), sign)
