"""The fields that scheduling reads. Whatever is not listed here never enters a snapshot."""

import functools
import typing
from typing import Any

import msgspec

from muster.codec import annotations as keys
from muster.codec.fields import Json
from muster.codec.kinds import KINDS, Kind
from muster.model.storage import SELECTED_NODE

KindName = tuple[str, str]
"""An apiVersion and a kind."""

JOB: KindName = ("batch.volcano.sh/v1alpha1", "Job")
PLURALS: dict[KindName, str] = {(kind.api_version, kind.name): kind.plural for kind in KINDS} | {JOB: "jobs"}

UNIMPLEMENTED_ANNOTATIONS = (
    "volcano.sh/jdb-max-unavailable",
    "volcano.sh/jdb-min-available",
    "volcano.sh/revocable-zone",
    "volcano.sh/task-topology-affinity",
    "volcano.sh/task-topology-anti-affinity",
    "volcano.sh/task-topology-task-order",
)
"""Volcano schedules by these and we do not. They are kept so that their use can be pointed out."""

ANNOTATIONS = (
    *(value for name, value in vars(keys).items() if name.isupper() and isinstance(value, str)),
    *keys.PATIENCE,
    *UNIMPLEMENTED_ANNOTATIONS,
    SELECTED_NODE,
    "pv.kubernetes.io/bind-completed",
    "volume.beta.kubernetes.io/storage-class",
)


def _texts(names: str) -> Json:
    return dict.fromkeys(names.split(), str)


def _numbers(names: str) -> Json:
    return dict.fromkeys(names.split(), int)


def _whole(names: str) -> Json:
    """Amounts, selectors and the like, which the codecs check for themselves."""
    return dict.fromkeys(names.split(), Any)


_MARKS = {"labels": dict[str, str], "annotations": dict.fromkeys(ANNOTATIONS, str)}
_METADATA = _MARKS | _texts("name namespace uid resourceVersion creationTimestamp deletionTimestamp")
_METADATA |= {
    "generation": int,
    "ownerReferences": [_texts("apiVersion kind name uid") | {"controller": bool}],
}

_RESOURCES = _whole("requests limits")
_CONTAINER = _texts("name image restartPolicy")
_CONTAINER |= {"resources": _RESOURCES, "ports": [_texts("protocol hostIP") | {"hostPort": int}]}
_VOLUME = {
    "name": str,
    "persistentVolumeClaim": _texts("claimName"),
    "ephemeral": {"volumeClaimTemplate": {}},
    "awsElasticBlockStore": _texts("volumeID"),
    "gcePersistentDisk": {"pdName": str, "readOnly": bool},
    "iscsi": {"iqn": str, "readOnly": bool},
    "rbd": _texts("pool image") | {"monitors": [str], "readOnly": bool},
}
_POD_SPEC = {
    **_texts("schedulerName nodeName priorityClassName preemptionPolicy restartPolicy"),
    **_numbers("priority activeDeadlineSeconds terminationGracePeriodSeconds"),
    **_whole("nodeSelector affinity topologySpreadConstraints overhead"),
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "resources": _RESOURCES,
    "resourceClaims": [_texts("name")],
    "schedulingGates": [_texts("name")],
    "tolerations": [_texts("key operator value effect")],
    "volumes": [_VOLUME],
}
_CONTAINER_STATUS = {"name": str, "resources": _RESOURCES, "allocatedResources": Any}
_CONTAINER_STATUS |= {"state": {"terminated": _texts("startedAt")}}
_POD_STATUS = _texts("phase reason startTime") | {
    "conditions": [_texts("type status reason message")],
    "containerStatuses": [_CONTAINER_STATUS],
    "initContainerStatuses": [_CONTAINER_STATUS],
}
_VOLUME_TERMS = _texts("storageClassName volumeMode volumeAttributesClassName") | {"accessModes": [str]}
_TASK = _texts("name topologyPolicy") | _numbers("replicas minAvailable") | _whole("dependsOn partitionPolicy")

_FIELDS: dict[str | KindName, Json] = {
    "Node": {
        "spec": {"unschedulable": bool, "taints": [_texts("key value effect")]},
        "status": {"allocatable": Any, "images": [{"names": [str], "sizeBytes": int}]},
    },
    "Pod": {"spec": _POD_SPEC, "status": _POD_STATUS},
    "PriorityClass": {"value": int, "globalDefault": bool, "preemptionPolicy": str},
    "Queue": {
        "spec": _whole("weight priority capability deserved guarantee affinity extendClusters")
        | _texts("parent type dequeueStrategy")
        | {"reclaimable": bool},
        "status": _numbers("pending inqueue running unknown completed") | {"state": str, "allocated": Any},
    },
    "PodGroup": {
        "spec": _whole("minMember minTaskMember minResources networkTopology subGroupPolicy")
        | _texts("queue priorityClassName"),
        "status": _numbers("running succeeded failed")
        | {"phase": str, "conditions": [_texts("type reason message lastTransitionTime")]},
    },
    "HyperNode": {"spec": _whole("tier members") | _texts("tierName"), "status": _numbers("nodeCount")},
    "PodDisruptionBudget": {
        "spec": {"selector": Any, "unhealthyPodEvictionPolicy": str},
        "status": _numbers("observedGeneration currentHealthy desiredHealthy disruptionsAllowed")
        | _whole("disruptedPods"),
    },
    "ResourceQuota": {"spec": _whole("hard scopes scopeSelector"), "status": _whole("hard used")},
    "PersistentVolumeClaim": {
        "spec": _VOLUME_TERMS | {"resources": _RESOURCES, "selector": Any, "volumeName": str},
        "status": _texts("phase"),
    },
    "PersistentVolume": {
        "spec": {
            **_VOLUME_TERMS,
            **_whole("capacity nodeAffinity"),
            **{source: _texts("volumeID") for source in ("awsElasticBlockStore", "cinder", "portworxVolume")},
            "azureDisk": _texts("diskURI"),
            "gcePersistentDisk": _texts("pdName"),
            "csi": _texts("driver volumeHandle"),
            "claimRef": _texts("namespace name uid"),
        },
        "status": _texts("phase"),
    },
    "StorageClass": _texts("provisioner volumeBindingMode") | _whole("allowedTopologies"),
    "CSINode": {"spec": {"drivers": [{"name": str, "allocatable": {"count": int}}]}},
    "CSIDriver": {"spec": {"storageCapacity": bool}},
    "CSIStorageCapacity": _whole("capacity maximumVolumeSize nodeTopology") | _texts("storageClassName"),
    # Not its plugins, whose arguments may hold a private key.
    JOB: {
        "spec": _texts("schedulerName queue priorityClassName runningEstimate")
        | {"minAvailable": int, "networkTopology": Any}
        | {"tasks": [_TASK | {"template": {"metadata": _MARKS, "spec": _POD_SPEC}}]},
        "status": {"state": _texts("phase reason message")},
    },
}


def name_of(kind: Kind) -> KindName:
    return kind.api_version, kind.name


@functools.cache
def _type(kind: KindName) -> Any:
    return _as_type({"metadata": _METADATA} | _FIELDS.get(kind, _FIELDS.get(kind[1], {})))


def _as_type(fields: object) -> Any:
    """As a type for msgspec, which then skips the rest while it parses, and never builds it."""
    if isinstance(fields, dict):
        members = {name: _as_type(each) | None for name, each in fields.items()}
        return typing.cast(Any, typing.TypedDict)("Fields", members, total=False)
    if isinstance(fields, list):
        return typing.cast(Any, list)[_as_type(fields[0])]
    return fields


@functools.cache
def _decoder(kind: KindName) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_type(kind))


def parse(kind: KindName, encoded: bytes | msgspec.Raw) -> Json:
    """An object's JSON, pruned. Raises `msgspec.ValidationError`, which names the field."""
    body: Json = _decoder(kind).decode(encoded)
    return body


def prune(kind: KindName, body: Json) -> Json:
    """A pruned copy. Raises `msgspec.ValidationError`, which names the field."""
    pruned: Json = msgspec.convert(body, _type(kind))
    return pruned
