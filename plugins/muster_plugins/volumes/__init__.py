"""Filters nodes by a pod's volumes, and binds the claims that wait for their first pod."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from muster.framework import Allocator, Check, Entry, Patch, View, masks
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Cure, Refusal
from muster.model.storage import PersistentVolumeClaim, Volume
from muster_plugins.volumes import accessibility, attachments, binding, selection
from muster_plugins.volumes.claims import claims_of, claims_refusal, volume_of

_CURES: frozenset[Cure] = frozenset({Node, PersistentVolumeClaim, Volume})


class VolumeAllocator(Allocator):
    """Nothing is rolled back: a volume that has been bound or provisioned belongs to its claim."""

    def grant(self, pod: Pod, slot: int, view: View) -> Hashable | None:
        return (selection.choose(pod, slot, view) or None) if pod.volumes else None

    def prepare(self, entry: Entry, view: View) -> Iterable[Patch]:
        return binding.requests(entry, view)

    def unready(self, entry: Entry, view: View) -> Refusal | None:
        return binding.awaited(entry, view) if entry.pod.volumes else None


@dataclass(frozen=True)
class VolumeRules:
    binding: bool
    zones: bool
    limits: bool

    def checks(self, pod: Pod, view: View) -> Iterator[Check | Refusal]:
        if refusal := claims_refusal(pod, view, binding=self.binding):
            yield refusal
            return
        claims = claims_of(pod, view)
        if self.limits:
            yield from attachments.limit_checks(claims, view)
        volumes = [(claim, volume) for claim in claims if (volume := volume_of(claim, view))]
        if self.binding:
            for claim, volume in volumes:
                cause = f"node(s) didn't match PersistentVolume's node affinity (claim {claim.name})"
                yield Check(cause, masks.matching_any(view.nodes, volume.nodes), _CURES, late=True)
            yield from selection.checks(claims, view)
        if self.zones:
            for claim, volume in volumes:
                cause = f"node(s) had no available volume zone (claim {claim.name})"
                yield Check(cause, accessibility.in_zone(view.nodes, volume), _CURES, late=True)
