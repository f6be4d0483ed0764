"""Scores nodes by their load, packing some resources and spreading others."""

from muster.framework import Arguments, Load, Plugin, Scores
from muster.model.errors import InputError
from muster.model.pods import Shape
from muster.model.resources import CPU, MEMORY

_Rule = tuple[bool, float]
"""Whether a resource is packed, and its weight."""


class ResourceStrategyFit(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._weight = arguments.number("resourceStrategyFitWeight", 10)
        self._rules = {name: _rule(name, each) for name, each in arguments.section("resources").items()}
        self._rules = self._rules or {CPU: (False, 1), MEMORY: (False, 1)}

    def load_scores(self, shape: Shape, load: Load) -> Scores | None:
        """It is a weighted mean over the resources that the pod requests."""
        own = shape.rules.strategy
        rules = {name: (own.packs, weight) for name, weight in own.weights} if own else self._rules
        used = {name: rule for name in shape.requests if (rule := _matching(rules, name)) and rule[1]}
        if not used or not self._weight:
            return None
        scale = 100 * self._weight / sum(weight for _, weight in used.values())
        first, *others = (
            scale * weight * (load.fraction(name) if packs else 1 - load.fraction(name))
            for name, (packs, weight) in used.items()
        )
        return sum(others, first)


def _rule(name: str, stated: Arguments) -> _Rule:
    if "*" in name[:-1] or name == "*":
        raise InputError(f"resources: {name!r:.80} may have a * only at its end, after a prefix")
    if (kind := stated.names("type") or ["LeastAllocated"]) not in (["MostAllocated"], ["LeastAllocated"]):
        raise InputError(f"resources.{name:.80}.type: must be MostAllocated or LeastAllocated")
    return kind == ["MostAllocated"], stated.number("weight", 1)


def _matching(rules: dict[str, _Rule], resource: str) -> _Rule | None:
    """The rule of that name, or else the one with the longest prefix."""
    patterns = (name for name in rules if name.endswith("*") and resource.startswith(name[:-1]))
    return rules.get(resource) or rules.get(max(patterns, key=len, default=""))
