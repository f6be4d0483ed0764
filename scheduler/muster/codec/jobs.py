"""Describes Volcano's Jobs, and the kinds that act on them. The engine reads only a Job's templates."""

from typing import Any

from msgspec.structs import replace

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, identity, whole_number
from muster.codec.kind import Kind
from muster.codec.pods import POD_SPEC_FIELDS, decode_pod
from muster.codec.snapshot_fields import LABELS_AND_ANNOTATIONS, integers, strings, subtrees
from muster.model.errors import InputError
from muster.model.jobs import Job, TaskTemplate
from muster.model.objects import Object


def decode_job(body: Json) -> Job:
    """Decodes a Job's templates. A Job with a mistake in them has none, and its controller reports the mistake."""
    try:
        tasks = (body.get("spec") or EMPTY).get("tasks") or ()
        templates = tuple(_template(body["metadata"], task, index) for index, task in enumerate(tasks))
    except (InputError, AttributeError, KeyError, TypeError, ValueError):
        templates = ()
    return Job(**identity(body), templates=templates)


def _template(job: Json, task: Json, index: int) -> TaskTemplate:
    """Claims are left out, since those that a Job or a pod makes for itself may not exist yet."""
    name, template = task.get("name") or f"default{index}", task["template"]
    own = template.get("metadata") or EMPTY
    labels = (own.get("labels") or EMPTY) | {keys.JOB_NAME: job["name"], keys.TASK: name}
    metadata = {"name": f"{job['name']}-{name}", "namespace": job.get("namespace", ""), "labels": labels}
    pod = decode_pod({"metadata": metadata | {"annotations": own.get("annotations")}, "spec": template["spec"]})
    waits = bool((task.get("dependsOn") or EMPTY).get("name"))
    return TaskTemplate(replace(pod, volumes=()), whole_number("replicas", task.get("replicas"), 0), waits)


def _decode_identity(body: Json) -> Object:
    return Object(**identity(body))


FIXED_SIZE_PLUGINS = ("mpi", "pytorch", "tensorflow")
"""These tell each pod who all its peers are, and the pod then waits for every one of them."""

_FLOW_VERSION = "flow.volcano.sh/v1alpha1"
_TASK_FIELDS = {
    **strings("name topologyPolicy"),
    **integers("replicas minAvailable"),
    **subtrees("dependsOn partitionPolicy"),
    "template": {"metadata": LABELS_AND_ANNOTATIONS, "spec": POD_SPEC_FIELDS},
}

VOLCANO_JOB = Kind(
    Job.API_VERSION,
    Job.KIND,
    "jobs",
    decode_job,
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
CRON_JOB = Kind(Job.API_VERSION, "CronJob", "cronjobs", _decode_identity, namespaced=True, optional=True)
JOB_FLOW = Kind(_FLOW_VERSION, "JobFlow", "jobflows", _decode_identity, namespaced=True, optional=True)
JOB_TEMPLATE = Kind(_FLOW_VERSION, "JobTemplate", "jobtemplates", _decode_identity, namespaced=True, optional=True)

REQUEUED = "Requeued"
"""A Command with this reason restarts a Job at no cost in retries."""
