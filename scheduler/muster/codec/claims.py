"""Decodes ResourceClaims, and what a pod says of its claims."""

from typing import Any

import msgspec

from muster.codec.devices import decode_config, decode_reach, decode_selectors, require_known, thousandths
from muster.codec.fields import EMPTY, Json, controller_of, identity, parse_time
from muster.codec.kind import Kind
from muster.codec.quantities import parse_quantity
from muster.codec.snapshot_fields import strings, subtrees
from muster.model.devices import (
    DRA,
    EXTENDED_CLAIM,
    MOST_DEVICES,
    AllocatedDevice,
    Allocation,
    Amounts,
    ClaimSpec,
    Constraint,
    Consumer,
    ContainerRequest,
    DeviceId,
    DeviceOption,
    PodClaim,
    ResourceClaim,
)
from muster.model.errors import InputError
from muster.model.objects import intern
from muster.model.rules import Toleration

_OPTION_FIELDS = "name deviceClassName selectors allocationMode count adminAccess tolerations capacity"


def decode_claim(body: Json) -> ResourceClaim:
    """An invalid claim keeps its allocation, since another scheduler may have made one."""
    meta, status = body["metadata"], body.get("status") or EMPTY
    devices, allocation = (body.get("spec") or EMPTY).get("devices") or EMPTY, status.get("allocation")
    fields = identity(body)
    try:
        fields["spec"] = intern(_spec(devices))
    except InputError as error:
        fields["validation_error"] = str(error)
    if allocation is not None:
        results = (allocation.get("devices") or EMPTY).get("results") or ()
        reach = decode_reach(None, allocation.get("nodeSelector"))
        fields["allocation"] = Allocation(tuple(map(_allocated_device, results)), reach)
        fields["allocated_at"] = parse_time(allocation.get("allocationTimestamp"))
    owner = controller_of(body)
    return ResourceClaim(
        **fields,
        config=decode_config(devices.get("config")),
        owner_uid=owner.get("uid", ""),
        owner_group=owner["name"] if owner.get("kind") == "PodGroup" else "",
        is_extended=(meta.get("annotations") or EMPTY).get(EXTENDED_CLAIM) == "true",
        is_deleting=bool(meta.get("deletionTimestamp")),
        finalizers=tuple(meta.get("finalizers") or ()),
        consumers=tuple(
            Consumer(each.get("apiGroup") or "", each["resource"], each["name"], each["uid"])
            for each in status.get("reservedFor") or ()
        ),
        conditions=frozenset(
            (_device_id(device), each["type"])
            for device in status.get("devices") or ()
            for each in device.get("conditions") or ()
            if each["status"] == "True"
        ),
    )


RESOURCE_CLAIM = Kind(
    DRA,
    "ResourceClaim",
    "resourceclaims",
    decode_claim,
    namespaced=True,
    written=True,
    optional=True,
    snapshot_fields={
        "spec": {"devices": subtrees("requests constraints")},
        "status": {
            "allocation": {"devices": subtrees("results"), "nodeSelector": Any, "allocationTimestamp": str},
            "reservedFor": [strings("apiGroup resource name uid")],
            "devices": [strings("driver pool device") | {"conditions": [strings("type status")]}],
        },
    },
)


def _spec(devices: Json) -> ClaimSpec:
    require_known("spec.devices", devices, "requests constraints config")
    listed = enumerate(devices.get("requests") or ())
    requests = tuple(_options(f"spec.devices.requests[{index}]", each) for index, each in listed)
    if (least := sum(min(each.count or 1 for each in options) for options in requests)) > MOST_DEVICES:
        raise InputError(f"it asks for {least} devices, and a claim can have at most {MOST_DEVICES}")
    return ClaimSpec(requests, tuple(map(_constraint, devices.get("constraints") or ())))


def _options(field: str, request: Json) -> tuple[DeviceOption, ...]:
    require_known(field, request, "name exactly firstAvailable")
    name = request["name"]
    if alternatives := request.get("firstAvailable"):
        return tuple(_option(f"{field}.firstAvailable", f"{name}/{each['name']}", each) for each in alternatives)
    return (_option(f"{field}.exactly", name, request["exactly"]),)


def _option(field: str, name: str, option: Json) -> DeviceOption:
    require_known(field, option, _OPTION_FIELDS)
    require_known(f"{field}.capacity", capacity := option.get("capacity") or EMPTY, "requests")
    if (mode := option.get("allocationMode") or "ExactCount") not in ("ExactCount", "All"):
        raise InputError(f"{field}.allocationMode: {mode!r:.60} is neither ExactCount nor All")
    tolerations = option.get("tolerations") or ()
    return DeviceOption(
        name=name,
        device_class=option["deviceClassName"],
        selectors=decode_selectors(f"{field}.selectors", option.get("selectors")),
        count=None if mode == "All" else option.get("count") or 1,
        is_admin=bool(option.get("adminAccess")),
        capacity=_amounts(f"{field}.capacity.requests", capacity.get("requests")),
        tolerations=tuple(map(_toleration, tolerations)),
        stated_tolerations=msgspec.json.encode(tolerations) if tolerations else b"",
    )


def _toleration(each: Json) -> Toleration:
    value = None if each.get("operator") == "Exists" else each.get("value") or ""
    return Toleration(each.get("key") or "", value, each.get("effect") or "")


def _constraint(constraint: Json) -> Constraint:
    require_known("spec.devices.constraints", constraint, "requests matchAttribute distinctAttribute")
    attribute = constraint.get("matchAttribute") or constraint["distinctAttribute"]
    return Constraint(attribute, "distinctAttribute" in constraint, tuple(constraint.get("requests") or ()))


def _amounts(field: str, quantities: Json | None) -> Amounts:
    return tuple((name, thousandths(f"{field}.{name}", each)) for name, each in sorted((quantities or EMPTY).items()))


def _device_id(body: Json) -> DeviceId:
    return DeviceId(body["driver"], body["pool"], body["device"])


def _allocated_device(result: Json) -> AllocatedDevice:
    share = result.get("shareID") or ""
    return AllocatedDevice(
        result["request"],
        _device_id(result),
        bool(result.get("adminAccess")),
        _amounts("consumedCapacity", result.get("consumedCapacity")) if share else None,
        share,
        tuple(result.get("bindingConditions") or ()),
        tuple(result.get("bindingFailureConditions") or ()),
    )


def decode_pod_claims(spec: Json, status: Json) -> tuple[PodClaim, ...]:
    """An entry whose status has no name needs no claim."""
    made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses") or ()}
    claims = {}
    for entry in spec["resourceClaims"]:
        named = entry.get("resourceClaimName")
        if (name := named or made.get(entry["name"], "")) is not None:
            claims[name or entry["name"], bool(name)] = PodClaim(entry["name"], name, is_generated=not named)
    return tuple(claims.values())


def decode_container_requests(spec: Json) -> tuple[ContainerRequest, ...]:
    """Returns each container's requests for extended resources. Such a request always equals its limit."""
    found = []
    for container in (*(spec.get("initContainers") or ()), *(spec.get("containers") or ())):
        for name, quantity in ((container.get("resources") or EMPTY).get("limits") or EMPTY).items():
            if "/" in name and (amount := parse_quantity(name, quantity)):
                found.append(ContainerRequest(container.get("name", ""), name, amount))
    return intern(tuple(found)) if found else ()
