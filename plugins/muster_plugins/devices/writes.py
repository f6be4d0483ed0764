"""The writes to a claim. Each patch names the version that it is based on, so it fails if someone else was first."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from muster.devices.usage import DeviceUsage
from muster.framework import Create, Patch, View
from muster.model.devices import (
    DRA,
    EXTENDED_CLAIM,
    FINALIZER,
    AllocatedDevice,
    Allocation,
    ClaimGrant,
    Consumer,
    DeviceClass,
    DeviceGrant,
    DeviceOption,
    Reach,
    ResourceClaim,
)
from muster.model.objects import Ref
from muster.model.pods import Pod
from muster.model.resources import MEMORY, format_quantity

Json = dict[str, Any]


def add_finalizer(claim: ResourceClaim) -> Patch:
    """It is a write of its own, since the status subresource would drop it."""
    return Patch(claim.ref, {"metadata": _version(claim) | {"finalizers": [*claim.finalizers, FINALIZER]}})


def allocate_and_reserve(claim: ResourceClaim, allocation: Allocation, view: View) -> Patch:
    """Reserves the claim for all the pods that have been placed with it, so that a gang needs one write."""
    placed = sorted(
        each for each in view.index(DeviceUsage).holders(claim.key) if not view.ledger.entries[each.uid].pod.node
    )
    status: Json = {"reservedFor": _consumers(list(dict.fromkeys((*claim.consumers, *placed))))}
    if not claim.allocation:
        status["allocation"] = _allocation(claim, allocation, view)
    return Patch(claim.ref, {"metadata": _version(claim), "status": status}, subresource=True)


def release(claim: ResourceClaim, kept: Sequence[Consumer], clears: bool) -> Patch:
    status = {"reservedFor": _consumers(kept) or None} | ({"allocation": None, "devices": None} if clears else {})
    return Patch(claim.ref, {"metadata": _version(claim), "status": status}, subresource=True)


def create_extended_claim(pod: Pod, grant: ClaimGrant) -> Create:
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}
    metadata = {"name": grant.key.name, "annotations": {EXTENDED_CLAIM: "true"}, "ownerReferences": [owner]}
    requests = [
        {"name": each.name, "exactly": {"deviceClassName": each.device_class, "count": each.count}}
        for [each] in grant.spec.requests
    ]
    body = {"metadata": metadata | {"finalizers": [FINALIZER]}, "spec": {"devices": {"requests": requests}}}
    return Create(Ref(DRA, ResourceClaim.KIND, *grant.key, ""), {"apiVersion": DRA, "kind": ResourceClaim.KIND} | body)


def name_extended_claim(pod: Pod, grant: DeviceGrant) -> Patch:
    """Tells the kubelet which request serves which container, or takes back what an earlier attempt has said."""
    status = None
    if grant.extended:
        claim = grant.claims[-1]
        mappings = [
            {"containerName": each.container, "resourceName": each.resource, "requestName": option.name}
            for each, [option] in zip(grant.extended, claim.spec.requests, strict=True)
        ]
        status = {"resourceClaimName": claim.key.name, "requestMappings": mappings}
    return Patch(pod.ref, {"status": {"extendedResourceClaimStatus": status}}, subresource=True)


def _version(claim: ResourceClaim) -> Json:
    return {"resourceVersion": str(claim.version)}


def _consumers(consumers: Sequence[Consumer]) -> list[Json]:
    return [_stated(apiGroup=group, resource=resource, name=name, uid=uid) for group, resource, name, uid in consumers]


def _allocation(claim: ResourceClaim, allocation: Allocation, view: View) -> Json:
    options = {each.request: option for each in allocation.devices if (option := claim.spec.option(each.request))}
    results = [_result(each, options[each.request]) for each in allocation.devices]
    has_conditions = any(each.binding_conditions for each in allocation.devices)
    return {"devices": _stated(results=results, config=list(_config(claim, list(options.values()), view)))} | _stated(
        nodeSelector=_node_selector(allocation.reach),
        allocationTimestamp=has_conditions and datetime.fromtimestamp(view.now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    )


def _result(allocated: AllocatedDevice, option: DeviceOption) -> Json:
    driver, pool, device = allocated.device
    return {"request": allocated.request, "driver": driver, "pool": pool, "device": device} | _stated(
        adminAccess=allocated.is_admin,
        tolerations=option.stated_tolerations and msgspec.json.decode(option.stated_tolerations),
        shareID=allocated.share,
        consumedCapacity={name: _quantity(amount) for name, amount in allocated.consumed or ()},
        bindingConditions=list(allocated.binding_conditions),
        bindingFailureConditions=list(allocated.failure_conditions),
    )


def _config(claim: ResourceClaim, options: Sequence[DeviceOption], view: View) -> Iterator[Json]:
    """Drivers read only this copy: the entries of each class, and then those of the claim."""
    for name in dict.fromkeys(option.device_class for option in options):
        requests = [option.name for option in options if option.device_class == name]
        for entry in found.config if (found := view.catalog.get(DeviceClass, name)) else ():
            yield {"source": "FromClass", "requests": requests} | msgspec.json.decode(entry)
    for stated in map(msgspec.json.decode, claim.config):
        if not stated.get("requests") or any(option.is_named_by(stated["requests"]) for option in options):
            yield {"source": "FromClaim"} | stated


def _node_selector(reach: Reach) -> object:
    if reach.node:
        by_name = {"key": "metadata.name", "operator": "In", "values": [reach.node]}
        return {"nodeSelectorTerms": [{"matchFields": [by_name]}]}
    return reach.selector and msgspec.json.decode(reach.selector)


def _quantity(thousandths: int) -> str:
    return f"{thousandths}m" if thousandths % 1000 else format_quantity(MEMORY, thousandths // 1000)


def _stated(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
