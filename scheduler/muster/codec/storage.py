"""Decodes PersistentVolumeClaims, PersistentVolumes, StorageClasses and the objects of CSI drivers."""

from typing import Any

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, controller_of, identity, named
from muster.codec.kind import Kind
from muster.codec.quantities import parse_nanos, rounded
from muster.codec.selectors import decode_node_term, decode_node_terms, decode_selector
from muster.codec.snapshot_fields import RESOURCE_REQUIREMENTS, strings, subtrees
from muster.model.errors import InputError
from muster.model.objects import Labels, intern
from muster.model.selectors import NodeTerm, NodeTerms
from muster.model.storage import (
    SELECTED_NODE,
    CSIDriver,
    CSINode,
    PersistentVolumeClaim,
    PodVolume,
    StorageCapacity,
    StorageClass,
    Traits,
    Volume,
)

_STORAGE = "storage.k8s.io/v1"
_COMMON_FIELDS = strings("storageClassName volumeMode volumeAttributesClassName") | {"accessModes": [str]}
"""The snapshot fields that the specs of claims and volumes share."""
_MIGRATED = (
    # A volume's field, the field in it that names the disk, its provisioner, and the driver that replaced it.
    ("awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)
_DRIVERS = {provisioner: driver for _, _, provisioner, driver in _MIGRATED} | {"kubernetes.io/no-provisioner": ""}


def decode_pod_volumes(body: Json) -> tuple[PodVolume, ...]:
    found: dict[PodVolume, None] = {}
    for volume in body["spec"].get("volumes") or ():
        if source := volume.get("persistentVolumeClaim"):
            found[PodVolume(source["claimName"])] = None
        elif volume.get("ephemeral"):
            found[PodVolume(f"{body['metadata']['name']}-{volume['name']}", ephemeral=True)] = None
    return tuple(found)


def decode_claim(body: Json) -> PersistentVolumeClaim:
    meta, spec = body["metadata"], body.get("spec") or EMPTY
    annotations = meta.get("annotations") or EMPTY
    requests = (spec.get("resources") or EMPTY).get("requests") or EMPTY
    fields = identity(body) | _common_fields(body)
    try:
        fields["size"] = _size("spec.resources.requests.storage", requests.get("storage", 0))
        fields["selector"] = intern(decode_selector("spec.selector", spec.get("selector") or EMPTY))
    except InputError as error:
        fields["validation_error"] = str(error)
    return PersistentVolumeClaim(
        **fields,
        volume=spec.get("volumeName") or "",
        bound=bool(spec.get("volumeName")) and keys.BIND_COMPLETED in annotations,
        lost=(body.get("status") or EMPTY).get("phase") == "Lost",
        selected_node=annotations.get(SELECTED_NODE, ""),
        owner_uid=controller_of(body).get("uid", ""),
    )


PERSISTENT_VOLUME_CLAIM = Kind(
    "v1",
    "PersistentVolumeClaim",
    "persistentvolumeclaims",
    decode_claim,
    namespaced=True,
    written=True,
    snapshot_fields={
        "spec": _COMMON_FIELDS | {"resources": RESOURCE_REQUIREMENTS, "selector": Any, "volumeName": str},
        "status": strings("phase"),
    },
)


def decode_volume(body: Json) -> Volume:
    spec = body.get("spec") or EMPTY
    claim = spec.get("claimRef") or EMPTY
    driver, handle = _source(spec)
    return Volume(
        **identity(body),
        **_common_fields(body),
        labels=intern(Labels(body["metadata"].get("labels") or EMPTY)),
        size=_size("spec.capacity.storage", (spec.get("capacity") or EMPTY).get("storage", 0)),
        nodes=intern(_node_affinity(spec)),
        claim=(claim.get("namespace", ""), claim.get("name", "")) if claim else None,
        claim_uid=claim.get("uid", ""),
        available=(body.get("status") or EMPTY).get("phase") == "Available",
        driver=driver,
        handle=handle,
    )


PERSISTENT_VOLUME = Kind(
    "v1",
    "PersistentVolume",
    "persistentvolumes",
    decode_volume,
    namespaced=False,
    written=True,
    snapshot_fields={
        "spec": {
            **_COMMON_FIELDS,
            **subtrees("capacity nodeAffinity"),
            **{source: strings(disk) for source, disk, _, _ in _MIGRATED},
            "csi": strings("driver volumeHandle"),
            "claimRef": strings("namespace name uid"),
        },
        "status": strings("phase"),
    },
)


def _node_affinity(spec: Json) -> NodeTerms | None:
    """Decodes a volume's node affinity. As in Kubernetes, only labels count, and `matchFields` is ignored."""
    terms = decode_node_terms("spec.nodeAffinity", (spec.get("nodeAffinity") or EMPTY).get("required"))
    return terms and tuple(NodeTerm(term.labels) for term in terms)


def _common_fields(body: Json) -> Json:
    """Decodes the fields that claims and volumes have in common."""
    meta, spec = body["metadata"], body.get("spec") or EMPTY
    traits = Traits(
        (meta.get("annotations") or EMPTY).get(keys.STORAGE_CLASS, spec.get("storageClassName") or ""),
        spec.get("volumeMode") or "Filesystem",
        spec.get("volumeAttributesClassName") or "",
    )
    return {
        "traits": intern(traits),
        "access_modes": intern(frozenset(spec.get("accessModes") or ())),
        "deleting": bool(meta.get("deletionTimestamp")),
    }


def _source(spec: Json) -> tuple[str, str]:
    if csi := spec.get("csi"):
        return csi["driver"], csi["volumeHandle"]
    return next(((driver, spec[field][disk]) for field, disk, _, driver in _MIGRATED if field in spec), ("", ""))


def _size(field: str, quantity: object) -> int:
    return rounded("storage", named(field, parse_nanos, quantity))


def decode_storage_class(body: Json) -> StorageClass:
    topologies = (
        {"matchExpressions": [each | {"operator": "In"} for each in topology.get("matchLabelExpressions") or ()]}
        for topology in body.get("allowedTopologies") or ()
    )
    provisioner = body.get("provisioner") or ""
    return StorageClass(
        **identity(body),
        driver=_DRIVERS.get(provisioner, provisioner),
        binds_late=body.get("volumeBindingMode") == "WaitForFirstConsumer",
        nodes=tuple(decode_node_term("allowedTopologies", term) for term in topologies) or None,
    )


STORAGE_CLASS = Kind(
    _STORAGE,
    "StorageClass",
    "storageclasses",
    decode_storage_class,
    namespaced=False,
    snapshot_fields=strings("provisioner volumeBindingMode") | subtrees("allowedTopologies"),
)


def decode_csi_node(body: Json) -> CSINode:
    drivers = (body.get("spec") or EMPTY).get("drivers") or ()
    counts = ((driver["name"], (driver.get("allocatable") or EMPTY).get("count")) for driver in drivers)
    return CSINode(**identity(body), limits=intern(tuple((name, n) for name, n in counts if n is not None)))


CSI_NODE = Kind(
    _STORAGE,
    "CSINode",
    "csinodes",
    decode_csi_node,
    namespaced=False,
    snapshot_fields={"spec": {"drivers": [{"name": str, "allocatable": {"count": int}}]}},
)


def decode_csi_driver(body: Json) -> CSIDriver:
    return CSIDriver(**identity(body), reports_capacity=bool((body.get("spec") or EMPTY).get("storageCapacity")))


CSI_DRIVER = Kind(
    _STORAGE,
    "CSIDriver",
    "csidrivers",
    decode_csi_driver,
    namespaced=False,
    snapshot_fields={"spec": {"storageCapacity": bool}},
)


def decode_storage_capacity(body: Json) -> StorageCapacity:
    field = "maximumVolumeSize" if "maximumVolumeSize" in body else "capacity"
    return StorageCapacity(
        **identity(body),
        storage_class=body.get("storageClassName") or "",
        nodes=decode_selector("nodeTopology", body.get("nodeTopology")),
        largest=_size(field, body[field]) if field in body else None,
    )


CSI_STORAGE_CAPACITY = Kind(
    _STORAGE,
    "CSIStorageCapacity",
    "csistoragecapacities",
    decode_storage_capacity,
    namespaced=True,
    snapshot_fields=subtrees("capacity maximumVolumeSize nodeTopology") | strings("storageClassName"),
)
