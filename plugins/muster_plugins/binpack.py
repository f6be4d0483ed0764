"""Fills the fullest node first, so that whole nodes stay free."""

from muster.framework import Arguments, Load, Plugin, Scores
from muster.model.pods import Shape
from muster.model.resources import CPU, MEMORY


class Binpack(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._weight = arguments.number("binpack.weight", 1)
        keys = {CPU: "binpack.cpu", MEMORY: "binpack.memory"}
        keys |= {name: f"binpack.resources.{name}" for name in arguments.names("binpack.resources")}
        self._weights = {name: weight for name, key in keys.items() if (weight := arguments.number(key, 1))}

    def load_scores(self, shape: Shape, load: Load) -> Scores | None:
        """Scores each node by how full it would be: a weighted mean over the resources that the pod requests."""
        weights = {name: weight for name, weight in self._weights.items() if name in shape.requests}
        if not weights or not self._weight:
            return None
        scale = 100 * self._weight / sum(weights.values())
        first, *others = (scale * weight * load.fraction(name) for name, weight in weights.items())
        return sum(others, first)
