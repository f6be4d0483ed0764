"""The kinds of object that the engine reads."""

from collections.abc import Callable
from dataclasses import dataclass

from muster.codec import cluster, storage
from muster.codec.fields import Json, identity
from muster.codec.groups import decode_group
from muster.codec.pods import decode_pod
from muster.codec.queues import decode_queue
from muster.codec.topology import decode_hypernode
from muster.model.errors import InputError
from muster.model.groups import KUBE_BATCH, SCHEDULER_PLUGINS, VOLCANO
from muster.model.objects import Object, Ref


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool
    decoder: Callable[[Json], Object]
    optional: bool = False
    """Its CRD may be absent, and may appear at any time."""

    def decode(self, body: Json) -> Object:
        """Most mistakes come back as the object's `validation_error`. What is left raises `InputError`.

        The items of a listing have no `apiVersion` or `kind`, so those are filled in.
        """
        body["apiVersion"], body["kind"] = self.api_version, self.name
        try:
            return self.decoder(body)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"is not a well-formed {self.name} ({type(error).__name__}: {error})") from error

    def ref(self, body: Json) -> Ref:
        fields = identity(body)
        return Ref(self.api_version, self.name, fields["namespace"], fields["name"], fields["uid"])


_STORAGE = "storage.k8s.io/v1"

KINDS = (
    Kind("v1", "Node", "nodes", False, cluster.decode_node),
    Kind("v1", "Namespace", "namespaces", False, cluster.decode_namespace),
    Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False, cluster.decode_priority_class),
    Kind(VOLCANO, "Queue", "queues", False, decode_queue),
    Kind(VOLCANO, "PodGroup", "podgroups", True, decode_group),
    Kind("v1", "Pod", "pods", True, decode_pod),
    Kind("apps/v1", "ReplicaSet", "replicasets", True, cluster.decode_owner),
    Kind("apps/v1", "StatefulSet", "statefulsets", True, cluster.decode_owner),
    Kind("apps/v1", "DaemonSet", "daemonsets", True, cluster.decode_owner),
    Kind("batch/v1", "Job", "jobs", True, cluster.decode_owner),
    Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", True, cluster.decode_disruption_budget),
    Kind("v1", "ResourceQuota", "resourcequotas", True, cluster.decode_quota),
    Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True, storage.decode_claim),
    Kind("v1", "PersistentVolume", "persistentvolumes", False, storage.decode_volume),
    Kind(_STORAGE, "StorageClass", "storageclasses", False, storage.decode_storage_class),
    Kind(_STORAGE, "CSINode", "csinodes", False, storage.decode_csi_node),
    Kind(_STORAGE, "CSIDriver", "csidrivers", False, storage.decode_csi_driver),
    Kind(_STORAGE, "CSIStorageCapacity", "csistoragecapacities", True, storage.decode_storage_capacity),
    Kind("topology.volcano.sh/v1alpha1", "HyperNode", "hypernodes", False, decode_hypernode, optional=True),
    Kind(KUBE_BATCH[0], "Queue", "queues", False, decode_queue, optional=True),
    *(
        Kind(dialect, "PodGroup", "podgroups", True, decode_group, optional=True)
        for dialect in (*KUBE_BATCH, SCHEDULER_PLUGINS)
    ),
)

BY_NAME = {(kind.api_version, kind.name): kind for kind in KINDS}
"""Finds the kind of a `Ref`, by its `api_version` and `kind`."""
