"""Chooses, for each claim that waits for its first pod, an existing volume or a node to provision for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from muster.framework import Check, Mask, Slots, View, masks
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure
from muster.model.storage import CSIDriver, PersistentVolumeClaim, StorageCapacity, StorageClass, Volume
from muster_plugins.volumes import accessibility
from muster_plugins.volumes.claims import claims_of, class_of
from muster_plugins.volumes.unbound import UnboundVolumes, prebound_volume
from muster_plugins.volumes.usage import Choice, Choices, VolumeUsage

_CURES: frozenset[Cure] = frozenset(
    {Node, PersistentVolumeClaim, Volume, StorageClass, CSIDriver, StorageCapacity, Change.ROOM}
)
_MANY_NODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


@dataclass(frozen=True)
class Candidates:
    """The volume that one claim would get on each node."""

    claim: PersistentVolumeClaim
    storage_class: StorageClass
    volumes: Sequence[Volume]
    picks: Slots
    """For each node, a position in `volumes`. `len(volumes)` means that no existing volume suits."""
    provisioned: Mask
    """The nodes for which a new volume can be provisioned if no existing one suits."""

    @property
    def found(self) -> Mask:
        return self.picks < len(self.volumes)

    def choice_at(self, slot: int, node: str, pod_uid: str) -> Choice:
        claim = self.claim
        if self.found[slot]:
            volume = self.volumes[self.picks[slot]]
            return Choice(claim.name, claim.uid, volume.name, node, volume.version, pod_uid)
        return Choice(claim.name, claim.uid, "", claim.selected_node or node, claim.version, pod_uid)


def checks(claims: Sequence[PersistentVolumeClaim], view: View) -> Iterator[Check]:
    for candidates in _candidates(claims, view):
        claim, found = candidates.claim, candidates.found
        cause = f"node(s) didn't find available persistent volumes to bind (claim {claim.name})"
        yield Check(cause, found | candidates.provisioned, _CURES, late=True)
        roomy = accessibility.with_capacity(candidates.storage_class, claim.size, view)
        yield Check(f"node(s) did not have enough free storage (claim {claim.name})", found | roomy, _CURES, late=True)


def choose(pod: Pod, slot: int, view: View) -> Choices:
    usage, node = view.index(VolumeUsage), view.nodes.name(slot)
    all_candidates = _candidates(claims_of(pod, view), view)
    return Choices(usage.choice_for(each.claim.uid) or each.choice_at(slot, node, pod.uid) for each in all_candidates)


def _candidates(claims: Sequence[PersistentVolumeClaim], view: View) -> Iterator[Candidates]:
    """Yields the candidates of each unbound claim. Smaller claims go first, and get the smallest volume that fits."""
    earlier: defaultdict[str, list[Slots]] = defaultdict(list)
    for claim in sorted(claims, key=lambda each: each.size):
        storage_class = class_of(claim, view)
        if claim.bound or storage_class is None:
            continue
        if not (candidates := _already_chosen(claim, storage_class, view)):
            unbound = UnboundVolumes.of(storage_class.name, view)
            picks = unbound.smallest(claim, view.index(VolumeUsage).taken, earlier[storage_class.name])
            earlier[storage_class.name].append(picks)
            candidates = Candidates(
                claim, storage_class, unbound.volumes, picks, accessibility.provisionable(view.nodes, storage_class)
            )
        yield candidates


def _already_chosen(claim: PersistentVolumeClaim, storage_class: StorageClass, view: View) -> Candidates | None:
    """Returns the candidates of a claim whose volume or node has already been chosen, and otherwise None."""
    nodes, choice = view.nodes, view.index(VolumeUsage).choice_for(claim.uid)
    provisioned = accessibility.provisionable(nodes, storage_class)
    if node := claim.selected_node or (choice and not choice.volume and choice.node):
        # A gang that shares one claim could never start if all of it had to fit on the first member's node.
        if claim.access_modes.isdisjoint(_MANY_NODES):
            provisioned = provisioned & nodes.named([node])
        return Candidates(claim, storage_class, (), np.zeros(nodes.width, np.intp), provisioned)
    if volume := view.catalog.get(Volume, choice.volume) if choice else prebound_volume(claim, view):
        picks = np.where(masks.matching_any(nodes, volume.nodes), 0, 1)
        return Candidates(claim, storage_class, (volume,), picks, provisioned & (choice is None))
    return None
