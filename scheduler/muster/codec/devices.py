"""Decodes the objects in which drivers and operators describe devices: slices, classes and taint rules."""

from collections.abc import Collection
from dataclasses import replace

import msgspec

from muster.codec.fields import EMPTY, Json, identity, named
from muster.codec.kind import Kind
from muster.codec.quantities import parse_nanos
from muster.codec.selectors import decode_node_terms
from muster.codec.snapshot_fields import strings, subtrees
from muster.model.devices import (
    DRA,
    Attribute,
    Capacity,
    Device,
    DeviceClass,
    DeviceId,
    DeviceTaintRule,
    Reach,
    ResourceSlice,
    qualified,
)
from muster.model.errors import InputError
from muster.model.nodes import Taint
from muster.model.objects import intern

_LARGEST = 2**62
_REACH_FIELDS = "nodeName nodeSelector allNodes"
_SLICE_FIELDS = f"{_REACH_FIELDS} driver pool perDeviceNodeSelection devices sharedCounters"
_DEVICE_FIELDS = (
    f"{_REACH_FIELDS} name attributes capacity consumesCounters taints allowMultipleAllocations "
    "bindsToNode bindingConditions bindingFailureConditions"
)
_ATTRIBUTE_TYPES = "bool int string version"


def require_known(field: str, body: Json, known: str) -> None:
    """Refuses a field that a later Kubernetes has added, since ignoring it could give a pod the wrong device."""
    if unknown := body.keys() - known.split():
        raise InputError(f"{field}.{min(unknown):.80} is not a field that muster understands")


def thousandths(field: str, quantity: object) -> int:
    return min(-(-named(field, parse_nanos, quantity) // 10**6), _LARGEST)


def decode_selectors(field: str, listed: Collection[Json] | None) -> tuple[str, ...]:
    for each in listed or ():
        require_known(field, each, "cel")
    return tuple(each["cel"]["expression"] for each in listed or ())


def decode_config(listed: Collection[Json] | None) -> tuple[bytes, ...]:
    return tuple(map(msgspec.json.encode, listed or ()))


def decode_reach(node: str | None, selector: Json | None) -> Reach:
    match selector:
        case {"nodeSelectorTerms": [{"matchFields": [{"operator": "In", "values": [name]}]} as term]} if len(term) == 1:
            return intern(Reach(name))
        case dict():
            return intern(Reach("", decode_node_terms("nodeSelector", selector), msgspec.json.encode(selector)))
    return intern(Reach(node or ""))


def decode_slice(body: Json) -> ResourceSlice:
    spec, fields = body["spec"], identity(body)
    devices, counters = [], []
    try:
        require_known("spec", spec, _SLICE_FIELDS)
        counters = [each for listed in spec.get("sharedCounters") or () for each in _counters(listed["name"], listed)]
        for index, device in enumerate(spec.get("devices") or ()):
            try:
                devices.append(_device(f"spec.devices[{index}]", device, spec))
            except InputError as error:
                fields["validation_error"] = f"{error}, so that device is not used"
    except InputError as error:
        fields["validation_error"] = f"{error}, so none of its devices is used"
    pool = spec["pool"]
    return ResourceSlice(
        **fields,
        driver=spec["driver"],
        pool=pool["name"],
        generation=pool.get("generation") or 0,
        slices_in_pool=pool.get("resourceSliceCount") or 1,
        devices=tuple(devices),
        counters=tuple(counters),
    )


RESOURCE_SLICE = Kind(
    DRA,
    "ResourceSlice",
    "resourceslices",
    decode_slice,
    namespaced=False,
    optional=True,
    snapshot_fields=subtrees("spec"),
)


def _device(field: str, device: Json, spec: Json) -> Device:
    require_known(field, device, _DEVICE_FIELDS)
    driver, place = spec["driver"], device if spec.get("perDeviceNodeSelection") else spec
    attributes, capacities = (device.get(name) or EMPTY for name in ("attributes", "capacity"))
    for each in (consumed := device.get("consumesCounters") or ()):
        require_known(f"{field}.consumesCounters", each, "counterSet counters")
    return Device(
        id=DeviceId(driver, spec["pool"]["name"], device["name"]),
        reach=decode_reach(place.get("nodeName"), place.get("nodeSelector")),
        attributes={qualified(key, driver): _attribute(f"{field}.{key}", each) for key, each in attributes.items()},
        capacities={key: _capacity(f"{field}.capacity.{key}", each) for key, each in sorted(capacities.items())},
        is_shared=bool(device.get("allowMultipleAllocations")),
        taints=tuple(map(_taint, device.get("taints") or ())),
        consumes=tuple(counter for each in consumed for counter in _counters(each["counterSet"], each)),
        binds_to_node=bool(device.get("bindsToNode")),
        binding_conditions=tuple(device.get("bindingConditions") or ()),
        failure_conditions=tuple(device.get("bindingFailureConditions") or ()),
    )


def _attribute(field: str, attribute: Json) -> Attribute:
    require_known(field, attribute, _ATTRIBUTE_TYPES)
    [(kind, value)] = attribute.items()
    return intern(Attribute(kind, value))


def _capacity(field: str, capacity: Json) -> Capacity:
    policy = capacity.get("requestPolicy") or EMPTY
    require_known(field, capacity, "value requestPolicy")
    require_known(f"{field}.requestPolicy", policy, "default validValues validRange")
    stated = {"default": policy.get("default"), **(policy.get("validRange") or EMPTY)}
    amounts = {name: thousandths(field, value) for name, value in stated.items() if value is not None}
    return intern(
        Capacity(
            total=thousandths(field, capacity["value"]),
            default=amounts.get("default"),
            valid_values=tuple(thousandths(field, each) for each in policy.get("validValues") or ()),
            least=amounts.get("min", 0),
            most=amounts.get("max"),
            step=amounts.get("step", 0),
        )
    )


def _counters(counter_set: str, body: Json) -> list[tuple[str, str, int]]:
    counters = (body.get("counters") or EMPTY).items()
    return [(counter_set, name, thousandths(f"counter {name}", each["value"])) for name, each in counters]


def _taint(taint: Json) -> Taint:
    return Taint(taint["key"], taint.get("value") or "", taint.get("effect") or "")


def decode_class(body: Json) -> DeviceClass:
    spec, fields = body.get("spec") or EMPTY, identity(body)
    try:
        require_known("spec", spec, "selectors config extendedResourceName")
        fields["selectors"] = decode_selectors("spec.selectors", spec.get("selectors"))
    except InputError as error:
        fields["validation_error"] = str(error)
    return DeviceClass(
        **fields, config=decode_config(spec.get("config")), extended_resource=spec.get("extendedResourceName") or ""
    )


DEVICE_CLASS = Kind(
    DRA,
    "DeviceClass",
    "deviceclasses",
    decode_class,
    namespaced=False,
    optional=True,
    snapshot_fields={"spec": subtrees("selectors") | strings("extendedResourceName")},
)


def decode_taint_rule(body: Json) -> DeviceTaintRule:
    """A rule with a field that is not understood taints at least the devices that it would have."""
    spec, fields = body["spec"], identity(body)
    selector = spec.get("deviceSelector")
    try:
        require_known("spec.deviceSelector", selector or EMPTY, "driver pool device")
    except InputError as error:
        fields["validation_error"] = f"{error}, so the rule applies as if it were absent"
    parts = None if selector is None else DeviceId(*(selector.get(name) or "" for name in ("driver", "pool", "device")))
    return DeviceTaintRule(**fields, taint=_taint(spec["taint"]), selector=parts)


_TAINT_RULE = Kind(
    DRA,
    "DeviceTaintRule",
    "devicetaintrules",
    decode_taint_rule,
    namespaced=False,
    optional=True,
    snapshot_fields=subtrees("spec"),
)
DEVICE_TAINT_RULES = tuple(
    replace(_TAINT_RULE, api_version=f"resource.k8s.io/{version}") for version in ("v1", "v1beta2", "v1alpha3")
)
