"""Decodes label selectors and node selectors."""

import re

from muster.codec.fields import Json
from muster.model.errors import InputError
from muster.model.limits import POD_TERMS
from muster.model.selectors import NOTHING, NodeTerm, NodeTerms, Operator, Requirement, Selector

_NODE_OPERATORS = {operator.value: operator for operator in Operator}
_OPERATORS = {name: operator for name, operator in _NODE_OPERATORS.items() if name not in ("Gt", "Lt")}
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)


def decode_selector(field: str, selector: Json | None, limit: float = POD_TERMS) -> Selector:
    """Decodes a label selector. As in Kubernetes, an absent one selects nothing, and an empty one everything."""
    if selector is None:
        return NOTHING
    if not isinstance(selector, dict):
        raise InputError(f"{field}: must have matchLabels or matchExpressions")
    labels, expressions = selector.get("matchLabels") or {}, selector.get("matchExpressions") or []
    if not isinstance(labels, dict) or not all(isinstance(value, str) for value in labels.values()):
        raise InputError(f"{field}.matchLabels: must map label names to strings")
    if not isinstance(expressions, list):
        raise InputError(f"{field}.matchExpressions: must be a list")
    if (count := len(labels) + len(expressions)) > limit:
        raise InputError(f"{field}: has {count} requirements, and the limit is {limit}")
    others = (_requirement(f"{field}.matchExpressions", each, _OPERATORS) for each in expressions)
    return Selector((*equalities(labels), *others))


def equalities(labels: Json) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, Operator.IN, frozenset((value,))) for key, value in labels.items())


def _requirement(field: str, expression: object, operators: dict[str, Operator]) -> Requirement:
    if not isinstance(expression, dict) or not isinstance(key := expression.get("key"), str):
        raise InputError(f"{field}: each must have a key")
    name, values = expression.get("operator"), expression.get("values") or []
    if not isinstance(name, str) or name not in operators:
        raise InputError(f"{field}: the operator {name!r:.60} is not one of {', '.join(operators)}")
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"{field}: the values of {key:.80} must be a list of strings")
    if bool(values) == (name in ("Exists", "DoesNotExist")):
        raise InputError(f"{field}: {name} on {key:.80} {'takes no' if values else 'needs'} values")
    return Requirement(key, operators[name], frozenset(values))


def decode_node_terms(field: str, selector: Json | None) -> NodeTerms | None:
    if selector is None:
        return None
    return tuple(decode_node_term(field, term) for term in selector.get("nodeSelectorTerms") or ())


def decode_node_term(field: str, term: Json) -> NodeTerm:
    """Decodes a node selector term. As in kube-scheduler, it matches no node if it is empty or has an invalid value."""
    labels, names = (
        tuple(_requirement(f"{field}.{part}", each, _NODE_OPERATORS) for each in term.get(part) or ())
        for part in ("matchExpressions", "matchFields")
    )
    readable = all(_LABEL_VALUE.fullmatch(value) for each in labels for value in each.values)
    return NodeTerm(Selector(labels), names) if readable and (labels or names) else NodeTerm(NOTHING)
