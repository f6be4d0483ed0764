"""Decodes and encodes the PodGroups of Volcano, kube-batch and scheduler-plugins."""

import contextlib
from dataclasses import replace

import msgspec

from muster.codec import annotations as keys
from muster.codec.fields import (
    EMPTY,
    Json,
    clamp_time,
    controller_of,
    duration,
    flag,
    format_time,
    identity,
    labels_and_annotations,
    parse_time,
    whole_number,
)
from muster.codec.history import decode_history, encode_history
from muster.codec.kind import Kind
from muster.codec.quantities import parse_quota
from muster.codec.selectors import decode_selector
from muster.codec.snapshot_fields import integers, strings, subtrees
from muster.model.errors import InputError
from muster.model.groups import (
    KUBE_BATCH,
    SCHEDULER_PLUGINS,
    VOLCANO,
    GroupCondition,
    GroupPhase,
    GroupStatus,
    HoldRecord,
    Minimum,
    PodGroup,
    Replaces,
    SubGroupPolicy,
    TaskTopology,
    TopologyLimit,
)
from muster.model.jobs import Job
from muster.model.limits import GANG_MEMBERS, LATEST_TIME, RESOURCE_NAMES
from muster.model.objects import Time
from muster.model.resources import LIMITS, NOTHING, Resources
from muster.model.vgpu import VGPU_PERCENTAGE

_REPLACES = {each.value: each for each in Replaces}
_REPLACING_OPERATORS = ("ray.io/", "kubeflow.org/")
"""The API groups of operators that make a deleted member again, and keep its PodGroup meanwhile."""
_PHASES = {phase.value: phase for phase in GroupPhase}
_PHASES |= {
    "Scheduling": GroupPhase.INQUEUE,
    "Finished": GroupPhase.COMPLETED,
    "Failed": GroupPhase.COMPLETED,
}


def decode_group(body: Json) -> PodGroup:
    """Decodes a PodGroup. An invalid one keeps its status, its queue and our annotations, because it may be running."""
    spec, annotations = body.get("spec") or EMPTY, body["metadata"].get("annotations") or EMPTY
    fields = identity(body)
    try:
        fields |= _spec_fields(spec) | _annotation_fields(annotations)
    except InputError as error:
        fields["validation_error"] = str(error)
    return PodGroup(
        **fields,
        dialect=body.get("apiVersion", VOLCANO),
        queue=str(spec.get("queue") or ""),
        priority_class=str(spec.get("priorityClassName") or ""),
        job=next((owner["uid"] for owner in body["metadata"].get("ownerReferences") or () if _is_job(owner)), ""),
        preemptable=flag(labels_and_annotations(body), keys.PREEMPTABLE, default=True),
        replaces=_replaces(annotations, controller_of(body)),
        status=_status(body.get("status") or EMPTY),
        admitted=recorded_time(annotations, keys.ADMITTED),
        started=recorded_time(annotations, keys.STARTED),
        scheduled_minimum=_decode_minimum(annotations),
        hold=decode_hold(annotations),
        estimated_start=recorded_time(annotations, keys.ESTIMATED_START),
        evicted=recorded_time(annotations, keys.EVICTED),
        is_held=flag(annotations, keys.HELD, default=False),
        history=decode_history(annotations),
    )


POD_GROUP = Kind(
    VOLCANO,
    "PodGroup",
    "podgroups",
    decode_group,
    namespaced=True,
    written=True,
    snapshot_fields={
        "spec": {
            **subtrees("minMember minTaskMember minResources networkTopology subGroupPolicy"),
            **strings("queue priorityClassName"),
        },
        "status": {
            **integers("running succeeded failed"),
            "phase": str,
            "conditions": [strings("type reason message lastTransitionTime")],
        },
    },
)
OTHER_POD_GROUPS = tuple(
    replace(POD_GROUP, api_version=dialect, optional=True) for dialect in (*KUBE_BATCH, SCHEDULER_PLUGINS)
)


def _is_job(owner: Json) -> bool:
    return (owner.get("apiVersion"), owner.get("kind")) == (Job.API_VERSION, Job.KIND)


def _replaces(annotations: Json, owner: Json) -> Replaces:
    is_known = owner.get("kind") == "StatefulSet" or owner.get("apiVersion", "").startswith(_REPLACING_OPERATORS)
    return _REPLACES.get(annotations.get(keys.REPLACES, Replaces.DELETED if is_known else ""), Replaces.NONE)


def _spec_fields(spec: Json) -> Json:
    min_member = max(whole_number("spec.minMember", spec.get("minMember"), 1), 1)
    if min_member > GANG_MEMBERS:
        raise InputError(f"spec.minMember: {min_member} is past the limit of {GANG_MEMBERS} members")
    listed = spec.get("minTaskMember") or EMPTY
    tasks = [(task, whole_number(f"spec.minTaskMember.{task}", count, 0)) for task, count in listed.items()]
    stated = parse_quota("spec.minResources", spec.get("minResources"))
    resources = {name: amount for name, amount in stated.items() if not name.startswith((LIMITS, "count/"))}
    resources.pop(VGPU_PERCENTAGE, None)  # No node has it to allocate.
    limits = {name.removeprefix(LIMITS): amount for name, amount in stated.items() if name.startswith(LIMITS)}
    if len(resources) > RESOURCE_NAMES:
        raise InputError(f"spec.minResources: lists {len(resources)} resources, and the limit is {RESOURCE_NAMES}")
    return {
        "min_member": min_member,
        "min_task_members": tuple(sorted(tasks)) if sum(count for _, count in tasks) <= min_member else (),
        "min_resources": Resources({name: amount for name, amount in resources.items() if amount}),
        "min_limits": Resources(limits) if limits else NOTHING,
        "topology": decode_topology("spec.networkTopology", spec.get("networkTopology")),
        "subgroups": tuple(
            _subgroup(f"spec.subGroupPolicy[{i}]", each) for i, each in enumerate(spec.get("subGroupPolicy") or ())
        ),
    }


def _annotation_fields(annotations: Json) -> Json:
    return {
        "patience": duration(annotations, *keys.SLA_WAITING_TIME),
        "run_estimate": duration(annotations, keys.RUN_ESTIMATE),
        "short_limit": duration(annotations, keys.SHORT_LIMIT),
        "task_topology": _task_topology(annotations),
    }


def _task_topology(annotations: Json) -> TaskTopology | None:
    """Tasks are separated by commas, and sets of them by semicolons."""

    def sets(key: str) -> tuple[frozenset[str], ...]:
        return tuple(frozenset(each.replace(",", " ").split()) for each in annotations.get(key, "").split(";") if each)

    affinity, anti_affinity = sets(keys.TASK_AFFINITY), sets(keys.TASK_ANTI_AFFINITY)
    return TaskTopology(affinity, anti_affinity) if affinity or anti_affinity else None


def _subgroup(field: str, policy: Json) -> SubGroupPolicy:
    selector = policy.get("labelSelector")
    return SubGroupPolicy(
        name=policy.get("name") or "",
        size=whole_number(f"{field}.subGroupSize", policy.get("subGroupSize"), 1, least=1),
        min_groups=whole_number(f"{field}.minSubGroups", policy.get("minSubGroups"), 0),
        selector=None if selector is None else decode_selector(f"{field}.labelSelector", selector),
        match_label_keys=tuple(policy.get("matchLabelKeys") or ()),
        topology=decode_topology(f"{field}.networkTopology", policy.get("networkTopology")),
    )


def decode_topology(field: str, limit: Json | None) -> TopologyLimit | None:
    if limit is None:
        return None
    mode, tier, name = (
        limit.get("mode") or "hard",
        limit.get("highestTierAllowed"),
        limit.get("highestTierName"),
    )
    if mode not in ("hard", "soft"):
        raise InputError(f"{field}.mode: {mode!r:.60} is neither hard nor soft")
    if tier is not None and name:
        raise InputError(f"{field}: has both highestTierAllowed and highestTierName")
    return TopologyLimit(
        mode == "hard", None if tier is None else whole_number(f"{field}.highestTierAllowed", tier, 0), name or ""
    )


def _status(status: Json) -> GroupStatus:
    # Volcano never clears a condition, so only the latest one counts.
    latest = max(status.get("conditions") or (), key=lambda each: each.get("lastTransitionTime") or "", default=None)
    return GroupStatus(
        _PHASES.get(status.get("phase", "")),
        status.get("running") or 0,
        status.get("succeeded") or 0,
        status.get("failed") or 0,
        latest and GroupCondition(latest.get("type", ""), latest.get("reason", ""), latest.get("message", "")),
    )


def decode_hold(annotations: Json) -> HoldRecord | None:
    """Decodes the `muster/hold` annotation. A damaged one counts as absent, and is written again."""
    if keys.HOLD in annotations:
        with contextlib.suppress(msgspec.DecodeError):
            record = msgspec.json.decode(annotations[keys.HOLD], type=HoldRecord)
            return msgspec.structs.replace(record, gained=clamp_time(record.gained))
    return None


def encode_hold(hold: HoldRecord | None) -> str | None:
    return msgspec.json.encode(hold).decode() if hold else None


def _decode_minimum(annotations: Json) -> Minimum | None:
    """Decodes the `muster/scheduled-minimum` annotation. A damaged one, or one of another version, counts as absent."""
    if keys.SCHEDULED_MINIMUM in annotations:
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(annotations[keys.SCHEDULED_MINIMUM], type=Minimum)
    return None


def recorded_time(annotations: Json, key: str) -> Time | None:
    """Reads a time from one of our annotations, in whole seconds as it is written. An invalid one counts as absent."""
    with contextlib.suppress(InputError):
        time = parse_time(annotations.get(key))
        return time // 1 if time and 0 < time < LATEST_TIME else None
    return None


def as_stored(dialect: str, status: GroupStatus) -> GroupStatus:
    """Returns a status as it will read back from a PodGroup of that dialect, which may not store all of it."""
    if dialect == SCHEDULER_PLUGINS:
        return msgspec.structs.replace(status, condition=None)
    if dialect != VOLCANO and status.phase in (GroupPhase.INQUEUE, GroupPhase.COMPLETED):
        phase = GroupPhase.PENDING if status.phase is GroupPhase.INQUEUE else GroupPhase.RUNNING
        return msgspec.structs.replace(status, phase=phase)
    return status


def encode_status(group: PodGroup, now: Time) -> Json:
    status = group.status
    body: Json = {
        "phase": status.phase,
        "running": status.running,
        "succeeded": status.succeeded,
        "failed": status.failed,
    }
    if group.dialect == SCHEDULER_PLUGINS:
        ended = "Finished" if status.succeeded >= group.min_member else "Failed"
        return body | {
            "phase": {GroupPhase.INQUEUE: "Scheduling", GroupPhase.COMPLETED: ended}.get(body["phase"], body["phase"])
        }
    if status.condition is None:
        return body | {"conditions": None}
    when = format_time(now)
    condition = {"status": "True", "transitionID": when, "lastTransitionTime": when}
    return body | {"conditions": [msgspec.structs.asdict(status.condition) | condition]}


def encode_records(group: PodGroup) -> Json:
    """Encodes our annotations as a merge patch, which also removes those that no longer apply."""
    times = {keys.ADMITTED: group.admitted, keys.STARTED: group.started, keys.ESTIMATED_START: group.estimated_start}
    records: Json = {key: None if time is None else format_time(time) for key, time in times.items()}
    minimum = group.scheduled_minimum and msgspec.json.encode(group.scheduled_minimum).decode()
    records |= {keys.HISTORY: encode_history(group.history)} if group.history else {}
    return records | {keys.HOLD: encode_hold(group.hold), keys.SCHEDULED_MINIMUM: minimum}
