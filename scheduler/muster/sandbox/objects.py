"""Terse builders for Kubernetes objects.

Amounts are keywords: `cpu=2`, `memory="1Gi"`, `gpu=8`, or `**{"example.com/fpga": 1}`.
`spec` is merged over what the builder makes. Pods made together share the label `app`.
"""

from collections.abc import Mapping
from typing import Any

from muster.sandbox.api import Json

SCHEDULING = "scheduling.volcano.sh/v1beta1"
APP = "app"
HOSTNAME = "kubernetes.io/hostname"

# Annotations that tell the stand-in kubelets what a pod does.
RUN_FOR = "sandbox.muster/run-for"
"""Seconds until it succeeds. Without this, it runs until it is told to finish."""
STOP_AFTER = "sandbox.muster/stop-after"
"""Seconds that it takes to stop, once it is deleted."""
STOP_CODE = "sandbox.muster/stop-code"
"""The exit code of its containers, once it is deleted. Without this it is 143, as after an unhandled SIGTERM."""
REJECT = "sandbox.muster/reject"
"""A reason with which its kubelet rejects it, though it fits."""


def amounts(**given: object) -> dict[str, str]:
    return {"nvidia.com/gpu" if name == "gpu" else name: str(value) for name, value in given.items()}


def manifest(api_version: str, kind: str, name: str, metadata: Mapping[str, Any] = {}, **rest: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, **rest}


def namespace(name: str, **metadata: Any) -> Json:
    return manifest("v1", "Namespace", name, metadata)


def priority_class(name: str, value: int, **rest: Any) -> Json:
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **rest)


def queue(name: str, annotations: Mapping[str, str] = {}, **spec: Any) -> Json:
    return manifest(SCHEDULING, "Queue", name, {"annotations": dict(annotations)}, spec=spec)


def node(name: str, *, labels: Mapping[str, str] = {}, spec: Mapping[str, Any] = {}, **room: object) -> Json:
    allocatable = amounts(cpu=4, memory="64Gi", pods=110) | amounts(**room)
    ready = {"type": "Ready", "status": "True"}
    status = {"allocatable": allocatable, "capacity": dict(allocatable), "conditions": [ready]}
    return manifest("v1", "Node", name, {"labels": {HOSTNAME: name, **labels}}, spec=dict(spec), status=status)


def nodes(count: int, name: str = "node", **options: Any) -> list[Json]:
    return [node(f"{name}-{index}", **options) for index in range(count)]


def pod_group(name: str, min_member: int = 1, *, namespace: str = "default", **spec: Any) -> Json:
    return manifest(SCHEDULING, "PodGroup", name, {"namespace": namespace}, spec={"minMember": min_member} | spec)


def pod(
    name: str,
    *,
    namespace: str = "default",
    group: str | None = None,
    scheduler: str = "volcano",
    node: str | None = None,
    priority: str | None = None,
    run_for: float | None = None,
    stop_after: float | None = None,
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    spec: Mapping[str, Any] = {},
    **asks: object,
) -> Json:
    requests = amounts(**asks)
    limits = {name: value for name, value in requests.items() if "/" in name or name.startswith("hugepages-")}
    container = {"name": "main", "image": "busybox", "resources": {"requests": requests, "limits": limits}}
    own_annotations = {"scheduling.k8s.io/group-name": group, RUN_FOR: run_for, STOP_AFTER: stop_after}
    metadata = {
        "namespace": namespace,
        "labels": {APP: group or name, **labels},
        "annotations": {key: str(value) for key, value in own_annotations.items() if value is not None}
        | {**annotations},
    }
    usual = {
        "schedulerName": scheduler,
        "nodeName": node,
        "priorityClassName": priority,
        "restartPolicy": "Never",
    }
    given = {key: value for key, value in usual.items() if value}
    return manifest("v1", "Pod", name, metadata, spec={**given, "containers": [container], **spec})


def pods(name: str, count: int, *, labels: Mapping[str, str] = {}, **options: Any) -> list[Json]:
    shared = {APP: options.get("group") or name, **labels}
    return [pod(f"{name}-{index}", labels=shared, **options) for index in range(count)]


def gang(
    name: str,
    size: int,
    *,
    min_member: int | None = None,
    queue: str = "default",
    namespace: str = "default",
    priority: str | None = None,
    group_spec: Mapping[str, Any] = {},
    **options: Any,
) -> list[Json]:
    """A PodGroup and its pods, all of which must start together unless `min_member` is less."""
    spec = {"queue": queue, **({"priorityClassName": priority} if priority else {}), **group_spec}
    group = pod_group(name, size if min_member is None else min_member, namespace=namespace, **spec)
    return [group, *pods(name, size, group=name, namespace=namespace, priority=priority, **options)]


def deployment(name: str, replicas: int = 1, *, namespace: str = "default", **options: Any) -> Json:
    """Needs the controllers `deployment` and `replicaset`."""
    model = pod(name, **options)
    metadata = {key: model["metadata"][key] for key in ("labels", "annotations")}
    template = {"metadata": metadata, "spec": model["spec"] | {"restartPolicy": "Always"}}
    spec = {"replicas": replicas, "selector": {"matchLabels": metadata["labels"]}, "template": template}
    return manifest("apps/v1", "Deployment", name, {"namespace": namespace}, spec=spec)


def one_to_a_node() -> Json:
    """Options for pods that may not share a node with any other pod made with them."""
    labels = {"exclusive": "true"}
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": labels}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return {"labels": labels, "spec": {"affinity": affinity}}
