"""Keeps the latest version of each object of one kind, for a controller that owns the whole of its status."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from muster.codec.fields import Json
from muster.codec.kind import KindName
from muster.controllers import api
from muster.controllers.api import BlockedError, Steps
from muster.controllers.conversion import without_nulls
from muster.controllers.object_cache import ObjectCache, version_of
from muster.controllers.runner import Runner
from muster.model.errors import InputError
from muster.model.objects import Ref, Time

_Spec = TypeVar("_Spec")


@dataclass(eq=False)
class Stored(Generic[_Spec]):
    ref: Ref
    version: int = 0
    generation: int = -1
    spec: _Spec | None = None
    """It is None if the spec is invalid, and `error` then says why."""
    error: str = ""
    status: Json = field(default_factory=dict)
    reported: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return api.owner_key(self.ref.namespace, self.ref.uid)


class Store(Generic[_Spec]):
    """Reconciles each object whenever it changes. One that is being deleted counts as gone."""

    def __init__(
        self,
        runner: Runner,
        cache: ObjectCache,
        kind: KindName,
        read: Callable[[Json], _Spec],
        reconcile: Callable[[Stored[_Spec]], Steps[Time | None]],
        forgotten: Callable[[Stored[_Spec]], object],
    ) -> None:
        self._runner, self._cache, self._kind = runner, cache, kind
        self._read, self._reconcile_one, self._forgotten = read, reconcile, forgotten
        self._keys: dict[str, str] = {}
        self.by_key: dict[str, Stored[_Spec]] = {}
        self.by_name: dict[tuple[str, str], Stored[_Spec]] = {}
        cache.subscribe(kind, self._observe, self._forget)

    def resume(self) -> None:
        for stored in self.by_key.values():
            self.wake(stored)

    def wake(self, stored: Stored[_Spec]) -> None:
        self._runner.wake((self._reconcile, stored.ref.namespace, stored.key))

    def write_status(self, stored: Stored[_Spec], status: msgspec.Struct) -> Steps[None]:
        if (wanted := msgspec.to_builtins(status)) != stored.status:
            reply = yield from api.send(api.replace_status(stored.ref, stored.version, wanted))
            if reply.conflict or reply.missing:
                yield from self._cache.read(stored.ref)
            self._cache.update_from_reply(reply.expect("status"))

    def warn(self, stored: Stored[_Spec], reason: str, message: str, subject: str = "") -> None:
        """Records an Event, unless the last one of that reason and subject said the same."""
        if stored.reported.get((reason, subject)) != message:
            stored.reported[reason, subject] = message
            self._runner.report(stored.ref, reason, message)

    def _reconcile(self, key: str) -> Steps[Time | None]:
        if (stored := self.by_key.get(key)) is None:
            return None
        if stored.error:
            self.warn(stored, "InvalidSpec", stored.error)
        try:
            return (yield from self._reconcile_one(stored))
        except BlockedError as error:
            self.warn(stored, error.reason, str(error))
            raise

    def _observe(self, body: Json) -> bool:
        meta = body["metadata"]
        if "deletionTimestamp" in meta:
            self._forget(meta["uid"])
            return True
        stored = Stored[_Spec](Ref(*self._kind, meta["namespace"], meta["name"], meta["uid"]))
        self._keys[meta["uid"]] = stored.key
        stored = self.by_name[meta["namespace"], meta["name"]] = self.by_key.setdefault(stored.key, stored)
        stored.version, stored.status = version_of(body), without_nulls(body.get("status") or {})
        if stored.generation != meta["generation"]:
            stored.generation, stored.reported = meta["generation"], {}
            try:
                stored.spec, stored.error = self._read(body), ""
            except InputError as error:
                stored.spec, stored.error = None, str(error)
        self.wake(stored)
        return True

    def _forget(self, uid: str) -> None:
        if key := self._keys.pop(uid, None):
            stored = self.by_key.pop(key)
            if self.by_name.get(name := (stored.ref.namespace, stored.ref.name)) is stored:
                del self.by_name[name]
            self._forgotten(stored)
