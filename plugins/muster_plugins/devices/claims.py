"""Looks up a pod's claims, and says why one cannot be used on any node."""

from typing import NamedTuple

from muster.devices.usage import DeviceUsage
from muster.framework import View
from muster.model.devices import (
    MOST_CONSUMERS,
    Allocation,
    ClaimKey,
    ClaimSpec,
    DeviceClass,
    DeviceTaintRule,
    PodClaim,
    ResourceClaim,
    ResourceSlice,
)
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure, Reason, Refusal

CURES: frozenset[Cure] = frozenset({Node, DeviceClass, ResourceSlice, DeviceTaintRule})
"""A change to a claim is not listed, since the engine tries that claim's own gangs again."""


class Wanted(NamedTuple):
    key: ClaimKey
    spec: ClaimSpec
    allocation: Allocation | None = None
    """The one that it has, or that a pod which was placed before this one has chosen for it."""
    is_shared: bool = False


def waiting(text: str, cured_by: frozenset[Cure] = CURES, rule: str = "claim") -> Refusal:
    return Refusal(rule=rule, reason=Reason.DEVICE, text=text, cured_by=cured_by)


def claim_at(key: ClaimKey, view: View) -> ResourceClaim | None:
    return view.catalog.get(ResourceClaim, key.name, key.namespace)


def wanted_by(pod: Pod, view: View) -> list[Wanted] | Refusal:
    usage, found = view.index(DeviceUsage), []
    for each, need in zip(pod.claims, pod.shape.claims, strict=True):
        claim = claim_at(key := ClaimKey(pod.namespace, each.claim), view)
        if claim is None:
            return waiting(_absence(each), rule="no-claim")
        if refusal := _refusal(claim, each, pod, usage):
            return refusal
        allocation = claim.allocation or ((chosen := usage.grant(key)) and chosen.allocation) or None
        is_own = isinstance(need, ClaimSpec)
        found.append(Wanted(key, need if isinstance(need, ClaimSpec) else claim.spec, allocation, not is_own))
    return found


def _absence(wanted: PodClaim) -> str:
    if wanted.claim:
        return f'resourceclaim "{wanted.claim}" not found.'
    return f'The claim "{wanted.entry}" has not been made yet. Its ResourceClaimTemplate may not exist.'


def _refusal(claim: ResourceClaim, wanted: PodClaim, pod: Pod, usage: DeviceUsage) -> Refusal | None:
    subject = f'resourceclaim "{claim.name}"'
    if claim.validation_error:
        text = f"{subject} cannot be allocated: {claim.validation_error}."
        return Refusal(rule="unsupported", reason=Reason.UNSUPPORTED, text=text, member=pod)
    if claim.is_deleting:
        return waiting(f"{subject} is being deleted.")
    if wanted.is_generated and not claim.was_made_for(pod.uid, pod.group):
        return waiting(f"{subject} was not created for pod {pod.name}, which is not its owner.")
    if len({each.uid for each in (*claim.consumers, *usage.holders(claim.key))} - {pod.uid}) >= MOST_CONSUMERS:
        text = f"{subject} can be reserved for at most {MOST_CONSUMERS} pods, and more would share it."
        return waiting(text, frozenset({Change.ROOM}))
    return None
