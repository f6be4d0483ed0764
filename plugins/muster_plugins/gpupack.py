"""Packs pods so that free GPUs stay together on as few nodes as possible.

It prefers the node with the fewest free GPUs, then the one with the fewest stranded GPUs, then the one with the least
free cpu. A GPU is stranded when it is free but its node has too little cpu or memory left to use it.
"""

import numpy as np

from muster.framework import Arguments, Load, Mask, Nodes, Plugin, Scores, View
from muster.model.devices import count_name
from muster.model.pods import Shape
from muster.model.resources import CPU, GPU, MEMORY

_MANY_MILLICORES = 64_000
_EXHAUSTED = 0.25
"""A node is exhausted when its free cpu or memory is less than this fraction of what it has for each GPU."""


class GpuPack(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._resources = arguments.names("gpupack.resources") or [GPU]
        self._is_default = self._resources == [GPU]

    def _gpu_resources(self, nodes: Nodes) -> list[str]:
        """By default, the devices of a class count too if its name says that they are GPUs."""
        classes = (name for name in nodes.total if name.startswith(count_name("")) and "gpu" in name)
        return nodes.cached(self, lambda: [*self._resources, *(classes if self._is_default else ())])

    def packs(self, feasible: Mask, view: View) -> bool:
        nodes = view.nodes
        return any(nodes.total[name] and nodes.allocatable(name)[feasible].any() for name in self._gpu_resources(nodes))

    def packing(self, shape: Shape, load: Load) -> Scores:
        """Scores each node from 0 to below 1. A node whose free GPUs this pod would make unusable ranks last."""
        resources = self._gpu_resources(load.view.nodes)
        gpus = sum(load.allocatable(name) for name in resources)
        free = np.maximum(gpus - sum(load.used(name) for name in resources), 0)
        cpu, memory = (load.allocatable(name) - load.used(name) for name in (CPU, MEMORY))
        per_cpu, per_byte = (gpus / np.maximum(load.allocatable(name), 1) for name in (CPU, MEMORY))
        # How many GPUs still have their share of cpu and memory, with this pod and without it.
        usable = np.minimum(cpu * per_cpu, memory * per_byte)
        asked_cpu, asked_memory = (float(shape.requests[name]) for name in (CPU, MEMORY))
        usable_before = np.minimum((cpu + asked_cpu) * per_cpu, (memory + asked_memory) * per_byte)
        exhausts = (free > 0) & (usable < _EXHAUSTED) & (usable_before >= _EXHAUSTED)
        # Round to whole GPUs. Otherwise every pod that needs much cpu would go to the largest nodes, which are rare.
        stranded = np.floor(np.clip(free - usable, 0, free) + 0.5)
        # Each term is too small to outweigh one step of the term before it.
        spare = np.maximum(cpu, 0)
        cost: Scores = free + (stranded + spare / (spare + _MANY_MILLICORES)) / (free + 1)
        return np.where(exhausts, 0.0, 0.5) + 0.25 / (1 + cost)
