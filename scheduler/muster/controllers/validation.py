"""Refuses what Volcano's webhook would refuse in a new Job, or in an edit of one."""

import graphlib
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from muster.codec.fields import Json, named
from muster.codec.groups import decode_topology
from muster.codec.quantities import parse_nanos
from muster.controllers import plugins
from muster.controllers.conversion import convert
from muster.controllers.gang import minimums
from muster.controllers.names import LONGEST_LABEL, require_label, require_subdomain
from muster.controllers.quota_usage import quota_usage
from muster.controllers.spec import Job, Policy, PolicyEvent, Spec, Task
from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.limits import GANG_MEMBERS

_MUTABLE = frozenset({"replicas", "minAvailable", "priorityClassName", "runningEstimate", "volumeClaimName"})


class _Container(Struct, rename="camel"):
    name: str
    image: str
    resources: Json = {}
    env: list[Json] = []
    ports: list[Json] = []
    volume_mounts: list[Json] = []


class _PodSpec(Struct, rename="camel"):
    containers: Annotated[list[_Container], Meta(min_length=1)]
    init_containers: list[_Container] = []
    volumes: list[Json] = []
    resources: Json = {}
    hostname: str = ""
    subdomain: str = ""
    priority_class_name: str = ""


class _TemplateMetadata(Struct, rename="camel"):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(Struct, rename="camel"):
    """Describes the parts of a pod template that we read or add to. The API server validates the rest."""

    spec: _PodSpec
    metadata: _TemplateMetadata | None = None


def validate(job: Job) -> list[str]:
    """Returns warnings, and raises `InputError` on the first fault."""
    spec = job.spec
    require_subdomain("metadata.name", job.ref.name)
    require_subdomain("spec.queue", spec.queue)
    _check_size(job)
    for index, task in enumerate(spec.tasks):
        _check_task(job, f"spec.tasks[{index}]", task)
    if spec.min_available > job.replicas:
        raise InputError(f"spec.minAvailable: {spec.min_available} is more than the {job.replicas} replicas")
    if spec.running_estimate:
        named("spec.runningEstimate", parse_duration, spec.running_estimate)
    decode_topology("spec.networkTopology", spec.network_topology)
    _check_policies("spec.policies", spec.policies)
    _check_order(spec)
    _check_volumes(job)
    return [*plugins.check(job), *_warnings(job)]


def _check_size(job: Job) -> None:
    total = 0
    for index, task in enumerate(job.spec.tasks):
        total += task.replicas
        if total > GANG_MEMBERS:
            raise InputError(f"spec.tasks[{index}].replicas: {job.replicas} in all is past the limit of {GANG_MEMBERS}")


def _check_task(job: Job, field: str, task: Task) -> None:
    require_label(f"{field}.name", task.name)
    if job.tasks[task.name] is not task:
        raise InputError(f"{field}.name: {task.name} is a duplicate of a later task's name")
    if len(last := job.pod_name(task, max(task.replicas - 1, 0))) > LONGEST_LABEL:
        raise InputError(f"{field}.name: the pod name {last} is longer than {LONGEST_LABEL} characters")
    _check_partitions(f"{field}.partitionPolicy", task)
    if task.min_available > task.replicas:
        raise InputError(f"{field}.minAvailable: {task.min_available} is more than the {task.replicas} replicas")
    for name in task.depends_on.name:
        if name not in job.tasks:
            raise InputError(f"{field}.dependsOn.name: there is no task {name!r:.80}")
    _check_policies(f"{field}.policies", task.policies)
    pod = convert(f"{field}.template", task.template, _Template).spec
    for key, label in ("hostname", pod.hostname), ("subdomain", pod.subdomain):
        if label:
            require_label(f"{field}.template.spec.{key}", label)
    named(f"{field}.template.spec", quota_usage, task.pod_spec)


def _check_partitions(field: str, task: Task) -> None:
    if (policy := task.partition_policy) is None:
        return
    if (size := policy.total_partitions * policy.partition_size) != task.replicas:
        raise InputError(f"{field}: totalPartitions times partitionSize is {size}, but replicas is {task.replicas}")
    if (least := policy.min_partitions * policy.partition_size) not in (0, task.min_available):
        raise InputError(
            f"{field}: minPartitions times partitionSize is {least}, but minAvailable is {task.min_available}"
        )
    decode_topology(f"{field}.networkTopology", policy.network_topology)


def _check_policies(field: str, policies: list[Policy]) -> None:
    seen: set[PolicyEvent | int] = set()
    for index, policy in enumerate(policies):
        here = f"{field}[{index}]"
        if bool(policy.all_events) == (policy.exit_code is not None):
            raise InputError(f"{here}: needs either an event or an exitCode, and not both")
        if policy.exit_code == 0:
            raise InputError(f"{here}.exitCode: 0 is not a failure")
        if policy.timeout:
            named(f"{here}.timeout", parse_duration, policy.timeout)
        causes: list[PolicyEvent | int] = [policy.exit_code] if policy.exit_code else [*sorted(policy.all_events)]
        for cause in causes:
            if cause in seen:
                raise InputError(f"{here}: {cause} is a duplicate, as an earlier policy has it")
            seen.add(cause)
    if PolicyEvent.ANY in seen and sum(isinstance(cause, PolicyEvent) for cause in seen) > 1:
        raise InputError(f"{field}: the event * leaves no room for another")


def _check_order(spec: Spec) -> None:
    try:
        graphlib.TopologicalSorter({task.name: task.depends_on.name for task in spec.tasks}).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"spec.tasks: dependsOn has a cycle: {' > '.join(error.args[1][:10])}") from None


def _check_volumes(job: Job) -> None:
    paths = set()
    for index, volume in enumerate(job.spec.volumes):
        field = f"spec.volumes[{index}]"
        # A controller writes the name of a claim that it has made beside that claim's spec.
        generated = "-pvc-" in volume.volume_claim_name
        if not volume.volume_claim_name or (volume.volume_claim is not None and not generated):
            raise InputError(f"{field}: needs either volumeClaimName or volumeClaim, and not both")
        require_subdomain(f"{field}.volumeClaimName", volume.volume_claim_name)
        if volume.mount_path in paths:
            raise InputError(f"{field}.mountPath: {volume.mount_path!r:.80} is a duplicate")
        paths.add(volume.mount_path)


def _warnings(job: Job) -> Iterator[str]:
    if (first := minimums(job)[0]) < job.spec.min_available:
        yield (
            f"spec.minAvailable: {job.spec.min_available} pods cannot start together, "
            f"as some depend on other tasks; the gang is made of the other tasks' minimums, {first} in all"
        )
    for policy in (*job.spec.policies, *(policy for task in job.spec.tasks for policy in task.policies)):
        if PolicyEvent.POD_PENDING in policy.all_events and not policy.timeout:
            yield "policies: PodPending has no effect without a timeout"


def check_edit(before: Job, after: Job) -> None:
    """Raises `InputError` if more has changed than a Job with pods can follow."""
    old, new = (msgspec.to_builtins(job.spec) for job in (before, after))
    if field := _difference("spec", old, new):
        raise InputError(
            f"{field}: only replicas, minAvailable, priorityClassName and runningEstimate may change once pods exist"
        )


def _difference(field: str, old: Any, new: Any) -> str:
    """Returns the first immutable field that differs, or an empty string.

    Empty fields and the notation of quantities are ignored, because clients with typed models change both.
    """
    if isinstance(old or {}, dict) and isinstance(new or {}, dict):
        old, new = old or {}, new or {}
        keys = sorted((old.keys() | new.keys()) - (set() if ".template" in field else _MUTABLE))
        return next(filter(None, (_difference(f"{field}.{key}", old.get(key), new.get(key)) for key in keys)), "")
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return next(filter(None, (_difference(f"{field}[{index}]", *pair) for index, pair in pairs)), "")
    return "" if old == new or _same_amount(old, new) else field


def _same_amount(old: object, new: object) -> bool:
    for parse in parse_nanos, parse_duration:
        try:
            return parse(old) == parse(new)
        except InputError:
            continue
    return False
