"""Keeps an automatic PodGroup for the pods of each owner, such as a ReplicaSet, that has `group-min-member`."""

import contextlib
import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, controller_of
from muster.codec.kind import KindName
from muster.controllers import api, children
from muster.controllers.api import POD, POD_GROUP, BlockedError, Steps
from muster.controllers.object_cache import ObjectCache
from muster.controllers.owners import PodOwner, read_owner
from muster.controllers.quota_usage import min_resources
from muster.controllers.records import Group, read_group
from muster.controllers.render import INHERITED_ANNOTATIONS, INHERITED_LABELS, select_keys
from muster.controllers.runner import Runner
from muster.model.cluster import Owner
from muster.model.errors import InputError
from muster.model.objects import Ref

_PREFIX = "podgroup-"
_FIELDS = ("minMember", "minResources", "priorityClassName", "queue", "networkTopology")
_BATCH = 100


@dataclass
class _Members:
    names: dict[str, str] = field(default_factory=dict)
    """The name of each pod, by its uid."""
    unannotated: dict[str, None] = field(default_factory=dict)
    placed: set[str] = field(default_factory=set)
    """The pods that are on nodes and have not failed."""
    newest: tuple[str, str] = ("", "")
    """The creation time and uid of the newest pod. The group is modelled on that pod, to follow a rolling update."""


class GroupController:
    def __init__(self, runner: Runner, cache: ObjectCache, scheduler_names: Collection[str]) -> None:
        self._runner, self._cache, self._schedulers = runner, cache, scheduler_names
        self._owners: dict[str, PodOwner] = {}
        self._members: dict[str, _Members] = {}
        self._groups: dict[str, Group] = {}
        self._owner_of: dict[str, str] = {}
        """Maps the uid of a pod, a group or an owner to the owner's key, by which the other tables are indexed."""
        self._replica_sets: dict[str, dict[str, None]] = {}
        """The keys of each Deployment's ReplicaSets that have a minimum, by `PodOwner.rolled_by`."""
        self._modelled_on: dict[str, object] = {}
        self._reported: dict[str, str] = {}
        for kind in Owner.KINDS:
            cache.subscribe(kind, partial(self._observe_owner, kind), self._forget_owner)
        cache.subscribe(POD, self._observe_pod, self._forget_pod)
        cache.subscribe(POD_GROUP, self._observe_group, self._forget_group)

    def resume(self) -> None:
        self._modelled_on.clear()
        for key in self._owners:
            self._wake(key)

    def _wake(self, key: str) -> None:
        owner = self._owners.get(key)
        if owner and (owner.min_member is not None or key in self._groups):
            self._runner.wake((self._reconcile, owner.ref.namespace, key))

    def _observe_owner(self, kind: KindName, body: Json) -> bool:
        meta = body["metadata"]
        owner = read_owner(body | {"apiVersion": kind[0], "kind": kind[1]})
        key = self._owner_of[meta["uid"]] = api.owner_key(meta["namespace"], meta["uid"])
        if owner != self._owners.get(key):
            self._leave_deployment(key)
            self._owners[key] = owner
            if owner.rolled_by and owner.min_member is not None:
                self._replica_sets.setdefault(owner.rolled_by, {})[key] = None
            self._wake(key)
            self._wake_siblings(key)
        return True

    def _leave_deployment(self, key: str) -> None:
        owner = self._owners.get(key)
        if owner and key in self._replica_sets.get(owner.rolled_by, ()):
            self._wake_siblings(key)
            del self._replica_sets[owner.rolled_by][key]
            if not self._replica_sets[owner.rolled_by]:
                del self._replica_sets[owner.rolled_by]

    def _siblings(self, key: str) -> list[str]:
        """Returns the other ReplicaSets of the same Deployment that have pods."""
        replica_sets = self._replica_sets.get(self._owners[key].rolled_by, ()) if key in self._owners else ()
        return [each for each in replica_sets if each != key and each in self._members]

    def _wake_siblings(self, key: str) -> None:
        for each in self._siblings(key):
            self._wake(each)

    def _forget_owner(self, uid: str) -> None:
        key = self._owner_of.pop(uid)
        self._leave_deployment(key)
        for known in self._owners, self._modelled_on, self._reported:
            known.pop(key, None)

    def _observe_pod(self, body: Json) -> bool:
        meta, owner = body["metadata"], self._owner_key(body)
        uid = meta["uid"]
        if self._owner_of.get(uid) != owner:
            self._forget_pod(uid)
        if owner is None:
            return False
        members = self._members.setdefault(owner, _Members())
        if uid not in members.names:
            self._owner_of[uid], members.names[uid], members.unannotated[uid] = owner, meta["name"], None
            members.newest = max(members.newest, (meta.get("creationTimestamp", ""), uid))
            self._wake(owner)
        if keys.GROUP in (meta.get("annotations") or EMPTY):
            members.unannotated.pop(uid, None)
        placed = bool(body["spec"].get("nodeName")) and (body.get("status") or EMPTY).get("phase") != "Failed"
        if placed != (uid in members.placed):
            members.placed ^= {uid}
            self._wake_siblings(owner)
        return True

    def _owner_key(self, pod: Json) -> str | None:
        """Returns the key of the pod's owner, or None if the pod does not belong in that owner's automatic group."""
        if pod["spec"].get("schedulerName") not in self._schedulers:
            return None
        meta, owner = pod["metadata"], controller_of(pod)
        if not owner or (owner["apiVersion"], owner["kind"]) not in Owner.KINDS or "deletionTimestamp" in meta:
            return None
        uid: str = owner["uid"]
        group = (meta.get("annotations") or EMPTY).get(keys.GROUP)
        group = group or (meta.get("labels") or EMPTY).get(keys.COSCHEDULING_GROUP)
        return None if group and group != _PREFIX + uid else api.owner_key(meta["namespace"], uid)

    def _forget_pod(self, uid: str) -> None:
        if owner := self._owner_of.pop(uid, None):
            members = self._members[owner]
            del members.names[uid]
            members.unannotated.pop(uid, None)
            members.placed.discard(uid)
            self._wake_siblings(owner)
            if not members.names:
                del self._members[owner]

    def _observe_group(self, body: Json) -> bool:
        meta, owner = body["metadata"], controller_of(body)
        if not owner or meta["name"] != _PREFIX + owner["uid"]:
            return False
        key, is_new = api.owner_key(meta["namespace"], owner["uid"]), meta["uid"] not in self._owner_of
        self._groups[key], self._owner_of[meta["uid"]] = read_group(body), key
        if is_new:
            self._wake(key)
        return True

    def _forget_group(self, uid: str) -> None:
        owner = self._owner_of.pop(uid, "")
        if owner in self._groups and self._groups[owner].ref.uid == uid:
            del self._groups[owner]
            self._wake(owner)

    def _reconcile(self, key: str) -> Steps[None]:
        owner, members = self._owners.get(key), self._members.get(key)
        try:
            if owner and owner.idle and key in self._groups:
                yield from self._cache.delete(self._groups[key].ref)
            elif owner and members and not owner.idle:
                yield from self._ensure_group(key, owner, members)
                yield from self._annotate_pods(owner, members)
        except BlockedError as error:
            if owner:
                self._report_once(key, error.reason, str(error), owner.ref)
            raise

    def _ensure_group(self, key: str, owner: PodOwner, members: _Members) -> Steps[None]:
        try:
            min_member = owner.minimum(sum(len(self._members[each].placed) for each in self._siblings(key)))
        except InputError as error:
            raise BlockedError("InvalidAnnotation", str(error)) from None
        model = owner, members.newest, min_member
        if key in self._groups and self._modelled_on.get(key) == model:
            return
        sample = members.newest[1] if members.newest[1] in members.names else next(reversed(members.names))
        pod = yield from self._cache.read(Ref(*POD, owner.ref.namespace, members.names[sample], sample))
        if pod is None:
            self._forget_pod(sample)
            raise api.RetryError("the pod has gone")
        wanted = _group_for(owner, min_member, pod)
        if group := self._groups.get(key):
            annotations = wanted["metadata"]["annotations"]
            yield from children.update_group(self._cache, group, wanted["spec"], _FIELDS, annotations)
        else:
            yield from children.create_group(self._cache, owner.ref, wanted)
        self._modelled_on[key] = model
        if warning := owner.warning():
            self._report_once(key, "NeverStarts", warning, owner.ref, api.ref_of(pod))

    def _report_once(self, key: str, reason: str, message: str, *about: Ref) -> None:
        if self._reported.get(key) != message:
            self._reported[key] = message
            for ref in about:
                self._runner.report(ref, reason, message)

    def _annotate_pods(self, owner: PodOwner, members: _Members) -> Steps[None]:
        """Puts the owner's pods in its group by annotating them.

        Once the owner has lost `group-min-member`, new pods are left alone, and the group serves only the older ones.
        """
        name = _PREFIX + owner.ref.uid
        while owner.min_member is not None and (uids := list(itertools.islice(members.unannotated, _BATCH))):
            pods = [Ref(*POD, owner.ref.namespace, members.names[uid], uid) for uid in uids]
            replies = yield [api.annotate(pod, keys.GROUP, name) for pod in pods]
            for pod, reply in zip(pods, replies, strict=True):
                if not reply.malformed:  # A patch is refused as invalid when another pod has taken the name.
                    api.expect_gone(reply, pod)
                members.unannotated.pop(pod.uid, None)


def _group_for(owner: PodOwner, min_member: int, pod: Json) -> Json:
    meta = pod["metadata"]
    annotations = meta.get("annotations") or EMPTY
    spec = {
        "minMember": min_member,
        "priorityClassName": pod["spec"].get("priorityClassName"),
        "queue": annotations.get(keys.QUEUE) or owner.queue or "default",
    }
    with contextlib.suppress(InputError):  # The scheduler reports what is wrong with a pod, on that pod.
        spec["minResources"] = min_resources([(pod["spec"], min_member)])
    if keys.TOPOLOGY_MODE in annotations or keys.TOPOLOGY_TIER in annotations:
        limit: Json = {"mode": "soft" if annotations.get(keys.TOPOLOGY_MODE, "").lower() == "soft" else "hard"}
        with contextlib.suppress(KeyError, ValueError):
            limit["highestTierAllowed"] = int(annotations[keys.TOPOLOGY_TIER])
        spec["networkTopology"] = limit
    head = api.child(
        owner.ref,
        POD_GROUP,
        _PREFIX + owner.ref.uid,
        labels=select_keys(meta.get("labels"), INHERITED_LABELS),
        annotations=owner.annotations | select_keys(annotations, INHERITED_ANNOTATIONS),
    )
    return head | {"spec": {key: value for key, value in spec.items() if value}}
