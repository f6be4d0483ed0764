"""Creates and deletes the objects that a Job owns.

Every step can safely be repeated, and none changes an object that has another owner.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from muster.codec.fields import EMPTY, Json, controller_of
from muster.codec.quantities import parse_quota
from muster.controllers import api, names, plugins, state_machine
from muster.controllers.api import JOB, POD, BlockedError, JsonReply, RetryError, Steps
from muster.controllers.object_cache import ObjectCache
from muster.controllers.plugins.base import PluginObject
from muster.controllers.records import FOLLOWED_ANNOTATIONS, Group, Record
from muster.controllers.render import PodMaker, group_name, select_keys
from muster.controllers.spec import Job, Task
from muster.controllers.status import JobPod
from muster.model.errors import InputError
from muster.model.objects import Ref

_T = TypeVar("_T")
_BATCH = 100
_PODS_PER_PASS = 1000
"""One pass creates or deletes at most this many pods, so that status, Commands and policies are handled in between."""
_SHARED_KINDS = ("Service", "NetworkPolicy")
"""A user may create an object of these kinds before the Job, which then uses it in place of its plugin's own."""


def _batches(items: Iterable[_T], first: int = _BATCH) -> Iterator[list[_T]]:
    rest, size = itertools.islice(items, _PODS_PER_PASS), first
    while batch := list(itertools.islice(rest, size)):
        yield batch
        size = _BATCH


def _is_owned(body: Json, job: Ref) -> bool:
    return controller_of(body).get("uid") == job.uid


def _name_taken(ref: Ref) -> BlockedError:
    return BlockedError("NameTaken", f"the {ref.kind} {ref.name} exists, and has another owner")


def _confirm_created(cache: ObjectCache, job: Ref, body: Json, reply: JsonReply, field: str) -> Steps[None]:
    """Raises unless the object now exists and belongs to the Job.

    After a conflict it reads the object, because an earlier request whose reply was lost may have created it.
    """
    ref = api.ref_of(body)
    if not reply.conflict:
        cache.update_from_reply(reply.expect(field))
    elif (found := (yield from cache.read(ref))) is None:
        raise RetryError(f"{ref} came and went")
    elif not _is_owned(found, job):
        raise _name_taken(ref)


def _template_field(job: Job, task: Task) -> str:
    return f"spec.tasks[{list(job.tasks).index(task.name)}].template"


def dry_run_templates(job: Job) -> Steps[None]:
    """Has the API server validate each task's template, so that no pod is created if any template is invalid."""
    maker = PodMaker(job, group_name(job))
    for tasks in _batches(job.spec.tasks):
        replies = yield [api.create(maker.pod(task, 0), dry_run=True) for task in tasks]
        for task, reply in zip(tasks, replies, strict=True):
            if reply.malformed:
                reply.expect(_template_field(job, task))


def create_pods(cache: ObjectCache, job: Job, maker: PodMaker, wanted: Iterable[tuple[Task, int]]) -> Steps[None]:
    """Creates the pods in batches. The first is sent alone, because what refuses one pod usually refuses them all."""
    for batch in _batches(wanted, first=1):
        bodies = [maker.pod(task, index) for task, index in batch]
        replies = yield [api.create(body) for body in bodies]
        for reply in replies:
            if reply.ok:
                cache.update_from_reply(reply.body)
        for (task, _), body, reply in zip(batch, bodies, replies, strict=True):
            if not reply.ok:
                yield from _confirm_created(cache, job.ref, body, reply, _template_field(job, task))


def delete_pods(cache: ObjectCache, record: Record, pods: Iterable[JobPod]) -> Steps[None]:
    for batch in _batches(pods):
        unannotated = [pod for pod in batch if state_machine.needs_out_of_sync_annotation(record.status, pod)]
        replies = yield from api.send_all(api.annotate(pod.ref, names.OUT_OF_SYNC, "true") for pod in unannotated)
        for pod, reply in zip(unannotated, replies, strict=True):
            if reply.ok:
                cache.update_from_reply(reply.body)
            elif (yield from cache.read(pod.ref)) and pod.ref.uid in record.pods:
                reply.expect(f"Pod {pod.ref.name}")
        staying = [pod for pod in batch if not pod.leaving]
        replies = yield from api.send_all(api.delete(pod.ref) for pod in staying)
        for pod, reply in zip(staying, replies, strict=True):
            api.expect_gone(reply, pod.ref)
            if not reply.ok:
                cache.deleted(POD, pod.ref.uid)
            elif known := record.pods.get(pod.ref.uid):
                record.pods[pod.ref.uid] = replace(known, leaving=True)


def ensure_volume_claims(cache: ObjectCache, record: Record, job: Job) -> Steps[None]:
    made = False
    for index, volume in enumerate(job.spec.volumes):
        field, name = f"spec.volumes[{index}]", volume.volume_claim_name
        claim = api.child(job.ref, ("v1", "PersistentVolumeClaim"), name) | {"spec": volume.volume_claim}
        reply = yield from api.send(api.get(api.ref_of(claim)))
        if reply.missing and volume.volume_claim is None:
            raise BlockedError("MissingClaim", f"{field}.volumeClaimName: the claim {name} does not exist")
        if reply.missing:
            reply = yield from api.send(api.create(claim))
        reply.expect(f"{field}.volumeClaim")
        made |= volume.volume_claim is not None and f"volume-pvc-{name}" not in record.status.controlled_resources
    if made and not record.pods:
        # Volcano's controller looks in the spec for the names, and would otherwise make the claims again.
        volumes = {"volumes": msgspec.to_builtins(job.spec.volumes)}
        change = {"metadata": {"resourceVersion": str(record.version)}, "spec": volumes}
        cache.update_from_reply((yield from api.send(api.patch(job.ref, change))).expect("spec.volumes"))


def create_group(cache: ObjectCache, owner: Ref, body: Json) -> Steps[None]:
    yield from _confirm_created(cache, owner, body, (yield from api.send(api.create(body))), "its PodGroup")


def update_group(
    cache: ObjectCache, group: Group, spec: Json, fields: Collection[str], annotations: Json
) -> Steps[None]:
    """Patches the given fields of a PodGroup's spec, and the annotations that a scheduler reads, if any differs."""
    old, new = ({key: each[key] for key in fields if each.get(key)} for each in (group.spec, spec))
    if _same_resources(old.get("minResources"), new.get("minResources")):
        old["minResources"] = new["minResources"] = None
    annotation_patch = _merge_patch(group.annotations, select_keys(annotations, FOLLOWED_ANNOTATIONS))
    change = {"metadata": {"annotations": annotation_patch}, "spec": _merge_patch(old, new)}
    if annotation_patch or change["spec"]:
        reply = yield from api.send(api.patch(group.ref, change))
        cache.update_from_reply(reply.expect(f"PodGroup {group.ref.name}"))


def _same_resources(old: Json | None, new: Json | None) -> bool:
    try:
        return parse_quota("", old) == parse_quota("", new)
    except InputError:
        return False


def _merge_patch(old: Json, new: Json) -> Json:
    change: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            change[key] = _merge_patch(old[key], value) if nested else value
    return change


def _plugin_objects(job: Job) -> list[PluginObject]:
    return [plugin_object for plugin in plugins.of(job) for plugin_object in plugin.plugin_objects(job)]


def ensure_plugin_objects(job: Job) -> Steps[None]:
    plugin_objects = _plugin_objects(job)
    replies = yield from api.send_all(api.get(api.ref_of(each.body)) for each in plugin_objects)
    for plugin_object, reply in zip(plugin_objects, replies, strict=True):
        ref = api.ref_of(plugin_object.body)
        field = f"spec.plugins: {ref.kind} {ref.name}"
        if reply.missing:
            body = plugin_object.body
            if plugin_object.initial_data:
                yield from api.yield_before_heavy_work()
                body = body | {"data": body["data"] | plugin_object.initial_data()}
            (yield from api.send(api.create(body))).expect(field)
        elif _is_owned(found := reply.expect(field), job.ref):
            data = plugin_object.body.get("data", EMPTY)
            if not data.items() <= (found.get("data") or EMPTY).items():
                (yield from api.send(api.patch(api.ref_of(found), {"data": data}))).expect(field)
        elif ref.kind not in _SHARED_KINDS or controller_of(found).get("apiVersion") == JOB[0]:
            raise _name_taken(ref)


def delete_plugin_objects(job: Job) -> Steps[None]:
    replies = yield from api.send_all(api.get(api.ref_of(each.body)) for each in _plugin_objects(job))
    found = [reply.expect("spec.plugins") for reply in replies if not reply.missing]
    owned = [api.ref_of(body) for body in found if _is_owned(body, job.ref)]
    for ref, reply in zip(owned, (yield from api.send_all(map(api.delete, owned))), strict=True):
        api.expect_gone(reply, ref)
