"""The request that each intent becomes."""

import time

from muster.codec.events import EventBuilder
from muster.codec.fields import format_time
from muster.codec.kinds import BY_NAME
from muster.framework.intents import Bind, Evict, Patch, PatchStatus, Read, RecordEvent, SetPodCondition
from muster.kube.client import MERGE_PATCH, STRATEGIC_PATCH
from muster.kube.writer import Call
from muster.model.objects import Ref

BIND_TIMEOUT_S = 5
"""The server gives a bind up after this long: no longer than a new leader waits after our last write."""


def _path(target: Ref) -> str:
    return BY_NAME[target.api_version, target.kind].path(target.namespace, target.name)


def bind(intent: Bind, seconds: int = BIND_TIMEOUT_S) -> Call:
    pod = intent.pod
    query = f"timeout={seconds}s{'&dryRun=All' if intent.dry_run else ''}"
    body = {
        "metadata": {"name": pod.name, "uid": pod.uid, "annotations": intent.annotations},
        "target": {"name": intent.node},
    }
    path = f"{_path(pod)}/binding?{query}"
    return Call("POST", path, body, timeout=seconds + 2)


def evict(intent: Evict) -> Call:
    pod = intent.pod
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    return Call("POST", f"{_path(pod)}/eviction", body)


def read(intent: Read) -> Call:
    return Call("GET", _path(intent.target))


def patch(intent: Patch | PatchStatus) -> Call:
    """With the uid, the patch misses a newer object of the same name.

    A custom resource's `status` ignores the uid. There the watch shows the wrong status, which is written again.
    """
    target, body = intent.target, intent.body
    suffix = "/status" if isinstance(intent, PatchStatus) and intent.subresource else ""
    if target.uid:
        body = body | {"metadata": {"uid": target.uid} | body.get("metadata", {})}
    return Call("PATCH", _path(target) + suffix, body, MERGE_PATCH)


def set_pod_condition(intent: SetPodCondition) -> Call:
    """With the version, a late patch cannot overwrite the condition of a pod that has been bound."""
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
    """The time in nanoseconds, never the same twice."""

    def __init__(self) -> None:
        self._last = 0

    def next(self) -> int:
        self._last = max(self._last + 1, time.time_ns())
        return self._last
