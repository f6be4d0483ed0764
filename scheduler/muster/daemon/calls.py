"""Builds the API request for each of the engine's intents."""

import time

from muster.codec.events import EventBuilder
from muster.codec.fields import format_time
from muster.codec.kinds import BY_NAME
from muster.framework.intents import Bind, Create, Evict, Patch, PatchStatus, Read, RecordEvent, SetPodCondition
from muster.kube.client import MERGE_PATCH, PROTOBUF, STRATEGIC_PATCH
from muster.kube.protobuf import with_finalizer
from muster.kube.writer import Call
from muster.model.objects import Ref

BIND_TIMEOUT_S = 5
"""The server abandons a bind after this long, so that it cannot land after a new leader has taken over."""


def _path(target: Ref) -> str:
    return BY_NAME[target.api_version, target.kind].path(target.namespace, target.name)


def bind(intent: Bind, seconds: int = BIND_TIMEOUT_S) -> Call:
    pod = intent.pod
    query = f"timeout={seconds}s&fieldValidation=Ignore{'&dryRun=All' if intent.dry_run else ''}"
    body = {
        "metadata": {"name": pod.name, "uid": pod.uid, "annotations": intent.annotations},
        "target": {"name": intent.node},
    }
    path = f"{_path(pod)}/binding?{query}"
    return Call("POST", path, body, timeout=seconds + 2)


def evict(intent: Evict) -> Call:
    pod = intent.pod
    options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": intent.grace}
    if intent.overrides_budget:
        return Call("DELETE", _path(pod), options)
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": options,
    }
    return Call("POST", f"{_path(pod)}/eviction", body)


def read(intent: Read) -> Call:
    return Call("GET", _path(intent.target))


def read_encoded(target: Ref) -> Call:
    return Call("GET", _path(target), content_type=PROTOBUF)


def add_finalizer_encoded(target: Ref, encoded: bytes, finalizer: str) -> Call:
    return Call("PUT", _path(target), with_finalizer(encoded, finalizer), PROTOBUF)


def create(intent: Create) -> Call:
    target = intent.target
    return Call("POST", BY_NAME[target.api_version, target.kind].path(target.namespace), intent.body)


def patch(intent: Patch | PatchStatus) -> Call:
    """Builds a merge patch. It includes the uid, so that it cannot change a newer object of the same name.

    The `status` of a custom resource ignores the uid. The watch then shows the wrong status, and it is written again.
    """
    target, body = intent.target, intent.body
    suffix = "/status" if intent.subresource else ""
    if target.uid:
        body = body | {"metadata": {"uid": target.uid} | body.get("metadata", {})}
    return Call("PATCH", _path(target) + suffix, body, MERGE_PATCH)


def set_pod_condition(intent: SetPodCondition) -> Call:
    """Builds the patch of `PodScheduled`. It includes the version, so that it fails if the pod has been bound since."""
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": intent.reason,
        "message": intent.message,
    }
    if intent.since is not None:
        condition["lastTransitionTime"] = format_time(intent.since)
    # Autoscalers skip a pod that has a nominated node, and another scheduler may have left one.
    status = {"conditions": [condition], "nominatedNodeName": None}
    body = {"metadata": {"resourceVersion": str(intent.version)}, "status": status}
    return Call("PATCH", f"{_path(intent.pod)}/status", body, STRATEGIC_PATCH)


def record_event(intent: RecordEvent, nanoseconds: int, reporter: str) -> Call:
    event = EventBuilder(intent.target, intent.reason, intent.message, intent.warning)
    return Call("POST", *event.for_events_api(nanoseconds, reporter))


class UniqueTimestamps:
    """Gives the time in nanoseconds, and never the same value twice, so that it can be part of an Event's name."""

    def __init__(self) -> None:
        self._last = 0

    def next(self) -> int:
        self._last = max(self._last + 1, time.time_ns())
        return self._last
