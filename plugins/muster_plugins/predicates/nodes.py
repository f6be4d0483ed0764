"""The checks that depend only on the node: cordons, taints and node affinity."""

from collections.abc import Iterator

from muster.framework import Check, Mask, Nodes, masks
from muster.model.rules import NodeChoice, Toleration


def node_checks(
    nodes: Nodes, tolerations: tuple[Toleration, ...], choice: NodeChoice | None, *, taints: bool
) -> list[Check]:
    def all_checks() -> Iterator[tuple[str, Mask]]:
        if not any(each.tolerates(masks.CORDON) for each in tolerations):
            uncordoned = nodes.cached(masks.CORDON, lambda: nodes.where(lambda node: not node.cordoned))
            yield "node(s) were unschedulable", uncordoned
        if taints:
            yield "node(s) had untolerated taint", masks.tolerated(nodes, tolerations)
        if choice is not None:
            yield "node(s) didn't match Pod's node affinity/selector", masks.chosen(nodes, choice)

    return nodes.cached(
        (node_checks, tolerations, choice, taints),
        lambda: [Check(cause, passes) for cause, passes in all_checks() if not passes[nodes.usable].all()],
    )


def feature_check(nodes: Nodes, features: frozenset[str]) -> Check:
    passes = nodes.cached((feature_check, features), lambda: nodes.where(lambda node: features <= node.features))
    return Check("node(s) didn't match Pod's required features", passes)
