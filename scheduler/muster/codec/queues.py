"""Decodes and encodes the Queues of Volcano and kube-batch."""

import contextlib
from dataclasses import replace
from typing import Any

import msgspec

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, duration, identity, whole_number
from muster.codec.kind import Kind
from muster.codec.policy import decode_policy
from muster.codec.quantities import parse_resources
from muster.codec.snapshot_fields import integers, strings, subtrees
from muster.model.errors import InputError
from muster.model.groups import KUBE_BATCH, VOLCANO
from muster.model.queues import OPEN, ROOT, NodeGroups, Queue, QueueStatus
from muster.model.resources import CPU, MEMORY, NOTHING, Resources, format_quantity

_COUNTS = ("pending", "inqueue", "running", "unknown", "completed")


def decode_queue(body: Json) -> Queue:
    """Decodes a Queue. An invalid one keeps its place in the tree, and its status."""
    spec, status = body.get("spec") or EMPTY, body.get("status") or EMPTY
    annotations = body["metadata"].get("annotations") or EMPTY
    fields = identity(body)
    fields["policy"], fields["policy_errors"] = decode_policy(annotations)
    fields["states_protection"] = keys.PROTECT in annotations
    try:
        fields |= _settings(spec, annotations)
    except InputError as error:
        fields["validation_error"] = str(error)
    ignored = [f"spec.{name}" for name in ("extendClusters", "type") if spec.get(name) not in (None, [], "", "kube")]
    if spec.get("dequeueStrategy") == "fifo":
        ignored.append("spec.dequeueStrategy: fifo")
    if annotations.get(keys.DRF_HIERARCHY):
        try:
            fields["hierarchy"] = _hierarchy(annotations)
        except InputError as error:
            fields["policy_errors"] += (str(error),)
    return Queue(
        **fields,
        dialect=body.get("apiVersion", VOLCANO),
        parent="" if fields["name"] == ROOT else str(spec.get("parent") or ROOT),
        reclaimable=spec.get("reclaimable") is not False,
        ignored=tuple(ignored),
        state=status.get("state") or "",
        status=QueueStatus(_allocated(status), *(status.get(name) or 0 for name in _COUNTS)),
    )


QUEUE = Kind(
    VOLCANO,
    "Queue",
    "queues",
    decode_queue,
    namespaced=False,
    snapshot_fields={
        "spec": {
            **subtrees("weight priority capability deserved guarantee affinity extendClusters"),
            **strings("parent type dequeueStrategy"),
            "reclaimable": bool,
        },
        "status": integers("pending inqueue running unknown completed") | {"state": str, "allocated": Any},
    },
)
KUBE_BATCH_QUEUE = replace(QUEUE, api_version=KUBE_BATCH[0], optional=True)


def _settings(spec: Json, annotations: Json) -> Json:
    affinity, allowed = spec.get("affinity") or EMPTY, annotations.get(keys.ALLOWED_NAMESPACES)
    capability = parse_resources("spec.capability", spec.get("capability"))
    return {
        "weight": max(whole_number("spec.weight", spec.get("weight"), 1), 1),
        "priority": whole_number("spec.priority", spec.get("priority"), 0),
        # Volcano reads no cpu or no memory as no limit.
        "capability": Resources({name: n for name, n in capability.items() if n or name not in (CPU, MEMORY)}),
        "deserved": parse_resources("spec.deserved", spec.get("deserved")),
        "guarantee": parse_resources("spec.guarantee.resource", (spec.get("guarantee") or EMPTY).get("resource")),
        "affinity": _node_groups(affinity.get("nodeGroupAffinity")),
        "anti_affinity": _node_groups(affinity.get("nodeGroupAntiAffinity")),
        "node_group_limits": _node_group_limits(annotations.get(keys.NODE_GROUP_LIMITS)),
        "allowed_namespaces": None if allowed is None else frozenset(allowed.replace(",", " ").split()),
        "short_limit": duration(annotations, keys.SHORT_LIMIT),
    }


def _node_groups(listed: Json | None) -> NodeGroups | None:
    if listed is None:
        return None
    return NodeGroups(
        frozenset(listed.get("requiredDuringSchedulingIgnoredDuringExecution") or ()),
        frozenset(listed.get("preferredDuringSchedulingIgnoredDuringExecution") or ()),
    )


def _node_group_limits(text: str | None) -> tuple[tuple[str, Resources], ...]:
    try:
        limits = msgspec.json.decode(text or "{}", type=dict[str, dict[str, str | float | int]])
    except msgspec.DecodeError as error:
        raise InputError(f"{keys.NODE_GROUP_LIMITS}: {error}") from None
    return tuple((name, parse_resources(f"{keys.NODE_GROUP_LIMITS}.{name}", each)) for name, each in limits.items())


def _allocated(status: Json) -> Resources:
    with contextlib.suppress(InputError):
        return Resources({name: n for name, n in parse_resources("", status.get("allocated")).items() if n})
    return NOTHING


def encode_status(queue: Queue, status: QueueStatus, stale: frozenset[str]) -> Json:
    """Encodes a status as a merge patch. It zeroes the `stale` resources, which the queue no longer uses."""
    amounts = {
        name: format_quantity(name, status.allocated[name]) for name in (CPU, MEMORY, *sorted(stale), *status.allocated)
    }
    body: Json = {"allocated": amounts} | {name: getattr(status, name) for name in _COUNTS}
    if queue.state:
        return {"status": body}
    # The version keeps this from reopening a queue that was closed a moment ago.
    return {"metadata": {"resourceVersion": str(queue.version)}, "status": body | {"state": OPEN}}


def _hierarchy(annotations: Json) -> tuple[tuple[str, float], ...]:
    """Decodes `root/science/dev` and `100/50/20`. The root is left out, whether it is written or not."""
    names = annotations[keys.DRF_HIERARCHY].split("/")
    stated = annotations.get(keys.DRF_HIERARCHY_WEIGHTS) or "/".join("1" * len(names))
    try:
        levels = [(name, float(weight)) for name, weight in zip(names, stated.split("/"), strict=True)]
    except ValueError:
        levels = []
    if not levels or not all(0 < weight <= 1e9 for _, weight in levels):
        raise InputError(f"{keys.DRF_HIERARCHY_WEIGHTS}: {stated!r:.60} is not one positive number for each level")
    return tuple(levels[1:] if names[0] == ROOT else levels)
