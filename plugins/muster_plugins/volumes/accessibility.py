"""The nodes that a volume's zone allows, and those for which a volume can be provisioned."""

import numpy as np

from muster.framework import Mask, Nodes, View, masks
from muster.model.selectors import Operator, Requirement
from muster.model.storage import CSIDriver, StorageCapacity, StorageClass, Volume

_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_SUCCESSORS = {
    _ZONE: _ZONE,
    _REGION: _REGION,
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
}


def in_zone(nodes: Nodes, volume: Volume) -> Mask:
    """A node with none of these labels is taken to be in a cluster of one zone."""
    mask = masks.everywhere(nodes)
    for key, successor in _SUCCESSORS.items():
        zones = frozenset(volume.labels.get(key, "").split("__"))
        if "" not in zones:
            by_key, by_successor = (masks.meeting(nodes, Requirement(k, Operator.IN, zones)) for k in (key, successor))
            mask &= np.where(nodes.label(key).codes >= 0, by_key, by_successor)
    zoneless: Mask = nodes.cached(in_zone, lambda: nodes.where(lambda node: node.labels.keys().isdisjoint(_SUCCESSORS)))
    return mask | zoneless


def provisionable(nodes: Nodes, storage_class: StorageClass) -> Mask:
    if not storage_class.driver:
        return np.zeros(nodes.width, np.bool_)
    return nodes.cached((provisionable, storage_class.nodes), lambda: masks.matching_any(nodes, storage_class.nodes))


def with_capacity(storage_class: StorageClass, size: int, view: View) -> Mask:
    nodes, catalog = view.nodes, view.catalog
    driver = catalog.get(CSIDriver, storage_class.driver)
    if driver is None or not driver.reports_capacity:
        return masks.everywhere(nodes)

    def compute() -> Mask:
        mask = np.zeros(nodes.width, np.bool_)
        for each in catalog.all(StorageCapacity):
            if each.storage_class == storage_class.name and each.largest is not None and each.largest >= size:
                mask |= masks.selected(nodes, each.nodes)
        return mask

    return nodes.cached((StorageCapacity, catalog.version(StorageCapacity), storage_class.name, size), compute)
