"""Terse builders for the objects of dynamic resource allocation."""

from collections.abc import Mapping, Sequence
from typing import Any

from muster.model.devices import DRA
from muster.sandbox.api import Json
from muster.sandbox.objects import manifest

DRIVER = "gpu.example.com"


def selectors(*expressions: str) -> list[Json]:
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name: str = DRIVER, **spec: Any) -> Json:
    """The class of all the devices of the driver that has the same name."""
    return manifest(DRA, "DeviceClass", name, spec={"selectors": selectors(f"device.driver == '{name}'")} | spec)


def device(name: str, attributes: Mapping[str, object] = {}, capacity: Mapping[str, object] = {}, **more: Any) -> Json:
    """An attribute or a capacity that is given as a dict is taken as it is."""
    types = {bool: "bool", int: "int", str: "string"}
    return more | {
        "name": name,
        "attributes": {
            key: each if isinstance(each, dict) else {types[type(each)]: each} for key, each in attributes.items()
        },
        "capacity": {key: each if isinstance(each, dict) else {"value": each} for key, each in capacity.items()},
    }


def shared_device(name: str, memory: str) -> Json:
    return device(name, capacity={"memory": memory}, allowMultipleAllocations=True)


def resource_slice(node: str, devices: int | Sequence[Json], driver: str = DRIVER, **spec: Any) -> Json:
    """A node's pool, in one slice."""
    listed = [device(f"gpu-{index}") for index in range(devices)] if isinstance(devices, int) else list(devices)
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    stated = {"driver": driver, "nodeName": node, "pool": pool, "devices": listed} | spec
    return manifest(
        DRA, "ResourceSlice", f"{node}-{driver}", spec={k: v for k, v in stated.items() if v not in (None, [])}
    )


def request(name: str = "gpu", count: int = 1, select: str = "", device_class: str = DRIVER, **more: Any) -> Json:
    """What goes under a request's `exactly` or in its `firstAvailable`, with its name."""
    amount = {} if more.get("allocationMode") == "All" else {"count": count}
    return (
        {"name": name, "deviceClassName": device_class, "selectors": selectors(select) if select else []}
        | amount
        | more
    )


def _spec(requests: Sequence[Json | list[Json]], more: Json) -> Json:
    listed = [
        {"name": f"any-{index}", "firstAvailable": each}
        if isinstance(each, list)
        else {"name": each["name"], "exactly": {key: value for key, value in each.items() if key != "name"}}
        for index, each in enumerate(requests or [request()])
    ]
    return {"devices": {"requests": listed} | more}


def claim(name: str, *requests: Json | list[Json], namespace: str = "default", **more: Any) -> Json:
    """A list of requests stands for the alternatives of one."""
    return manifest(DRA, "ResourceClaim", name, {"namespace": namespace}, spec=_spec(requests, more))


def claim_template(name: str, *requests: Json | list[Json], namespace: str = "default", **more: Any) -> Json:
    return manifest(DRA, "ResourceClaimTemplate", name, {"namespace": namespace}, spec={"spec": _spec(requests, more)})


def using(*claims: str, template: str = "") -> Json:
    """The part of a pod's spec that names these claims, and one to be made from that template."""
    entries = [{"name": name, "resourceClaimName": name} for name in claims]
    return {"resourceClaims": entries + [{"name": template, "resourceClaimTemplateName": template}] * bool(template)}
