"""Decodes nodes, namespaces, priority classes, pods' owners, disruption budgets and resource quotas."""

import sys
from typing import Any

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, identity
from muster.codec.kind import Kind
from muster.codec.maintenance import decode_window
from muster.codec.quantities import parse_exact, parse_quota, round_all
from muster.codec.selectors import decode_selector
from muster.codec.snapshot_fields import integers, strings, subtrees
from muster.codec.vgpu import REGISTER, decode_cards
from muster.model.cluster import DisruptionBudget, Namespace, Owner, PriorityClass, Quota
from muster.model.errors import InputError
from muster.model.nodes import MaintenanceWindow, Node, Taint
from muster.model.objects import Labels, intern


def decode_node(body: Json) -> Node:
    spec, status = body.get("spec") or EMPTY, body.get("status") or EMPTY
    taints = (Taint(each["key"], each.get("value") or "", each["effect"]) for each in spec.get("taints") or ())
    images = (
        intern((name, image.get("sizeBytes") or 0))
        for image in status.get("images") or ()
        for name in image.get("names") or ()
    )
    annotations = body["metadata"].get("annotations") or EMPTY
    return Node(
        **identity(body),
        allocatable=intern(round_all(parse_exact("status.allocatable", status.get("allocatable")))),
        labels=_labels(body),
        annotations=intern(Labels({key: annotations[key] for key in keys.READ_ON_NODES if key in annotations})),
        taints=tuple(taints),
        cordoned=bool(spec.get("unschedulable")),
        images=tuple(images),
        features=frozenset(status.get("declaredFeatures") or ()),
        maintenance=_maintenance(annotations),
        cards=decode_cards(annotations) if REGISTER in annotations else (),
    )


def _maintenance(annotations: Json) -> MaintenanceWindow | None:
    """A damaged window counts as absent, and `muster maintenance` reports it."""
    try:
        return decode_window(annotations)
    except InputError:
        return None


NODE = Kind(
    "v1",
    "Node",
    "nodes",
    decode_node,
    namespaced=False,
    snapshot_fields={
        "spec": {"unschedulable": bool, "taints": [strings("key value effect")]},
        "status": {"allocatable": Any, "declaredFeatures": [str], "images": [{"names": [str], "sizeBytes": int}]},
    },
)


def _labels(body: Json) -> Labels:
    labels = body["metadata"].get("labels") or EMPTY
    return Labels({sys.intern(key): value for key, value in labels.items()})


def decode_priority_class(body: Json) -> PriorityClass:
    return PriorityClass(
        **identity(body),
        value=body.get("value") or 0,
        is_default=bool(body.get("globalDefault")),
        may_evict=body.get("preemptionPolicy") != "Never",
    )


PRIORITY_CLASS = Kind(
    "scheduling.k8s.io/v1",
    "PriorityClass",
    "priorityclasses",
    decode_priority_class,
    namespaced=False,
    snapshot_fields={"value": int, "globalDefault": bool, "preemptionPolicy": str},
)


def decode_namespace(body: Json) -> Namespace:
    annotations = body["metadata"].get("annotations") or EMPTY
    return Namespace(**identity(body), labels=_labels(body), queue=annotations.get(keys.QUEUE, ""))


NAMESPACE = Kind("v1", "Namespace", "namespaces", decode_namespace, namespaced=False)


def decode_owner(body: Json) -> Owner:
    annotations = body["metadata"].get("annotations") or EMPTY
    return Owner(
        **identity(body),
        api_version=body["apiVersion"],
        kind=body["kind"],
        wants_group=keys.MIN_MEMBER in annotations,
        queue=annotations.get(keys.QUEUE, ""),
    )


OWNERS = (
    Kind("apps/v1", "ReplicaSet", "replicasets", decode_owner, namespaced=True),
    Kind("apps/v1", "StatefulSet", "statefulsets", decode_owner, namespaced=True),
    Kind("apps/v1", "DaemonSet", "daemonsets", decode_owner, namespaced=True),
    Kind("batch/v1", "Job", "jobs", decode_owner, namespaced=True),
)


def decode_disruption_budget(body: Json) -> DisruptionBudget:
    spec, status = body.get("spec") or EMPTY, body.get("status") or EMPTY
    selector = spec.get("selector")
    current = status.get("observedGeneration", 0) >= body["metadata"].get("generation", 0)
    healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
    return DisruptionBudget(
        **identity(body),
        selector=None if selector is None else decode_selector("spec.selector", selector),
        allowed=status.get("disruptionsAllowed", 0) if current else 0,
        counted=frozenset(status.get("disruptedPods") or ()),
        spares_unready=spec.get("unhealthyPodEvictionPolicy") != "AlwaysAllow" and not healthy,
    )


POD_DISRUPTION_BUDGET = Kind(
    "policy/v1",
    "PodDisruptionBudget",
    "poddisruptionbudgets",
    decode_disruption_budget,
    namespaced=True,
    snapshot_fields={
        "spec": {"selector": Any, "unhealthyPodEvictionPolicy": str},
        "status": {
            **integers("observedGeneration currentHealthy desiredHealthy disruptionsAllowed"),
            "disruptedPods": Any,
        },
    },
)


def decode_quota(body: Json) -> Quota:
    spec, status = body.get("spec") or EMPTY, body.get("status") or EMPTY
    if spec.get("scopes") or spec.get("scopeSelector"):
        return Quota(**identity(body))  # It covers only some pods, and a group does not say which it will make.
    hard = parse_quota("spec.hard", status.get("hard") or spec.get("hard"))
    return Quota(**identity(body), hard=hard, used=parse_quota("status.used", status.get("used")))


RESOURCE_QUOTA = Kind(
    "v1",
    "ResourceQuota",
    "resourcequotas",
    decode_quota,
    namespaced=True,
    snapshot_fields={"spec": subtrees("hard scopes scopeSelector"), "status": subtrees("hard used")},
)
