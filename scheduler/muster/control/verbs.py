"""What each command does to each kind of target. Each function returns the words that say what it did."""

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, flag
from muster.codec.jobs import COMMAND, REQUEUED
from muster.control.targets import BATCH_JOB, Target, group_of, members
from muster.controllers import api as requests
from muster.explain.explanation import SUSPENDED_JOBS
from muster.explain.pruning import JOB
from muster.explain.subjects import POD
from muster.kube.client import ApiClient
from muster.model.errors import MusterError

_GOING_ON = ("", "Pending", "Running", "Restarting", *SUSPENDED_JOBS)


class NoMeaningError(MusterError):
    """The command has no meaning for this target, and has changed nothing."""


async def hold(api: ApiClient, target: Target) -> str:
    _require_whole_gang(target)
    if target.kind == BATCH_JOB:
        await _patch(api, target, {"spec": {"suspend": True}})
        return "held: it is suspended, so its pods are deleted"
    _require_going_on(target)
    running = _on_nodes(await members(api, target))
    if running and target.kind == POD:
        raise NoMeaningError("it has a node already, so there is nothing to hold")
    await _patch(api, target, {"metadata": {"annotations": {keys.HELD: "true"}}})
    if running and target.kind == JOB:
        await _command(api, target, "RestartJob", REQUEUED)
        return "held: its pods are stopped, and will start anew when it is released"
    return "held: its running pods go on, but it will not start again" if running else "held"


async def release(api: ApiClient, target: Target) -> str:
    if target.kind == BATCH_JOB and target.body["spec"].get("suspend"):
        await _patch(api, target, {"spec": {"suspend": False}})
        return "released"
    is_held, is_suspended = flag(target.annotations, keys.HELD, default=False), _phase(target) in SUSPENDED_JOBS
    if is_held:
        await _patch(api, target, {"metadata": {"annotations": {keys.HELD: None}}})
    if is_suspended:
        await _command(api, target, "ResumeJob")
    return "released" if is_held or is_suspended else "was not held"


async def cancel(api: ApiClient, target: Target) -> str:
    _require_whole_gang(target)
    if target.kind == JOB:
        _require_going_on(target)
        await _command(api, target, "TerminateJob")
        return "cancelled: it will be Terminated"
    pods = [] if target.kind == BATCH_JOB else await members(api, target)
    if owner := next(filter(None, (each.controller for each in (target, *pods) if target.kind != BATCH_JOB)), None):
        raise NoMeaningError(f"its {owner['kind']} {owner['name']} would make it again: delete that instead")
    for each in {each.ref.uid: each for each in (*pods, target)}.values():
        await _delete(api, each)
    return "cancelled: it is deleted" + ("" if target.kind == POD else ", with its pods")


async def requeue(api: ApiClient, target: Target) -> str:
    _require_whole_gang(target)
    _require_going_on(target)
    pods = await members(api, target)
    if not _on_nodes(pods):
        return "has no pod on a node, and keeps its place"
    if target.kind == JOB:
        await _command(api, target, "RestartJob", REQUEUED)
        return "requeued: its pods will start anew, at no cost in retries"
    if bare := next((each for each in pods if not each.controller), None):
        raise NoMeaningError(f"no controller would make {bare} again")
    for each in pods:
        await _delete(api, each)
    return "requeued: its pods are deleted, for their controller to make again"


def _require_whole_gang(target: Target) -> None:
    if target.kind == POD and (group := group_of(target)):
        raise NoMeaningError(f"it is one member of a gang: name podgroup/{group} instead")


def _require_going_on(target: Target) -> None:
    if (phase := _phase(target)) not in _GOING_ON:
        raise NoMeaningError(f"it is {phase} already")


def _phase(target: Target) -> str:
    status = target.body.get("status") or EMPTY if target.kind == JOB else EMPTY
    return (status.get("state") or EMPTY).get("phase") or ""


def _on_nodes(pods: list[Target]) -> bool:
    return any(each.body["spec"].get("nodeName") and "deletionTimestamp" not in each.body["metadata"] for each in pods)


async def _patch(api: ApiClient, target: Target, change: Json) -> None:
    request = requests.patch(target.ref, change)
    await api.call(request.method, request.path, request.body, request.content_type)


async def _delete(api: ApiClient, target: Target) -> None:
    request = requests.delete(target.ref)
    if (reply := await api.send(request.method, request.path, request.body)).status not in (404, 409):
        api.checked(request.path, reply)


async def _command(api: ApiClient, job: Target, action: str, reason: str = "") -> None:
    ref = job.ref
    owner = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "uid": ref.uid}
    metadata = {"generateName": f"{ref.name:.40}-{action.lower()}-", "ownerReferences": [owner]}
    body = {"apiVersion": COMMAND.api_version, "kind": COMMAND.name, "metadata": metadata, "action": action}
    await api.call(
        "POST", COMMAND.path(ref.namespace), body | {"target": owner} | ({"reason": reason} if reason else {})
    )
