"""The names under which a queue is charged for a resource on only some nodes, such as `nvidia.com/gpu@H100`."""

from typing import NamedTuple

from muster.model.resources import GPU, Resources
from muster.model.rules import NodeChoice
from muster.model.selectors import Operator, Requirement

MODEL_LABEL = "nvidia.com/gpu.product"
SCOPE_MARK = "@"


class Dimension(NamedTuple):
    """A resource that is also charged by the value of a node label. Each value is a *scope*."""

    resource: str
    label: str
    prefix: str = ""
    """It tells the scopes of this dimension from models. It ends in a slash, which no label's value has."""

    def name(self, value: str) -> str:
        return f"{self.resource}{SCOPE_MARK}{self.prefix}{value}"

    def value_in(self, name: str) -> str | None:
        """The label's value, if that is the name of one of this dimension's scopes."""
        value = name.removeprefix(self.name(""))
        return value if value != name and "/" not in value else None

    def value_required_by(self, choice: NodeChoice | None) -> str | None:
        """The one value that a pod's node selector, or else its required node affinity, allows the label."""
        if choice is None:
            return None
        by_term = [self._allowed(term.labels.requirements) for term in choice.terms or ()]
        by_affinity = None if not by_term or None in by_term else frozenset[str]().union(*filter(None, by_term))
        allowed = self._allowed(choice.selector.requirements) or by_affinity
        return min(allowed) if allowed and len(allowed) == 1 else None

    def _allowed(self, requirements: tuple[Requirement, ...]) -> frozenset[str] | None:
        listed = [each.values for each in requirements if each.key == self.label and each.operator is Operator.IN]
        return frozenset.intersection(*listed) if listed else None


def models_by(label: str) -> Dimension:
    return Dimension(GPU, label)


def is_scoped(name: str) -> bool:
    return SCOPE_MARK in name


def is_model(name: str) -> bool:
    return models_by("").value_in(name) is not None


def unscoped(name: str) -> str:
    """The resource that the name is a part of."""
    return name.partition(SCOPE_MARK)[0]


def without_node_groups(amounts: Resources) -> Resources:
    """The amounts under the names that a Queue's spec can have."""
    return Resources({name: amount for name, amount in amounts.items() if not is_scoped(name) or is_model(name)})
