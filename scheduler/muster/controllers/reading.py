"""Turns a Job's JSON into a `Job`, with the defaults that Volcano's webhook would have written."""

import hashlib

from msgspec import Struct

from muster.codec.fields import Json, parse_time
from muster.controllers import plugins
from muster.controllers.api import JOB
from muster.controllers.conversion import convert, without_nulls
from muster.controllers.spec import UNSET, Job, Spec, Task
from muster.controllers.validation import validate
from muster.model.errors import InputError
from muster.model.objects import Ref

DEFAULT_RETRIES = 3


class _Metadata(Struct, rename="camel"):
    name: str = ""
    generate_name: str = ""
    namespace: str = "default"
    uid: str = ""
    creation_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


def read_job(body: Json) -> Job:
    """Reads and validates a Job from a cluster or from a file. Raises `InputError`, which names the field."""
    try:
        meta = convert("metadata", without_nulls(body.get("metadata") or {}), _Metadata)
        spec = convert("spec", without_nulls(body.get("spec") or {}), Spec)
    except RecursionError:
        raise InputError("spec: is nested too deeply") from None
    name = meta.name or (meta.generate_name and f"{meta.generate_name}xxxxx")
    ref = Ref(*JOB, meta.namespace, name, meta.uid)
    _fill_in(spec, ref)
    tasks = {task.name: task for task in spec.tasks}
    job = Job(ref, parse_time(meta.creation_timestamp) or 0.0, meta.labels, meta.annotations, spec, tasks)
    job.warnings = validate(job)
    return job


def _fill_in(spec: Spec, job: Ref) -> None:
    for index, task in enumerate(spec.tasks):
        _fill_in_task(task, index)
    for index, volume in enumerate(spec.volumes):
        if volume.volume_claim is not None and not volume.volume_claim_name:
            # The suffix is not random, so that a controller that has crashed finds the claim that it made.
            suffix = hashlib.sha256(f"{job.uid}/{index}".encode()).hexdigest()[:12]
            volume.volume_claim_name = f"{job.name}-pvc-{suffix}"
    spec.scheduler_name = spec.scheduler_name or "volcano"
    spec.queue = spec.queue or "default"
    spec.max_retry = spec.max_retry or DEFAULT_RETRIES
    spec.min_available = spec.min_available or sum(task.min_available for task in spec.tasks)
    spec.plugins = plugins.with_needed(spec.plugins)


def _fill_in_task(task: Task, index: int) -> None:
    task.name = task.name or f"default{index}"
    task.max_retry = task.max_retry or DEFAULT_RETRIES
    if task.min_available == UNSET:
        partitions = task.partition_policy
        task.min_available = (partitions and partitions.min_partitions * partitions.partition_size) or task.replicas
    pod = task.template.get("spec")
    if isinstance(pod, dict) and pod.get("hostNetwork") and not pod.get("dnsPolicy"):
        pod["dnsPolicy"] = "ClusterFirstWithHostNet"
