"""Describes Volcano's Jobs and Commands. The engine reads neither, and the controllers parse their JSON themselves."""

from typing import Any

from muster.codec.fields import Json, identity
from muster.codec.kind import Kind
from muster.codec.pods import POD_SPEC_FIELDS
from muster.codec.snapshot_fields import LABELS_AND_ANNOTATIONS, integers, strings, subtrees
from muster.model.objects import Object


def _decode_identity(body: Json) -> Object:
    return Object(**identity(body))


FIXED_SIZE_PLUGINS = ("mpi", "pytorch", "tensorflow")
"""These tell each pod who all its peers are, and the pod then waits for every one of them."""

_TASK_FIELDS = {
    **strings("name topologyPolicy"),
    **integers("replicas minAvailable"),
    **subtrees("dependsOn partitionPolicy"),
    "template": {"metadata": LABELS_AND_ANNOTATIONS, "spec": POD_SPEC_FIELDS},
}

VOLCANO_JOB = Kind(
    "batch.volcano.sh/v1alpha1",
    "Job",
    "jobs",
    _decode_identity,
    namespaced=True,
    optional=True,
    snapshot_fields={
        "spec": {
            # The other plugins are left out. The arguments of `ssh` may hold a private key.
            "plugins": {name: [str] for name in FIXED_SIZE_PLUGINS},
            **strings("schedulerName queue priorityClassName runningEstimate"),
            "minAvailable": int,
            "networkTopology": Any,
            "tasks": [_TASK_FIELDS],
        },
        "status": {"state": strings("phase reason message")},
    },
)
COMMAND = Kind("bus.volcano.sh/v1alpha1", "Command", "commands", _decode_identity, namespaced=True, optional=True)
