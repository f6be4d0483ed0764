"""The unbound volumes of one StorageClass, stored so that a claim is matched on every node at once."""

from collections.abc import Collection, Sequence

import numpy as np

from muster.framework import Mask, Nodes, Slots, View, masks
from muster.model.selectors import NodeTerms
from muster.model.storage import PersistentVolumeClaim, Volume


class UnboundVolumes:
    """Identifies each volume by its position in order of size, and groups those with the same node affinity."""

    def __init__(self, storage_class: str, view: View) -> None:
        self.version = view.nodes.version
        self._width = view.nodes.width
        listed = [each for each in view.catalog.all(Volume) if each.traits.storage_class == storage_class]
        self.volumes = sorted(filter(_unclaimed, listed), key=lambda each: (each.size, each.name))
        self.none = len(self.volumes)
        """The position that stands for no volume."""
        self._positions = {volume.name: position for position, volume in enumerate(self.volumes)}
        self._suitable: dict[object, Mask] = {}
        affinities: dict[NodeTerms | None, int] = {}
        self._affinity_of = np.array(
            [affinities.setdefault(each.nodes, len(affinities)) for each in self.volumes], np.intp
        )
        self._affinities, self._slots = _accessible_pairs(list(affinities), view.nodes)

    @classmethod
    def of(cls, storage_class: str, view: View) -> "UnboundVolumes":
        by_class: dict[str, UnboundVolumes] = view.catalog.cached(Volume, UnboundVolumes, dict)
        if storage_class not in by_class or by_class[storage_class].version != view.nodes.version:
            by_class[storage_class] = cls(storage_class, view)
        return by_class[storage_class]

    def smallest(self, claim: PersistentVolumeClaim, taken: Collection[str], earlier: Sequence[Slots]) -> Slots:
        """Returns, for each node, the position of the smallest free volume that suits the claim.

        `earlier` has the picks of the pod's other claims, so that two claims do not get the same volume on one node.
        """
        best = np.full(self._width, self.none, np.intp)
        free = np.append(self._suits(claim), False)
        if self.volumes:
            free[[self._positions[name] for name in taken if name in self._positions]] = False
        for _ in range(len(earlier) + 1):
            positions = free.nonzero()[0]
            first = np.full(self.none, self.none, np.intp)
            np.minimum.at(first, self._affinity_of[positions], positions)
            offered = first[self._affinities]
            for picks in earlier:
                offered[offered == picks[self._slots]] = self.none
            np.minimum.at(best, self._slots, offered)
            free[first] = False
        return best

    def _suits(self, claim: PersistentVolumeClaim) -> Mask:
        key = claim.traits, claim.access_modes, claim.size, claim.selector
        if key not in self._suitable:
            suitable = [
                satisfies(each, claim)
                and claim.access_modes <= each.access_modes
                and claim.selector.matches(each.labels)
                for each in self.volumes
            ]
            self._suitable[key] = np.array(suitable, np.bool_)
        return self._suitable[key]


def _unclaimed(volume: Volume) -> bool:
    return volume.available and volume.claim is None


def _accessible_pairs(affinities: Sequence[NodeTerms | None], nodes: Nodes) -> tuple[Slots, Slots]:
    """Lists each pair of a node affinity and a node that satisfies it, as two columns."""
    slots = [masks.matching_any(nodes, terms).nonzero()[0] for terms in affinities]
    return np.repeat(np.arange(len(affinities)), list(map(len, slots))), np.concatenate([np.zeros(0, np.intp), *slots])


def satisfies(volume: Volume, claim: PersistentVolumeClaim) -> bool:
    return volume.traits == claim.traits and volume.size >= claim.size and not volume.deleting


def is_for(volume: Volume, claim: PersistentVolumeClaim) -> bool:
    return volume.claim == (claim.namespace, claim.name) and volume.claim_uid in ("", claim.uid)


def prebound_volume(claim: PersistentVolumeClaim, view: View) -> Volume | None:
    """Finds a volume whose `claimRef` already names the claim. The claim can then be bound to no other."""

    def by_claim() -> dict[tuple[str, str] | None, list[Volume]]:
        found: dict[tuple[str, str] | None, list[Volume]] = {}
        for volume in view.catalog.all(Volume):
            found.setdefault(volume.claim, []).append(volume)
        return found

    named = view.catalog.cached(Volume, prebound_volume, by_claim).get((claim.namespace, claim.name), ())
    return next((each for each in named if is_for(each, claim) and satisfies(each, claim)), None)
