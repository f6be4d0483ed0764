"""Decodes and encodes Kubernetes' own PodGroups. They have no phase, and only one condition is the scheduler's."""

from msgspec.structs import replace

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, format_time
from muster.codec.groups import decode_group
from muster.codec.kind import Kind
from muster.codec.snapshot_fields import strings, subtrees
from muster.model.groups import NATIVE, GroupCondition, GroupStatus, PodGroup, TopologyLimit
from muster.model.objects import Time

_CONDITION = dict(zip(NATIVE, ("PodGroupInitiallyScheduled", "PodGroupScheduled"), strict=True))
_SCHEDULED, _UNSCHEDULABLE = "Scheduled", "Unschedulable"


def decode_native_group(body: Json) -> PodGroup:
    """The basic policy makes a gang with a minimum of one, whose members start one by one."""
    spec, meta = body.get("spec") or EMPTY, body["metadata"]
    policy = spec.get("schedulingPolicy") or EMPTY
    stated = {
        "minMember": (policy.get("gang") or EMPTY).get("minCount"),
        "queue": (meta.get("annotations") or EMPTY).get(keys.QUEUE),
        "priorityClassName": spec.get("priorityClassName"),
    }
    group = decode_group({"apiVersion": body["apiVersion"], "metadata": meta, "spec": stated})
    topology = (spec.get("schedulingConstraints") or EMPTY).get("topology") or ()
    disruption = spec.get("disruptionMode") or ""
    return replace(
        group,
        topology=TopologyLimit(tier=1, label=topology[0]["key"]) if topology else None,
        evicted_together=disruption == "PodGroup" or (isinstance(disruption, dict) and "all" in disruption),
        status=GroupStatus(condition=_condition(body)),
        validation_error=group.validation_error or _unserved(spec, policy, len(topology)),
    )


NATIVE_POD_GROUPS = tuple(
    Kind(
        dialect,
        "PodGroup",
        "podgroups",
        decode_native_group,
        namespaced=True,
        written=True,
        optional=True,
        snapshot_fields={
            "spec": subtrees("schedulingPolicy schedulingConstraints disruptionMode")
            | strings("priorityClassName parentCompositePodGroupName"),
            "status": {"conditions": [strings("type status reason message")]},
        },
    )
    for dialect in NATIVE
)


def _unserved(spec: Json, policy: Json, topology_keys: int) -> str:
    if parent := spec.get("parentCompositePodGroupName"):
        return f"it is part of the CompositePodGroup {parent}, and muster does not serve that kind"
    if policy.keys() not in ({"gang"}, {"basic"}):
        return "spec.schedulingPolicy: muster serves only the policies gang and basic"
    return "spec.schedulingConstraints.topology: muster serves only one key" if topology_keys > 1 else ""


def _condition(body: Json) -> GroupCondition | None:
    for each in (body.get("status") or EMPTY).get("conditions") or ():
        if each["type"] == _CONDITION[body["apiVersion"]]:
            kind = _SCHEDULED if each["status"] == "True" else _UNSCHEDULABLE
            return GroupCondition(kind, kind, each.get("message") or "")
    return None


def as_stored_natively(group: PodGroup, status: GroupStatus) -> GroupStatus:
    """Once the condition is true, it stays so."""
    old, new = group.status.condition, status.condition
    if new is None or (old and old.type == _SCHEDULED):
        return group.status
    return GroupStatus(condition=replace(new, reason=new.type))


def encode_native_status(group: PodGroup, now: Time) -> Json:
    if (condition := group.status.condition) is None:
        return {}
    written = {
        "type": _CONDITION[group.dialect],
        "status": str(condition.type == _SCHEDULED),
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": format_time(now),
    }
    return {"conditions": [written]}
