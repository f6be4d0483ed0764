"""Reads what the state machine needs to know of a Job's pod."""

import sys

from msgspec.structs import replace

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, parse_time
from muster.codec.pods import effective_phase, was_rejected
from muster.controllers import names
from muster.controllers.api import POD
from muster.controllers.status import JobPod
from muster.model.objects import Ref

_POD_PHASES = {phase: phase for phase in ("Pending", "Running", "Succeeded", "Failed")}
_PREEMPTED_BY_SCHEDULER = "DisruptionTarget", "True", "PreemptionByScheduler"
_QUOTED = 400


def read_pod(body: Json) -> JobPod | None:
    """Reads a Job's pod. Returns None if the pod names the Job as its owner, but no Job controller made it."""
    meta, status = body["metadata"], body.get("status") or EMPTY
    annotations = meta.get("annotations") or EMPTY
    try:
        task, version = sys.intern(annotations[keys.TASK]), int(annotations[names.JOB_VERSION])
        index = int(meta["name"].rpartition("-")[2])
        attempt = int(annotations.get(names.RETRY_COUNT, 0)) + int(annotations.get(names.FREE_RESTARTS, 0))
    except (KeyError, ValueError):
        return None
    containers = status.get("containerStatuses") or ()
    phase = _POD_PHASES.get(effective_phase(status), "Unknown")
    failed = phase == "Failed"
    return JobPod(
        Ref(*POD, sys.intern(meta["namespace"]), meta["name"], meta["uid"]),
        task,
        index,
        version,
        attempt,
        created=parse_time(meta.get("creationTimestamp")) or 0.0,
        phase=phase,
        ready=all(each.get("ready") for each in containers),
        restarts=sum(c.get("restartCount", 0) for c in (*containers, *(status.get("initContainerStatuses") or ()))),
        exit_codes=_exit_codes(body["spec"], status) if failed else (),
        rejection=_rejection(status) if failed and was_rejected(status) else "",
        preempted_because=_preempted_because(annotations, status),
        leaving="deletionTimestamp" in meta,
        out_of_sync=names.OUT_OF_SYNC in annotations,
    )


def _exit_codes(spec: Json, status: Json) -> tuple[int, ...]:
    """Returns the non-zero exit codes. Sidecars are left out, because the kubelet kills them in the end."""
    sidecars = {each["name"] for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"}
    containers = *(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())
    states = (each.get("state", EMPTY) for each in containers if each.get("name") not in sidecars)
    return tuple(code for state in states if (code := state.get("terminated", EMPTY).get("exitCode")))


def _rejection(status: Json) -> str:
    return f"{status['reason']}: {status.get('message', '')}".removesuffix(": ")[:_QUOTED]


def _preempted_because(annotations: Json, status: Json) -> str:
    """Returns for whom muster or kube-scheduler has preempted the pod, if either has."""
    for condition in status.get("conditions") or ():
        if (condition["type"], condition["status"], condition.get("reason")) == _PREEMPTED_BY_SCHEDULER:
            return f"a scheduler preempted it ({condition.get('message', '')[:_QUOTED]})"
    return str(annotations.get(keys.PREEMPTED_BECAUSE, ""))[:_QUOTED]


def without_last_phase(pod: JobPod, before: JobPod | None) -> JobPod:
    """Undoes the phase that a kubelet writes on a terminating pod. The pod was stopped, and did not fail or succeed."""
    if before and before.finished:
        return pod
    return replace(pod, phase=before.phase if before else "Running", exit_codes=(), rejection="")
