"""Looks up a pod's PersistentVolumeClaims, and says why one cannot be used on any node."""

from muster.framework import View
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure, Reason, Refusal
from muster.model.storage import PersistentVolumeClaim, PodVolume, StorageClass, Volume
from muster_plugins.volumes.usage import VolumeUsage

_CURES: frozenset[Cure] = frozenset({PersistentVolumeClaim, Volume, StorageClass})


def claims_of(pod: Pod, view: View) -> list[PersistentVolumeClaim]:
    return [
        claim for each in pod.volumes if (claim := view.catalog.get(PersistentVolumeClaim, each.claim, pod.namespace))
    ]


def volume_of(claim: PersistentVolumeClaim, view: View) -> Volume | None:
    return view.catalog.get(Volume, claim.volume)


def class_of(claim: PersistentVolumeClaim, view: View) -> StorageClass | None:
    return view.catalog.get(StorageClass, claim.traits.storage_class)


def waiting(text: str, cured_by: frozenset[Cure] = _CURES) -> Refusal:
    return Refusal(rule="volume", reason=Reason.VOLUME, text=text, cured_by=cured_by)


def claims_refusal(pod: Pod, view: View, *, binding: bool) -> Refusal | None:
    for wanted in pod.volumes:
        claim = view.catalog.get(PersistentVolumeClaim, wanted.claim, pod.namespace)
        if error := claim_error(claim, wanted, pod) or (binding and claim and _unbound_error(claim, view)):
            return waiting(f'persistentvolumeclaim "{wanted.claim}" {error}.')
        exclusive = claim is not None and "ReadWriteOncePod" in claim.access_modes
        if exclusive and (pod.namespace, wanted.claim) in view.index(VolumeUsage).users:
            text = f'persistentvolumeclaim "{wanted.claim}" is ReadWriteOncePod, and is in use by another pod.'
            return waiting(text, frozenset({PersistentVolumeClaim, Change.ROOM}))
    return None


def claim_error(claim: PersistentVolumeClaim | None, wanted: PodVolume, pod: Pod) -> str:
    if claim is None:
        return "has not been made by the ephemeral volume controller yet" if wanted.ephemeral else "not found"
    if claim.validation_error:
        return f"is invalid: {claim.validation_error}"
    if claim.lost:
        return f'is bound to the non-existent persistentvolume "{claim.volume}"'
    if claim.deleting:
        return "is being deleted"
    if wanted.ephemeral and claim.owner_uid != pod.uid:
        return f"was not created for pod {pod.name}, which is not its owner"
    return ""


def _unbound_error(claim: PersistentVolumeClaim, view: View) -> str:
    if claim.bound:
        return "" if volume_of(claim, view) else f'is bound to the non-existent persistentvolume "{claim.volume}"'
    storage_class = class_of(claim, view)
    if storage_class is None and claim.traits.storage_class and not claim.volume:
        return f'is unbound, and its StorageClass "{claim.traits.storage_class}" does not exist'
    if storage_class is None or not storage_class.binds_late or claim.volume:
        return "is not bound yet (pod has unbound immediate PersistentVolumeClaims)"
    return ""
