"""Keeps GPUs in usable blocks: the fewest free GPUs, then the fewest stranded, then the least free cpu."""

import numpy as np

from muster.framework import Arguments, Load, Mask, Plugin, Scores, View
from muster.model.pods import Shape
from muster.model.resources import CPU, GPU, MEMORY

_MANY_MILLICORES = 64_000


class GpuPack(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._resources = arguments.names("gpupack.resources") or [GPU]

    def packs(self, feasible: Mask, view: View) -> bool:
        nodes = view.nodes
        return any(nodes.total[name] and nodes.allocatable(name)[feasible].any() for name in self._resources)

    def packing(self, shape: Shape, load: Load) -> Scores:
        gpus = sum(load.allocatable(name) for name in self._resources)
        free = np.maximum(gpus - sum(load.used(name) for name in self._resources), 0)
        fed = gpus * (1 - np.maximum(load.fraction(CPU), load.fraction(MEMORY)))
        # To the nearest GPU. Fractions would send every hungry pod to the largest nodes, which are the rarest.
        stranded = np.floor(np.maximum(free - fed, 0) + 0.5)
        cpu = np.maximum(load.allocatable(CPU) - load.used(CPU), 0)
        # Each term is too small to outweigh one step of the term before it.
        cost: Scores = free + (stranded + cpu / (cpu + _MANY_MILLICORES)) / (free + 1)
        return 0.5 / (1 + cost)
