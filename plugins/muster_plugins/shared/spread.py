"""Counts the pods that a topology spread constraint selects in each of its domains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from muster.framework import Amounts, LabelColumn, Mask, Nodes, Slots, View, masks
from muster.model.pods import Pod
from muster.model.rules import Rules, Spread
from muster.model.selectors import Operator, Requirement, Selector
from muster_plugins.shared.pod_counts import STAYING, PodQuery


class Distribution(NamedTuple):
    constraint: Spread
    column: LabelColumn
    counts: Amounts
    """The number of selected pods in each domain."""
    eligible: Slots
    """The domains that count when the skew is computed."""


def distributions(pod: Pod, constraints: Sequence[Spread], view: View) -> Iterator[Distribution]:
    for constraint in constraints:
        column = view.nodes.label(constraint.topology_key)
        counted, eligible = _scope(view.nodes, pod.shape.rules, constraint, constraints)
        if constraint.selector.requirements:
            per_node = PodQuery(constraint.selector, frozenset((pod.namespace,)), STAYING).counts(view)
        else:
            per_node = np.zeros(view.nodes.width, np.int64)  # kube-scheduler counts no pod for an empty one.
        yield Distribution(constraint, column, masks.by_domain(column, per_node * counted), eligible)


def labelled(nodes: Nodes, constraints: Sequence[Spread]) -> Mask:
    """Returns the nodes that have the topology key of every constraint. All constraints ignore other nodes."""
    selector = Selector(tuple(Requirement(each.topology_key, Operator.EXISTS) for each in constraints))
    return nodes.cached(selector, lambda: masks.selected(nodes, selector))


def _scope(nodes: Nodes, rules: Rules, constraint: Spread, constraints: Sequence[Spread]) -> tuple[Mask, Slots]:
    choice = rules.nodes if constraint.honours_affinity else None
    tolerations = rules.tolerations if constraint.honours_taints else None

    def compute() -> tuple[Mask, Slots]:
        # Leave out nodes outside `--node-selector`. Their domain would stay empty, and maxSkew would cap the others.
        counted = labelled(nodes, constraints) & nodes.usable
        if choice is not None:
            counted &= masks.chosen(nodes, choice)
        if tolerations is not None:
            counted &= masks.tolerated(nodes, tolerations)
        return counted, np.unique(nodes.label(constraint.topology_key).codes[counted])

    keys = tuple(each.topology_key for each in constraints)
    return nodes.cached((Spread, constraint.topology_key, keys, choice, tolerations), compute)
