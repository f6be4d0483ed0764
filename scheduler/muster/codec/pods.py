"""Decodes pods."""

import contextlib
import sys
from typing import Annotated, Any

import msgspec

from muster.codec import annotations as keys
from muster.codec import vgpu
from muster.codec.claims import decode_container_requests, decode_pod_claims
from muster.codec.fields import EMPTY, Json, clamp_seconds, controller_of, duration, flag, identity, parse_time
from muster.codec.groups import decode_hold, decode_topology, recorded_time
from muster.codec.kind import Kind
from muster.codec.requests import effective_requests
from muster.codec.rules import decode_rules
from muster.codec.snapshot_fields import RESOURCE_REQUIREMENTS, integers, strings, subtrees
from muster.codec.storage import decode_pod_volumes
from muster.model.cluster import Owner
from muster.model.errors import InputError
from muster.model.limits import RESOURCE_NAMES
from muster.model.objects import Labels, Ref, intern
from muster.model.pods import Pod, PodPhase, Shape
from muster.model.rules import NO_RULES, Strategy

_PHASES = {phase.value: phase for phase in PodPhase}
_OLDER_GPU_SHARING = "volcano.sh/gpu-"


def decode_pod(body: Json) -> Pod:
    """Decodes a pod. An invalid one keeps its node and its requests, because it may be running all the same."""
    meta, spec, status = body["metadata"], body["spec"], body.get("status") or EMPTY
    labels, annotations = meta.get("labels") or EMPTY, meta.get("annotations") or EMPTY
    merged = labels | annotations
    requests = effective_requests(spec, status)
    fields = identity(body) | _status(status)
    deadline, grace = spec.get("activeDeadlineSeconds"), spec.get("terminationGracePeriodSeconds")
    rules, asks_for_vgpu, wanted_cards = NO_RULES, not vgpu.RESOURCES.isdisjoint(requests), None
    try:
        wanted_cards = vgpu.decode_request(spec, annotations) if asks_for_vgpu else None
        if wanted_cards and spec.get("nodeName"):
            fields |= vgpu.decode_assigned(annotations, status, wanted_cards)
        rules = decode_rules(body)
        if not spec.get("nodeName"):
            fields["container_requests"] = decode_container_requests(spec)
        if len(requests) > RESOURCE_NAMES:
            raise InputError(f"asks for {len(requests)} resources, and the limit is {RESOURCE_NAMES}")
        if not keys.READ_ON_PODS.isdisjoint(merged):
            fields |= _annotation_fields(merged, labels)
            if keys.STRATEGY_TYPE in annotations:
                rules = intern(msgspec.structs.replace(rules, strategy=_strategy(annotations)))
    except InputError as error:
        fields["validation_error"] = str(error)
    if spec.get("nodeName"):
        fields |= decode_bind_records(annotations)
    fields["namespace"] = sys.intern(fields["namespace"])
    return Pod(
        **fields,
        shape=intern(
            Shape(vgpu.on_all_cards(requests, wanted_cards) if asks_for_vgpu else requests, rules, wanted_cards)
        ),
        labels=intern(Labels({sys.intern(key): value for key, value in labels.items()})),
        volumes=decode_pod_volumes(body),
        claims=decode_pod_claims(spec, status) if spec.get("resourceClaims") else (),
        extended_claim=(status.get("extendedResourceClaimStatus") or EMPTY).get("resourceClaimName", ""),
        scheduler=sys.intern(spec.get("schedulerName") or "default-scheduler"),
        node=sys.intern(spec.get("nodeName") or ""),
        nominated_node="" if spec.get("nodeName") else status.get("nominatedNodeName") or "",
        group=annotations.get(keys.GROUP) or labels.get(keys.COSCHEDULING_GROUP) or _native_group(spec),
        task=sys.intern(merged.get(keys.TASK, "")),
        queue=annotations.get(keys.QUEUE, ""),
        owner=_owner(controller_of(body), fields["namespace"]),
        gates=tuple(gate["name"] for gate in spec.get("schedulingGates") or ()),
        unsupported="" if spec.get("nodeName") else _unsupported(spec, requests, annotations),
        priority=spec.get("priority") or 0,
        priority_class=spec.get("priorityClassName") or "",
        may_evict=spec.get("preemptionPolicy") != "Never",
        preemptable=flag(merged, keys.PREEMPTABLE, default=True),
        run_limit=None if deadline is None else clamp_seconds(deadline),
        restarts_always=spec.get("restartPolicy", "Always") == "Always",
        grace=30 if grace is None else clamp_seconds(grace),
        deletion_timestamp=parse_time(meta.get("deletionTimestamp")),
    )


_CONTAINER_FIELDS = strings("name image restartPolicy")
_CONTAINER_FIELDS |= {"resources": RESOURCE_REQUIREMENTS, "ports": [strings("protocol hostIP") | {"hostPort": int}]}
_CONTAINER_FIELDS |= {"restartPolicyRules": [strings("action")], "volumeMounts": [{"bindMountOptions": [str]}]}
_VOLUME_FIELDS = {
    "name": str,
    "persistentVolumeClaim": strings("claimName"),
    "ephemeral": {"volumeClaimTemplate": {}},
    "awsElasticBlockStore": strings("volumeID"),
    "gcePersistentDisk": {"pdName": str, "readOnly": bool},
    "iscsi": {"iqn": str, "readOnly": bool},
    "rbd": strings("pool image") | {"monitors": [str], "readOnly": bool},
}
POD_SPEC_FIELDS = {
    **strings("schedulerName nodeName priorityClassName preemptionPolicy restartPolicy"),
    **integers("priority activeDeadlineSeconds terminationGracePeriodSeconds"),
    **subtrees("nodeSelector affinity topologySpreadConstraints overhead schedulingGroup workloadRef"),
    "hostNetwork": bool,
    "hostUsers": bool,
    "containers": [_CONTAINER_FIELDS],
    "initContainers": [_CONTAINER_FIELDS],
    "resources": RESOURCE_REQUIREMENTS,
    "resourceClaims": [strings("name resourceClaimName resourceClaimTemplateName")],
    "schedulingGates": [strings("name")],
    "tolerations": [strings("key operator value effect")],
    "volumes": [_VOLUME_FIELDS],
}
_CONTAINER_STATUS_FIELDS = {"name": str, "resources": RESOURCE_REQUIREMENTS, "allocatedResources": Any}
_CONTAINER_STATUS_FIELDS |= {"restartCount": int, "state": {"terminated": strings("startedAt")}}
_STATUS_FIELDS = strings("phase reason startTime nominatedNodeName") | {
    "conditions": [strings("type status reason message")],
    "resources": RESOURCE_REQUIREMENTS,
    "allocatedResources": Any,
    "containerStatuses": [_CONTAINER_STATUS_FIELDS],
    "initContainerStatuses": [_CONTAINER_STATUS_FIELDS],
    "resourceClaimStatuses": [strings("name resourceClaimName")],
    "extendedResourceClaimStatus": strings("resourceClaimName"),
}

POD = Kind(
    "v1",
    "Pod",
    "pods",
    decode_pod,
    namespaced=True,
    written=True,
    snapshot_fields={"spec": POD_SPEC_FIELDS, "status": _STATUS_FIELDS},
)


def decode_bind_records(annotations: Json) -> Json:
    """Decodes what a bind writes on a pod. A damaged annotation counts as absent."""
    fields: Json = {
        "bound_by_us": keys.BOUND_BY in annotations,
        "placed_in": sys.intern(annotations.get(keys.PLACED_IN, "")),
        "borrows": keys.BORROWS in annotations,
        "has_turn": keys.HAS_TURN in annotations,
        "supersedes": recorded_time(annotations, keys.SUPERSEDES) if keys.SUPERSEDES in annotations else None,
    }
    if keys.LENT_FOR in annotations:
        with contextlib.suppress(InputError):
            fields["lent_for"] = duration(annotations, keys.LENT_FOR)
    return fields


def _status(status: Json) -> Json:
    phase = _PHASES.get(effective_phase(status), PodPhase.UNKNOWN)
    fields: Json = {"phase": phase, "started": parse_time(status.get("startTime"))}
    if phase is PodPhase.FAILED:
        fields["failure"] = status.get("reason") or ""
        fields["has_run"] = not was_rejected(status)
    else:
        fields["has_run"] = phase is not PodPhase.PENDING
    for condition in status.get("conditions") or ():
        if condition["type"] == "Ready":
            fields["ready"] = condition["status"] == "True"
        elif condition["type"] == "PodScheduled" and condition["status"] == "False":
            fields["scheduled_condition"] = intern((condition.get("reason", ""), condition.get("message", "")))
    return fields


def effective_phase(status: Json) -> str:
    """Returns a pod's phase. One that exited 0 because its node was shutting down has not done its work, and failed."""
    phase: str = status.get("phase", "Pending")
    return "Failed" if phase == "Succeeded" and status.get("reason") == "Terminated" else phase


def was_rejected(status: Json) -> bool:
    """Returns whether a failed pod never ran. A kubelet that rejects a pod gives a reason, and starts no container."""
    if status.get("reason") in (None, "", "DeadlineExceeded"):
        return False
    return not any(
        each.get("restartCount") or each.get("state", EMPTY).get("terminated", EMPTY).get("startedAt")
        for each in status.get("containerStatuses") or ()
    )


def _annotation_fields(merged: Json, labels: Json) -> Json:
    """Decodes the settings that a pod can give in annotations. Few pods give any."""
    fields: Json = {
        "cooldown": duration(merged | labels, keys.COOLDOWN) or 0.0,
        "patience": duration(merged, *keys.SLA_WAITING_TIME),
        "hold": decode_hold(merged),
        "is_held": flag(merged, keys.HELD, default=False),
        "prefers_numa": merged.get(keys.NUMA_POLICY) == "best-effort",
    }
    if keys.TASK_PRIORITY in merged:
        fields["task_priority"] = _integer(merged, keys.TASK_PRIORITY)
    if keys.TOPOLOGY_MODE in merged or keys.TOPOLOGY_TIER in merged:
        tier = _integer(merged, keys.TOPOLOGY_TIER) if keys.TOPOLOGY_TIER in merged else None
        limit = {"mode": merged.get(keys.TOPOLOGY_MODE), "highestTierAllowed": tier}
        fields["topology"] = decode_topology("volcano.sh/network-topology", limit)
    return fields


def _strategy(annotations: Json) -> Strategy:
    if (kind := annotations[keys.STRATEGY_TYPE]) not in ("MostAllocated", "LeastAllocated"):
        raise InputError(f"{keys.STRATEGY_TYPE}: {kind!r:.60} is neither MostAllocated nor LeastAllocated")
    text = annotations.get(keys.STRATEGY_WEIGHTS) or '{"cpu": 1, "memory": 1}'
    try:
        weights = msgspec.json.decode(text, type=dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e9)]])
    except msgspec.DecodeError as error:
        raise InputError(f"{keys.STRATEGY_WEIGHTS}: {error}") from None
    return Strategy(kind == "MostAllocated", tuple(sorted(weights.items())))


def _integer(merged: Json, key: str) -> int:
    try:
        return int(merged[key])
    except ValueError:
        raise InputError(f"{key}: {merged[key]!r:.60} is not a whole number") from None


def _owner(owner: Json, namespace: str) -> Ref | None:
    if owner and (owner["apiVersion"], owner["kind"]) in Owner.KINDS:
        return intern(Ref(owner["apiVersion"], owner["kind"], namespace, owner["name"], owner["uid"]))
    return None


def _native_group(spec: Json) -> str:
    return (spec.get("schedulingGroup") or EMPTY).get("podGroupName") or ""


def _unsupported(spec: Json, requests: Json, annotations: Json) -> str:
    if spec.get("workloadRef"):
        return "belongs to a Workload of Kubernetes 1.35, and muster serves only the PodGroups of later versions"
    if spec.get("schedulingGroup") and not _native_group(spec):
        return "belongs to a kind of scheduling group that muster does not serve"
    for name in requests:
        if name.startswith(_OLDER_GPU_SHARING):
            return f"asks for {name}, and of Volcano's ways to share a GPU muster has only vGPU"
        if name in vgpu.RESOURCES and (lack := vgpu.unsupported(spec, annotations)):
            return lack
    if (policy := annotations.get(keys.NUMA_POLICY, "none")) not in ("", "none", "best-effort"):
        return f"asks for the NUMA policy {policy:.40}, and muster does not place by NUMA node"
    return ""
