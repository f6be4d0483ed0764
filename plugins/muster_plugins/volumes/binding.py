"""Asks for the volumes that were chosen, and follows them until the volume controller has bound them."""

from collections.abc import Iterator

from muster.framework import Entry, Patch, View, masks
from muster.model.refusals import Refusal
from muster.model.storage import SELECTED_NODE, PersistentVolumeClaim, Volume
from muster_plugins.volumes.claims import claim_error, volume_of, waiting
from muster_plugins.volumes.unbound import is_for
from muster_plugins.volumes.usage import Choice, choices_of

_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


def requests(entry: Entry, view: View) -> Iterator[Patch]:
    """Yields the patches that bind or provision the pod's chosen volumes.

    Each patch carries the resourceVersion that the choice was based on, so it fails if someone else took the volume
    first.
    """
    for choice in choices_of(entry):
        claim = view.catalog.get(PersistentVolumeClaim, choice.claim, entry.pod.namespace)
        if claim is None or claim.bound or choice.pod_uid != entry.pod.uid:
            continue
        version = {"resourceVersion": str(choice.version)}
        if not choice.volume and not claim.selected_node:
            yield Patch(claim.ref, {"metadata": version | {"annotations": {SELECTED_NODE: choice.node}}})
        elif (volume := view.catalog.get(Volume, choice.volume)) and volume.claim is None:
            metadata = version | {"annotations": {_BOUND_BY_CONTROLLER: "yes"}}
            names = {"namespace": claim.namespace, "name": claim.name, "uid": choice.claim_uid}
            reference = {"apiVersion": PersistentVolumeClaim.API_VERSION, "kind": PersistentVolumeClaim.KIND} | names
            yield Patch(volume.ref, {"metadata": metadata, "spec": {"claimRef": reference}})


def awaited(entry: Entry, view: View) -> Refusal | None:
    """Returns why the pod cannot be bound yet, or None once all of its claims are bound."""
    pod, first = entry.pod, None
    choices = {choice.claim: choice for choice in choices_of(entry)}
    for wanted in pod.volumes:
        claim, choice = view.catalog.get(PersistentVolumeClaim, wanted.claim, pod.namespace), choices.get(wanted.claim)
        subject = f'persistentvolumeclaim "{wanted.claim}"'
        if error := claim_error(claim, wanted, pod) or (claim and _binding_error(claim, choice, entry.node, view)):
            return waiting(f"{subject} {error}.", cured_by=frozenset())
        if choice and claim and not (claim.bound and volume_of(claim, view)):
            goal = f'bound to persistentvolume "{choice.volume}"' if choice.volume else f"provisioned for {choice.node}"
            first = first or waiting(f"Waiting for {subject} to be {goal}.")
    return first


def _binding_error(claim: PersistentVolumeClaim, choice: Choice | None, node: str, view: View) -> str:
    if claim.bound:
        volume, slot = volume_of(claim, view), view.nodes.slot(node)
        if volume and slot is not None and not masks.matching_any(view.nodes, volume.nodes)[slot]:
            return f'was bound to persistentvolume "{volume.name}", which {node} cannot reach'
        return ""
    if choice is None or choice.claim_uid != claim.uid:
        return "was replaced"
    if choice.volume:
        volume = view.catalog.get(Volume, choice.volume)
        ours = volume and (is_for(volume, claim) or volume.version == choice.version)
        return "" if ours else f'did not get persistentvolume "{choice.volume}"'
    # A provisioner that cannot serve a node removes the annotation, to ask for another.
    ours_yet = claim.selected_node == choice.node or claim.version == choice.version
    return "" if ours_yet else f"was not provisioned for {choice.node}"
