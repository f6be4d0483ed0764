"""Selectors of objects by their labels, and of nodes by their labels and names."""

import re
from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"
    GREATER = "Gt"
    LESS = "Lt"


class Requirement(Struct, frozen=True, gc=False):
    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def accepts(self, value: str | None) -> bool:
        """`value` is None where the label is absent."""
        match self.operator:
            case Operator.IN:
                return value in self.values
            case Operator.NOT_IN:
                return value not in self.values
            case Operator.EXISTS:
                return value is not None
            case Operator.DOES_NOT_EXIST:
                return value is None
        number, bound = _integer(value), _integer(min(self.values, default=None))
        if number is None or bound is None:
            return False
        return number > bound if self.operator is Operator.GREATER else number < bound


def _integer(text: str | None) -> int | None:
    """As Go reads an int64."""
    if text is None or len(text) > 63 or not _INTEGER.fullmatch(text):
        return None
    return number if -(2**63) <= (number := int(text)) < 2**63 else None


class Selector(Struct, frozen=True, cache_hash=True, gc=False):
    """All of its requirements must hold, so one with none selects everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.accepts(labels.get(each.key)) for each in self.requirements)


EVERYTHING = Selector()
NOTHING = Selector((Requirement("", Operator.IN),))


class NodeTerm(Struct, frozen=True, gc=False):
    labels: Selector = EVERYTHING
    names: tuple[Requirement, ...] = ()
    """Its `matchFields`, since `metadata.name` is the only field that Kubernetes allows."""

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return self.labels.matches(labels) and all(each.accepts(name) for each in self.names)


NodeTerms = tuple[NodeTerm, ...]
"""A node must match one of them."""
