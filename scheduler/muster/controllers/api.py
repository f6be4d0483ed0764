"""Describes API requests as values, so that reconcilers can ask for them without doing any I/O."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from enum import IntEnum
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from muster.codec import cluster, groups, jobs, pods, queues
from muster.codec.fields import Json
from muster.codec.paths import path_of
from muster.model.limits import MESSAGE_CHARACTERS
from muster.model.objects import Ref

JOB = jobs.VOLCANO_JOB.key
COMMAND = jobs.COMMAND.key
CRON_JOB = jobs.CRON_JOB.key
JOB_FLOW = jobs.JOB_FLOW.key
JOB_TEMPLATE = jobs.JOB_TEMPLATE.key
POD_GROUP = groups.POD_GROUP.key
QUEUE = queues.QUEUE.key
POD = pods.POD.key
PRIORITY_CLASS = cluster.PRIORITY_CLASS.key

REFUSED = "Refused"
_IRREGULAR_PLURALS = {"NetworkPolicy": "networkpolicies"}


class Purpose(IntEnum):
    """Says what a request is for. The host sends requests with a lower value first."""

    PODS = 0
    STATUS = 1
    EVENT = 2


@dataclass(frozen=True, eq=False, slots=True)
class Request:
    method: str
    path: str
    body: Json | None = None
    namespace: str = ""
    purpose: Purpose = Purpose.PODS

    @property
    def content_type(self) -> str:
        return "application/merge-patch+json" if self.method == "PATCH" else "application/json"


class JsonReply(NamedTuple):
    status: int
    """The HTTP status. It is 0 if no reply came, in which case the request may or may not have taken effect."""
    body: Json

    @property
    def ok(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def missing(self) -> bool:
        return self.status == HTTPStatus.NOT_FOUND

    @property
    def conflict(self) -> bool:
        return self.status == HTTPStatus.CONFLICT

    @property
    def malformed(self) -> bool:
        return self.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)

    def expect(self, doing: str) -> Json:
        """Returns the body if the request succeeded.

        A failure raises `RetryError`, or `BlockedError` if it is likely to last until someone acts on it.
        """
        if self.ok:
            return self.body
        message = f"{doing}: {self.body.get('message') or self.status}"
        if self.malformed or self.status in (HTTPStatus.FORBIDDEN, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            raise BlockedError(REFUSED, message)
        if self.status == HTTPStatus.INTERNAL_SERVER_ERROR:  # An admission webhook that is down causes this.
            raise BlockedError("ServerError", message)
        raise RetryError(message)


class RetryError(Exception):
    """The reconciler cannot go on now, and is run again after a pause."""


class BlockedError(RetryError):
    """The reconciler cannot go on, for a cause that is reported to the object's author. It is retried as well."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message[:MESSAGE_CHARACTERS])
        self.reason = reason


_T = TypeVar("_T")
Steps = Generator[list[Request], list[JsonReply], _T]
"""The type of a reconciler, or of a part of one. It yields requests to send concurrently, and receives the replies."""


def send(request: Request) -> Steps[JsonReply]:
    return (yield [request])[0]


def send_all(requests: Iterable[Request]) -> Steps[list[JsonReply]]:
    batch = list(requests)
    return (yield batch) if batch else []


def yield_before_heavy_work() -> Steps[None]:
    """Pauses the reconciler before a long computation. A step resumes only one such reconciler, so steps stay short."""
    yield []


def ref_of(body: Json) -> Ref:
    meta = body["metadata"]
    return Ref(body["apiVersion"], body["kind"], meta.get("namespace", ""), meta["name"], meta.get("uid", ""))


def owner_reference(owner: Ref) -> Json:
    identity = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
    return identity | {"controller": True, "blockOwnerDeletion": True}


def owner_key(namespace: str, uid: str) -> str:
    """Returns the key under which an owner's objects are kept.

    It includes the namespace, so that a pod in another namespace cannot join a Job by naming its uid.
    """
    return f"{namespace}/{uid}"


def child(owner: Ref, kind: tuple[str, str], name: str, **metadata: Json) -> Json:
    """Returns the kind and metadata of an object that Kubernetes will delete together with its owner."""
    meta = {"name": name, "namespace": owner.namespace, "ownerReferences": [owner_reference(owner)]}
    return {"apiVersion": kind[0], "kind": kind[1], "metadata": meta | metadata}


def _plural(ref: Ref) -> str:
    """Derives the plural from the kind's name, because a Job's plugins create kinds that muster does not watch."""
    return _IRREGULAR_PLURALS.get(ref.kind) or f"{ref.kind.lower()}s"


def _path(ref: Ref) -> str:
    return path_of(ref.api_version, _plural(ref), ref.namespace, ref.name)


def get(ref: Ref) -> Request:
    return Request("GET", _path(ref), None, ref.namespace)


def create(body: Json, *, dry_run: bool = False) -> Request:
    ref = ref_of(body)
    path = path_of(ref.api_version, _plural(ref), ref.namespace) + ("?dryRun=All" if dry_run else "")
    return Request("POST", path, body, ref.namespace)


def patch(ref: Ref, change: Json, subresource: str = "") -> Request:
    """Builds a merge patch. It names the uid, so that it fails on a newer object of the same name."""
    body = change | {"metadata": change.get("metadata", {}) | {"uid": ref.uid}}
    return Request("PATCH", _path(ref) + subresource, body, ref.namespace)


def annotate(ref: Ref, key: str, value: str) -> Request:
    return patch(ref, {"metadata": {"annotations": {key: value}}})


def replace_status(ref: Ref, version: int, status: Json) -> Request:
    """Builds a write of the whole status, which fails with a conflict unless the object is still at that version."""
    meta = {"name": ref.name, "namespace": ref.namespace, "uid": ref.uid, "resourceVersion": str(version)}
    body = {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": meta, "status": status}
    return Request("PUT", f"{_path(ref)}/status", body, ref.namespace, Purpose.STATUS)


def delete(ref: Ref, **preconditions: str) -> Request:
    options = {"preconditions": {"uid": ref.uid, **preconditions}, "propagationPolicy": "Background"}
    return Request("DELETE", _path(ref), options, ref.namespace)


def expect_gone(reply: JsonReply, ref: Ref) -> None:
    """Raises unless the request succeeded or its object has gone.

    The request named a uid, so a conflict means that the object has gone and another has taken its name.
    """
    if not (reply.missing or reply.conflict):
        reply.expect(f"{ref.kind} {ref.name}")
