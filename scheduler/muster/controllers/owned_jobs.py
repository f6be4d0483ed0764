"""Keeps track of the Jobs that CronJobs or JobFlows own, and creates them."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from muster.codec.fields import EMPTY, Json, controller_of
from muster.codec.kind import KindName
from muster.controllers import api
from muster.controllers.api import JOB, BlockedError, RetryError, Steps
from muster.controllers.object_cache import ObjectCache
from muster.controllers.status import FINISHED, Status, read_status
from muster.model.objects import Ref


class OwnedJob(NamedTuple):
    ref: Ref
    created: str
    annotations: Json
    deleting: bool
    status: Status

    @property
    def finished(self) -> bool:
        return self.status.phase in FINISHED


class OwnedJobs:
    def __init__(self, cache: ObjectCache, owner_kind: KindName, changed: Callable[[str, OwnedJob], None]) -> None:
        """`changed` is given the owner's key and the Job, whenever the Job changes, and once more when it has gone."""
        self._cache, self._owner_kind, self._changed = cache, owner_kind, changed
        self._by_owner: dict[str, dict[str, OwnedJob]] = {}
        self._owners: dict[str, str] = {}
        cache.subscribe(JOB, self._observe, self._forget)

    def of(self, owner: Ref) -> Collection[OwnedJob]:
        return list(self._by_owner.get(api.owner_key(owner.namespace, owner.uid), EMPTY).values())

    def create(self, owner: Ref, body: Json) -> Steps[bool]:
        """Creates the Job, and returns False if it was there already, from a request whose reply was lost."""
        ref = api.ref_of(body)
        reply = yield from api.send(api.create(body))
        if not reply.conflict:
            self._cache.update_from_reply(reply.expect(f"Job {ref.name}"))
        elif (found := (yield from self._cache.read(ref))) is None:
            raise RetryError(f"{ref} came and went")
        elif controller_of(found).get("uid") != owner.uid:
            raise BlockedError("NameTaken", f"the Job {ref.name} exists, and has another owner")
        return reply.ok

    def _observe(self, body: Json) -> bool:
        meta, owner = body["metadata"], controller_of(body)
        ours = owner and (owner["apiVersion"], owner["kind"]) == self._owner_kind
        key = api.owner_key(meta["namespace"], owner["uid"]) if owner and ours else ""
        if self._owners.get(meta["uid"]) != key:
            self._forget(meta["uid"])
        if key:
            ref = Ref(*JOB, meta["namespace"], meta["name"], meta["uid"])
            annotations = meta.get("annotations") or EMPTY
            job = OwnedJob(ref, meta["creationTimestamp"], annotations, "deletionTimestamp" in meta, read_status(body))
            self._owners[ref.uid] = key
            self._by_owner.setdefault(key, {})[ref.uid] = job
            self._changed(key, job)
        return bool(key)

    def _forget(self, uid: str) -> None:
        if key := self._owners.pop(uid, None):
            job = self._by_owner[key].pop(uid)
            if not self._by_owner[key]:
                del self._by_owner[key]
            self._changed(key, job)
