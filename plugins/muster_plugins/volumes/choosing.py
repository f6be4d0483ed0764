"""Chooses, for each claim that waits for its first pod, an existing volume or a node to provision for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from muster.framework import Check, Mask, Slots, View
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure
from muster.model.storage import CSIDriver, PersistentVolumeClaim, StorageCapacity, StorageClass, Volume
from muster_plugins.shared import masks
from muster_plugins.volumes import reach
from muster_plugins.volumes.claims import claims_of, class_of
from muster_plugins.volumes.unbound import Stock, kept_for
from muster_plugins.volumes.usage import Choice, Choices, Usage

_CURES: frozenset[Cure] = frozenset(
    {Node, PersistentVolumeClaim, Volume, StorageClass, CSIDriver, StorageCapacity, Change.ROOM}
)
_MANY_NODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


@dataclass(frozen=True)
class Offer:
    """What one claim would get on each node."""

    claim: PersistentVolumeClaim
    storage_class: StorageClass
    volumes: Sequence[Volume]
    picks: Slots
    """Positions in `volumes`. One past the end means none."""
    provisioned: Mask
    """Where a volume may be made, for want of one that exists."""

    @property
    def found(self) -> Mask:
        return self.picks < len(self.volumes)

    def choice_at(self, slot: int, node: str, asker: str) -> Choice:
        claim = self.claim
        if self.found[slot]:
            volume = self.volumes[self.picks[slot]]
            return Choice(claim.name, claim.uid, volume.name, node, volume.version, asker)
        return Choice(claim.name, claim.uid, "", claim.selected_node or node, claim.version, asker)


def checks(claims: Sequence[PersistentVolumeClaim], view: View) -> Iterator[Check]:
    for offer in _offers(claims, view):
        claim, found = offer.claim, offer.found
        cause = f"node(s) didn't find available persistent volumes to bind (claim {claim.name})"
        yield Check(cause, found | offer.provisioned, _CURES, late=True)
        roomy = reach.with_capacity(offer.storage_class, claim.size, view)
        yield Check(f"node(s) did not have enough free storage (claim {claim.name})", found | roomy, _CURES, late=True)


def choose(pod: Pod, slot: int, view: View) -> Choices:
    usage, node = view.index(Usage), view.nodes.name(slot)
    offers = _offers(claims_of(pod, view), view)
    return Choices(usage.choice_for(each.claim.uid) or each.choice_at(slot, node, pod.uid) for each in offers)


def _offers(claims: Sequence[PersistentVolumeClaim], view: View) -> Iterator[Offer]:
    """The smallest claim chooses first, and gets the smallest volume that holds it."""
    earlier: defaultdict[str, list[Slots]] = defaultdict(list)
    for claim in sorted(claims, key=lambda each: each.size):
        storage_class = class_of(claim, view)
        if claim.bound or storage_class is None:
            continue
        if not (offer := _settled(claim, storage_class, view)):
            stock = Stock.of(storage_class.name, view)
            picks = stock.smallest(claim, view.index(Usage).taken, earlier[storage_class.name])
            earlier[storage_class.name].append(picks)
            offer = Offer(claim, storage_class, stock.volumes, picks, reach.provisionable(view.nodes, storage_class))
        yield offer


def _settled(claim: PersistentVolumeClaim, storage_class: StorageClass, view: View) -> Offer | None:
    """For a claim whose volume, or whose node, was chosen before this pod came."""
    nodes, choice = view.nodes, view.index(Usage).choice_for(claim.uid)
    provisioned = reach.provisionable(nodes, storage_class)
    if node := claim.selected_node or (choice and not choice.volume and choice.node):
        # A gang that shares one claim could never start if all of it had to fit on the first member's node.
        if claim.access_modes.isdisjoint(_MANY_NODES):
            provisioned = provisioned & nodes.named([node])
        return Offer(claim, storage_class, (), np.zeros(nodes.width, np.intp), provisioned)
    if volume := view.catalog.get(Volume, choice.volume) if choice else kept_for(claim, view):
        picks = np.where(masks.matching_any(nodes, volume.nodes), 0, 1)
        return Offer(claim, storage_class, (volume,), picks, provisioned & (choice is None))
    return None
