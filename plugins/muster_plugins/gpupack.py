"""Keeps GPUs in usable blocks: a pod takes the node with the fewest free GPUs, and strands the fewest."""

import numpy as np

from muster.framework import Arguments, Load, Mask, Plugin, Scores, View
from muster.model.pods import Shape
from muster.model.resources import CPU, GPU, MEMORY


class GpuPack(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._resources = arguments.names("gpupack.resources") or [GPU]

    def packs(self, feasible: Mask, view: View) -> bool:
        return any(
            view.nodes.total[name] and (view.nodes.allocatable(name)[feasible] > 0).any()
            for name in self._resources
        )

    def packing(self, shape: Shape, load: Load) -> Scores:
        gpus = sum(load.allocatable(name) for name in self._resources)
        free = np.maximum(gpus - sum(load.used(name) for name in self._resources), 0)
        fed = gpus * (1 - np.maximum(load.fraction(CPU), load.fraction(MEMORY)))
        stranded = np.maximum(free - fed, 0) / np.maximum(gpus, 1)
        cost: Scores = free + stranded / 2 + (1 - load.fraction(CPU)) / 1e6
        return 0.5 / (1 + cost)
