"""Lists the kinds that muster reads.

To read a new kind, define its `Kind` beside its decoder and list it here. The daemon and `muster ui` then watch it, and
snapshots keep it. The manifests must also allow the daemon to list and watch it.
"""

from muster.codec import claims, cluster, devices, groups, jobs, native_groups, pods, queues, storage, topology

KINDS = (
    cluster.NODE,
    cluster.NAMESPACE,
    cluster.PRIORITY_CLASS,
    queues.QUEUE,
    jobs.VOLCANO_JOB,
    groups.POD_GROUP,
    pods.POD,
    *cluster.OWNERS,
    cluster.POD_DISRUPTION_BUDGET,
    cluster.RESOURCE_QUOTA,
    storage.PERSISTENT_VOLUME_CLAIM,
    storage.PERSISTENT_VOLUME,
    storage.STORAGE_CLASS,
    storage.CSI_NODE,
    storage.CSI_DRIVER,
    storage.CSI_STORAGE_CAPACITY,
    devices.DEVICE_CLASS,
    devices.RESOURCE_SLICE,
    *devices.DEVICE_TAINT_RULES,
    claims.RESOURCE_CLAIM,
    topology.HYPER_NODE,
    queues.KUBE_BATCH_QUEUE,
    *groups.OTHER_POD_GROUPS,
    *native_groups.NATIVE_POD_GROUPS,
)
"""The kinds that the engine reads."""

BY_NAME = {kind.key: kind for kind in KINDS}
"""Finds the kind of a `Ref`, by its `api_version` and `kind`."""

SNAPSHOT_KINDS = BY_NAME
"""A snapshot holds the kinds that the engine reads."""
