"""What a pod's queue is charged for it. That is its requests, and the same amounts again under its node's scopes.

Devices are charged by those that it was granted, which may be more than its requests could foresee.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from muster.model.charges import Dimension
from muster.model.devices import device_grant, without_devices
from muster.model.pods import Shape
from muster.model.resources import Resources, Tally
from muster.state.entries import HELD, Entry
from muster.state.nodes import Mask, Nodes

Scopes = tuple[tuple[str, str], ...]
"""Pairs of a resource, and a further name under which it is charged."""


class NodeClass(NamedTuple):
    """The nodes on which every pod is charged alike."""

    scopes: Scopes
    nodes: Mask

    def scoped(self, requests: Resources, times: int = 1) -> Resources:
        """What these requests are charged here, besides themselves."""
        return Resources({name: times * requests[resource] for resource, name in self.scopes if requests[resource]})


class Charges:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes

    def applied_to(self, entry: Entry) -> Entry:
        """The entry, with the charge that it has now. Reserved room may move, so it is charged as waiting work is."""
        shape, dimensions = entry.pod.shape, self._nodes.dimensions
        grant = device_grant(entry.grants) if entry.grants else None
        if entry.gang is None or (self._nodes.scoped_resources.isdisjoint(shape.requests) and not grant):
            return replace(entry, charged=None) if entry.charged else entry
        if entry.state >= HELD and (node := self._nodes.get(entry.node)):
            charge = _charge(shape, dimensions, tuple(node.labels.get(each.label) for each in dimensions))
        else:
            charge = self.demand(shape)
        if grant:
            charge = without_devices(charge).plus(Tally.of(each.charge for each in grant.claims))
        return entry if charge == entry.charge else replace(entry, charged=charge)

    def demand(self, shape: Shape) -> Resources:
        """What a pod will be charged on whichever node it gets."""
        return _demand(shape, self._nodes.dimensions) if shape.rules.nodes else shape.requests

    def classes(self) -> list[NodeClass]:
        """Together they have every usable node."""
        nodes = self._nodes

        def compute() -> list[NodeClass]:
            slots: dict[Scopes, list[int]] = {}
            for slot, node in nodes:
                present = [each for each in nodes.dimensions if node.allocatable[each.resource]]
                slots.setdefault(_scopes(present, [node.labels.get(each.label) for each in present]), []).append(slot)
            masks = {scopes: np.bincount(each, minlength=nodes.width) > 0 for scopes, each in slots.items()}
            return [NodeClass(scopes, masks[scopes] & nodes.usable) for scopes in sorted(masks)]

        return nodes.cached(NodeClass, compute)

    def models(self) -> dict[str, Mask]:
        """The usable nodes that have GPUs, by the name of their model's charge. It is empty for those with no label."""
        nodes, dimension = self._nodes, self._nodes.dimensions[0]

        def compute() -> dict[str, Mask]:
            column, with_gpus = nodes.label(dimension.label), nodes.usable & (nodes.allocatable(dimension.resource) > 0)
            codes = {"": -1} | {dimension.name(value): code for value, code in sorted(column.values.items())}
            masks = {name: with_gpus & (column.codes == code) for name, code in codes.items()}
            return {name: mask for name, mask in masks.items() if mask.any()}

        return nodes.cached((Charges, dimension), compute)

    def totals(self, among: Mask) -> Resources:
        """What those nodes have in each scope."""
        names = dict.fromkeys(name for each in self.classes() for _, name in each.scopes)
        return Resources({name: total for name in names if (total := int(self._nodes.allocatable(name) @ among))})


def _scopes(dimensions: Sequence[Dimension], values: Sequence[str | None]) -> Scopes:
    return tuple((each.resource, each.name(value)) for each, value in zip(dimensions, values, strict=True) if value)


@lru_cache(maxsize=4096)
def _charge(shape: Shape, dimensions: tuple[Dimension, ...], values: tuple[str | None, ...]) -> Resources:
    requests = shape.requests
    return requests.plus({name: requests[each] for each, name in _scopes(dimensions, values) if each in requests})


@lru_cache(maxsize=4096)
def _demand(shape: Shape, dimensions: tuple[Dimension, ...]) -> Resources:
    return _charge(shape, dimensions, tuple(each.value_required_by(shape.rules.nodes) for each in dimensions))
