"""Hands the newest version of each object to the controllers that follow its kind.

Versions come from watches and from the answers to our own writes, so a reconciler never acts twice on a
view that lacks what it has just done. Either source may be the late one.
"""

from collections import defaultdict
from collections.abc import Callable

from muster.codec.fields import Json
from muster.codec.kind import KindName
from muster.controllers import api
from muster.controllers.api import Steps
from muster.controllers.runner import Runner
from muster.model.objects import Ref, Time
from muster.model.tombstones import Tombstones

OnObserve = Callable[[Json], bool]
"""Takes a new version of an object, and returns whether the subscriber has kept anything of it."""
OnForget = Callable[[str], None]

_CONFIRM_WITHIN = 60.0


def version_of(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])


class ObjectCache:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._on_observe: dict[KindName, list[OnObserve]] = defaultdict(list)
        self._on_forget: dict[KindName, list[OnForget]] = defaultdict(list)
        self._versions: dict[str, int] = {}
        self._tombstones = Tombstones()
        self._unwatched: dict[str, tuple[Ref, Time]] = {}

    def subscribe(self, kind: KindName, seen: OnObserve, gone: OnForget) -> None:
        self._on_observe[kind].append(seen)
        self._on_forget[kind].append(gone)

    def knows(self, uid: str) -> bool:
        return uid in self._versions

    def update_from_watch(self, kind: KindName, body: Json) -> None:
        self._unwatched.pop(body["metadata"]["uid"], None)
        self._take(kind, body)

    def update_from_reply(self, body: Json) -> None:
        ref = api.ref_of(body)
        is_new = ref.uid not in self._versions
        self._take((ref.api_version, ref.kind), body)
        if is_new and ref.uid in self._versions:
            self._unwatched[ref.uid] = ref, self._runner.now + _CONFIRM_WITHIN
            if len(self._unwatched) == 1:
                self.resume()

    def deleted(self, kind: KindName, uid: str) -> None:
        if self._versions.pop(uid, None) is None:
            return
        self._unwatched.pop(uid, None)
        self._tombstones.add(uid, self._runner.now)
        for gone in self._on_forget[kind]:
            gone(uid)

    def read(self, ref: Ref) -> Steps[Json | None]:
        """Reads the object of that name from the API server, and updates the cache with the reply."""
        reply = yield from api.send(api.get(ref))
        body = None if reply.missing else reply.expect(f"{ref.kind} {ref.name}")
        if body is None or body["metadata"]["uid"] != ref.uid:
            self.deleted((ref.api_version, ref.kind), ref.uid)
        if body:
            self.update_from_reply(body)
        return body

    def delete(self, ref: Ref) -> Steps[None]:
        api.expect_gone((yield from api.send(api.delete(ref))), ref)
        self.deleted((ref.api_version, ref.kind), ref.uid)

    def resume(self) -> None:
        self._runner.wake((self._confirm, "", ""))

    def _take(self, kind: KindName, body: Json) -> None:
        uid, version = body["metadata"]["uid"], version_of(body)
        if version <= self._versions.get(uid, -1) or uid in self._tombstones:
            return
        kept = False
        for seen in self._on_observe.get(kind, ()):
            kept |= seen(body)
        if kept:
            self._versions[uid] = version
        else:
            self._versions.pop(uid, None)

    def _confirm(self, _: str) -> Steps[Time | None]:
        """Reads again each object that a reply has shown but no watch has.

        If it was created and deleted while the watch was down, no event will ever say that it has gone.
        """
        while self._unwatched:
            ref, deadline = next(iter(self._unwatched.values()))
            if deadline > self._runner.now:
                return deadline
            yield from self.read(ref)
            if self._unwatched.pop(ref.uid, None):
                self._unwatched[ref.uid] = ref, self._runner.now + _CONFIRM_WITHIN
        return None
