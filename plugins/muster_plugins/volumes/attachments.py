"""The limit on how many volumes a CSI driver attaches to one node."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from muster.framework import Amounts, Check, View
from muster.model.nodes import Node
from muster.model.refusals import Change, Cure
from muster.model.resources import SATURATED
from muster.model.storage import CSINode, PersistentVolumeClaim, Volume
from muster_plugins.volumes.claims import class_of, volume_of
from muster_plugins.volumes.usage import VolumeUsage

_CURES: frozenset[Cure] = frozenset({Node, CSINode, PersistentVolumeClaim, Volume, Change.ROOM})


def limit_checks(claims: Sequence[PersistentVolumeClaim], view: View) -> Iterator[Check]:
    usage = view.index(VolumeUsage)
    for driver, wanted in _by_driver(claims, view).items():
        limits = _limits(driver, view)
        passes = usage.mounts.vector(view.nodes.width) + len(wanted) <= limits
        # Only a node that may be near its limit needs its claims looked up.
        for slot in (~passes).nonzero()[0].tolist():
            there = (
                view.catalog.get(PersistentVolumeClaim, name, space) for space, name in usage.claims_at.get(slot, ())
            )
            attached = _by_driver(filter(None, there), view)[driver]
            passes[slot] = wanted <= attached or len(wanted | attached) <= limits[slot]
        yield Check("node(s) exceed max volume count", passes, _CURES, late=True)


def _by_driver(claims: Iterable[PersistentVolumeClaim], view: View) -> defaultdict[str, set[Hashable]]:
    """Groups the claims' volumes by CSI driver. An unbound claim counts as one volume of its class's provisioner."""
    volumes: defaultdict[str, set[Hashable]] = defaultdict(set)
    for claim in claims:
        if volume := volume_of(claim, view):
            volumes[volume.driver].add(volume.handle)
        elif storage_class := class_of(claim, view):
            volumes[storage_class.driver].add((claim.namespace, claim.name))
    volumes.pop("", None)
    return volumes


def _limits(driver: str, view: View) -> Amounts:
    def compute() -> Amounts:
        limits = np.full(view.nodes.width, SATURATED, np.int64)
        for each in view.catalog.all(CSINode):
            if (slot := view.nodes.slot(each.name)) is not None:
                limits[slot] = dict(each.limits).get(driver, SATURATED)
        return limits

    return view.nodes.cached((CSINode, view.catalog.version(CSINode), driver), compute)
