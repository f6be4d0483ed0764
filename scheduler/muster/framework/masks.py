"""Masks that depend only on the nodes. Most are cached, so don't modify them."""

import numpy as np

from muster.model.nodes import Taint
from muster.model.rules import NodeChoice, Toleration
from muster.model.selectors import NodeTerm, NodeTerms, Operator, Requirement, Selector
from muster.state.nodes import Amounts, LabelColumn, Mask, Nodes

CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
SOFT = "PreferNoSchedule"


def everywhere(nodes: Nodes) -> Mask:
    return np.ones(nodes.width, np.bool_)


def meeting(nodes: Nodes, requirement: Requirement) -> Mask:
    codes, values = nodes.label(requirement.key)
    if requirement.operator in (Operator.GREATER, Operator.LESS):
        return np.array([*map(requirement.accepts, values), False])[codes]
    # The last element is for the code -1, of nodes without the label.
    accepted = np.full(len(values) + 1, requirement.operator in (Operator.NOT_IN, Operator.EXISTS))
    accepted[[values[each] for each in requirement.values if each in values]] ^= True
    accepted[-1] = requirement.accepts(None)
    return accepted[codes]


def selected(nodes: Nodes, selector: Selector) -> Mask:
    mask = everywhere(nodes)
    for requirement in selector.requirements:
        mask &= meeting(nodes, requirement)
    return mask


def matching(nodes: Nodes, term: NodeTerm) -> Mask:
    mask = selected(nodes, term.labels)
    for requirement in term.names:
        mask &= nodes.named(requirement.values) == (requirement.operator is Operator.IN)
    return mask


def matching_any(nodes: Nodes, terms: NodeTerms | None) -> Mask:
    mask = np.full(nodes.width, terms is None)
    for term in terms or ():
        mask |= matching(nodes, term)
    return mask


def chosen(nodes: Nodes, choice: NodeChoice) -> Mask:
    return nodes.cached(choice, lambda: selected(nodes, choice.selector) & matching_any(nodes, choice.terms))


def tolerated(nodes: Nodes, tolerations: tuple[Toleration, ...]) -> Mask:
    """The nodes with no taint that keeps such a pod away."""
    return nodes.cached((tolerated, tolerations), lambda: ~untolerated(nodes, tolerations, soft=False).astype(np.bool_))


def untolerated(nodes: Nodes, tolerations: tuple[Toleration, ...], *, soft: bool) -> Amounts:
    """Counts each node's untolerated taints: those of `PreferNoSchedule` if `soft`, and otherwise the rest."""
    counts = np.zeros(nodes.width, np.int64)
    for taint, slots in nodes.cached(Taint, lambda: _tainted(nodes)).items():
        if (taint.effect == SOFT) == soft and not any(each.tolerates(taint) for each in tolerations):
            counts[slots] += 1
    return counts


def _tainted(nodes: Nodes) -> dict[Taint, list[int]]:
    slots: dict[Taint, list[int]] = {}
    for slot, node in nodes:
        for taint in node.taints:
            slots.setdefault(taint, []).append(slot)
    return slots


def by_domain(column: LabelColumn, amounts: Amounts | Mask) -> Amounts:
    """Sums the amounts by domain. A final 0 stands for nodes without the label, so `column.codes` can index it."""
    totals = np.zeros(len(column.values) + 1, np.int64)
    slots = amounts.nonzero()[0]
    np.add.at(totals, column.codes[slots], amounts[slots].astype(np.int64, copy=False))
    totals[-1] = 0
    return totals


def apart_from(column: LabelColumn, occupied: Mask | list[int]) -> Mask:
    """Returns the nodes that are not in the same domain as any occupied node."""
    clear = np.ones(len(column.values) + 1, np.bool_)
    clear[column.codes[occupied]] = False
    clear[-1] = True
    return clear[column.codes]
