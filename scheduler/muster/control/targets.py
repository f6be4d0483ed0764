"""Finds the Jobs, PodGroups and pods that a user has named or selected."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, controller_of
from muster.codec.kind import KindName
from muster.codec.kinds import BY_NAME
from muster.codec.pods import decode_pod
from muster.explain.pruning import JOB
from muster.explain.subjects import GROUPS, POD, Query
from muster.kube.client import ApiClient, ApiError
from muster.model.errors import InputError, MusterError
from muster.model.objects import Ref

BATCH_JOB: KindName = ("batch/v1", "Job")
_KINDS = [JOB, BATCH_JOB, *GROUPS, POD]
"""A name without a kind is looked for in these kinds, in this order."""


class Target(NamedTuple):
    ref: Ref
    body: Json

    @property
    def kind(self) -> KindName:
        return self.ref.api_version, self.ref.kind

    @property
    def annotations(self) -> Json:
        return self.body["metadata"].get("annotations") or EMPTY

    @property
    def controller(self) -> Json:
        return controller_of(self.body)

    def __str__(self) -> str:
        return f"{'vcjob' if self.kind == JOB else self.ref.kind.lower()}/{self.ref.name}"


async def find(api: ApiClient, namespace: str, words: list[str], selector: str | None) -> list[Target]:
    """Every name is found before anything is changed. An object whose owner is a target as well is left out."""
    if bool(words) == bool(selector):
        raise InputError("give names or -l, but not both")
    if selector:
        found = [each async for each in _listed(api, namespace, _KINDS, labelSelector=selector)]
        groups = {each.ref.name for each in found if each.kind in GROUPS}
        found = [each for each in found if each.kind != POD or group_of(each) not in groups]
        if not found:
            raise MusterError(f"nothing in the namespace {namespace} matches the selector {selector!r:.80}")
    else:
        found = [await _named(api, namespace, Query.parse([word]), word) for word in words]
    jobs = [await _job_of(api, each) for each in found]
    uids = {each.ref.uid for each in jobs}
    return list({each.ref.uid: each for each in jobs if each.controller.get("uid") not in uids}.values())


def group_of(pod: Target) -> str:
    return decode_pod(pod.body).group


async def members(api: ApiClient, target: Target) -> list[Target]:
    """Returns the pods of a PodGroup or of a Job that have not finished. A pod stands for itself."""
    if target.kind == POD:
        return [target]
    selector = {"labelSelector": f"{keys.JOB_NAME}={target.ref.name}"} if target.kind == JOB else {}
    pods = _listed(
        api, target.ref.namespace, [POD], fieldSelector="status.phase!=Succeeded,status.phase!=Failed", **selector
    )
    if target.kind in GROUPS:
        return [each async for each in pods if group_of(each) == target.ref.name]
    return [each async for each in pods if each.controller.get("uid") == target.ref.uid]


async def _named(api: ApiClient, namespace: str, query: Query, word: str) -> Target:
    if query.owner_kind:
        raise InputError(f"{word!r:.80}: name a vcjob, a job, a podgroup or a pod")
    kinds = [kind for kind in _KINDS if kind in query.kinds]
    escaped = query.name.translate({ord(each): f"\\{each}" for each in "\\,="})
    async for found in _listed(api, namespace, kinds, fieldSelector=f"metadata.name={escaped}"):
        return found
    raise MusterError(f"there is no {word:.253} in the namespace {namespace}")


async def _job_of(api: ApiClient, target: Target) -> Target:
    """The PodGroup of a Volcano Job stands for that Job, whose controller would undo a change to the group."""
    owner = target.controller
    if target.kind in GROUPS and owner and (owner["apiVersion"], owner["kind"]) == JOB:
        return await _named(api, target.ref.namespace, Query([JOB], owner["name"]), f"vcjob/{owner['name']}")
    return target


async def _listed(api: ApiClient, namespace: str, kinds: list[KindName], **query: str) -> AsyncIterator[Target]:
    """A kind that is not served is passed over. So is one that the user may not list, unless that is true of all."""
    refusals = []
    for kind in kinds:
        try:
            bodies = [each async for each in api.list(BY_NAME[kind].path(namespace), query)]
        except ApiError as error:
            if error.reply.status not in (403, 404):
                raise
            refusals.append(error)
            continue
        for body in bodies:
            yield Target(BY_NAME[kind].ref(body), body)
    if len(refusals) == len(kinds):
        raise refusals[0]
