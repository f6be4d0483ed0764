"""Creates and deletes what a Job owns. Every step can be repeated, and touches nothing of anyone else's."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from muster.codec.fields import EMPTY, Json
from muster.codec.quantities import parse_room
from muster.controllers import api, machine, names, plugins
from muster.controllers.api import JOB, POD, Answer, BlockedError, RetryError, Steps
from muster.controllers.object_cache import ObjectCache
from muster.controllers.plugins.base import Companion
from muster.controllers.records import FOLLOWED_ANNOTATIONS, Group, Record
from muster.controllers.render import PodMaker, group_name, picked
from muster.controllers.spec import Job, Task
from muster.controllers.status import JobPod
from muster.model.errors import InputError
from muster.model.objects import Ref

_T = TypeVar("_T")
_BATCH = 100
_PODS_PER_PASS = 1000
"""Between passes the status is written, and Commands and policies get their turn."""
_SHARED_KINDS = ("Service", "NetworkPolicy")
"""People make these ahead of a Job to give it their own, and the Job then uses that one."""


def _batches(items: Iterable[_T], first: int = _BATCH) -> Iterator[list[_T]]:
    rest, size = itertools.islice(items, _PODS_PER_PASS), first
    while batch := list(itertools.islice(rest, size)):
        yield batch
        size = _BATCH


def _is_owned(body: Json, job: Ref) -> bool:
    return (api.controller_of(body) or EMPTY).get("uid") == job.uid


def _taken(ref: Ref) -> BlockedError:
    return BlockedError("NameTaken", f"the {ref.kind} {ref.name} exists, and has another owner")


def _adopt(mirror: ObjectCache, job: Ref, body: Json, answer: Answer, field: str) -> Steps[None]:
    """Learns the outcome of a creation. The name may be taken by an earlier try whose answer was lost."""
    ref = api.ref_of(body)
    if not answer.conflict:
        mirror.answered(answer.expect(field))
    elif (found := (yield from mirror.read(ref))) is None:
        raise RetryError(f"{ref} came and went")
    elif not _is_owned(found, job):
        raise _taken(ref)


def _template_field(job: Job, task: Task) -> str:
    return f"spec.tasks[{list(job.tasks).index(task.name)}].template"


def try_templates(job: Job) -> Steps[None]:
    """Has the API server judge each template, so that one task makes no pods beside another that cannot."""
    maker = PodMaker(job, group_name(job))
    for tasks in _batches(job.spec.tasks):
        answers = yield [api.create(maker.pod(task, 0), dry_run=True) for task in tasks]
        for task, answer in zip(tasks, answers, strict=True):
            if answer.malformed:
                answer.expect(_template_field(job, task))


def create_pods(mirror: ObjectCache, job: Job, maker: PodMaker, wanted: Iterable[tuple[Task, int]]) -> Steps[None]:
    """The first goes alone, since what refuses one pod usually refuses them all."""
    for batch in _batches(wanted, first=1):
        bodies = [maker.pod(task, index) for task, index in batch]
        answers = yield [api.create(body) for body in bodies]
        for answer in answers:
            if answer.ok:
                mirror.answered(answer.body)
        for (task, _), body, answer in zip(batch, bodies, answers, strict=True):
            if not answer.ok:
                yield from _adopt(mirror, job.ref, body, answer, _template_field(job, task))


def delete_pods(mirror: ObjectCache, record: Record, pods: Iterable[JobPod]) -> Steps[None]:
    for batch in _batches(pods):
        unmarked = [pod for pod in batch if machine.needs_mark(record.status, pod)]
        answers = yield from api.send_all(api.annotate(pod.ref, names.OUT_OF_SYNC, "true") for pod in unmarked)
        for pod, answer in zip(unmarked, answers, strict=True):
            if answer.ok:
                mirror.answered(answer.body)
            elif (yield from mirror.read(pod.ref)) and pod.ref.uid in record.pods:
                answer.expect(f"Pod {pod.ref.name}")
        staying = [pod for pod in batch if not pod.leaving]
        answers = yield from api.send_all(api.delete(pod.ref) for pod in staying)
        for pod, answer in zip(staying, answers, strict=True):
            api.expect_gone(answer, pod.ref)
            if not answer.ok:
                mirror.deleted(POD, pod.ref.uid)
            elif known := record.pods.get(pod.ref.uid):
                record.pods[pod.ref.uid] = replace(known, leaving=True)


def ensure_claims(mirror: ObjectCache, record: Record, job: Job) -> Steps[None]:
    made = False
    for index, volume in enumerate(job.spec.volumes):
        field, name = f"spec.volumes[{index}]", volume.volume_claim_name
        claim = api.child(job.ref, ("v1", "PersistentVolumeClaim"), name) | {"spec": volume.volume_claim}
        answer = yield from api.send(api.get(api.ref_of(claim)))
        if answer.missing and volume.volume_claim is None:
            raise BlockedError("MissingClaim", f"{field}.volumeClaimName: the claim {name} does not exist")
        if answer.missing:
            answer = yield from api.send(api.create(claim))
        answer.expect(f"{field}.volumeClaim")
        made |= volume.volume_claim is not None and f"volume-pvc-{name}" not in record.status.controlled_resources
    if made and not record.pods:
        # Volcano's controller looks in the spec for the names, and would otherwise make the claims again.
        volumes = {"volumes": msgspec.to_builtins(job.spec.volumes)}
        change = {"metadata": {"resourceVersion": str(record.version)}, "spec": volumes}
        mirror.answered((yield from api.send(api.patch(job.ref, change))).expect("spec.volumes"))


def create_group(mirror: ObjectCache, owner: Ref, body: Json) -> Steps[None]:
    yield from _adopt(mirror, owner, body, (yield from api.send(api.create(body))), "its PodGroup")


def update_group(
    mirror: ObjectCache, group: Group, spec: Json, fields: Collection[str], annotations: Json
) -> Steps[None]:
    """Patches those fields of the spec, and the annotations that a scheduler reads, if any differs."""
    old, new = ({key: each[key] for key in fields if each.get(key)} for each in (group.spec, spec))
    if _same_room(old.get("minResources"), new.get("minResources")):
        old["minResources"] = new["minResources"] = None
    marks = _merge_patch(group.annotations, picked(annotations, FOLLOWED_ANNOTATIONS))
    change = {"metadata": {"annotations": marks}, "spec": _merge_patch(old, new)}
    if marks or change["spec"]:
        answer = yield from api.send(api.patch(group.ref, change))
        mirror.answered(answer.expect(f"PodGroup {group.ref.name}"))


def _same_room(old: Json | None, new: Json | None) -> bool:
    try:
        return parse_room("", old) == parse_room("", new)
    except InputError:
        return False


def _merge_patch(old: Json, new: Json) -> Json:
    change: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            change[key] = _merge_patch(old[key], value) if nested else value
    return change


def _companions(job: Job) -> list[Companion]:
    return [companion for plugin in plugins.of(job) for companion in plugin.companions(job)]


def ensure_companions(job: Job) -> Steps[None]:
    companions = _companions(job)
    answers = yield from api.send_all(api.get(api.ref_of(each.body)) for each in companions)
    for companion, answer in zip(companions, answers, strict=True):
        ref = api.ref_of(companion.body)
        field = f"spec.plugins: {ref.kind} {ref.name}"
        if answer.missing:
            body = companion.body
            if companion.first_data:
                yield from api.take_turn()
                body = body | {"data": body["data"] | companion.first_data()}
            (yield from api.send(api.create(body))).expect(field)
        elif _is_owned(found := answer.expect(field), job.ref):
            data = companion.body.get("data", EMPTY)
            if not data.items() <= (found.get("data") or EMPTY).items():
                (yield from api.send(api.patch(api.ref_of(found), {"data": data}))).expect(field)
        elif ref.kind not in _SHARED_KINDS or (api.controller_of(found) or EMPTY).get("apiVersion") == JOB[0]:
            raise _taken(ref)


def delete_companions(job: Job) -> Steps[None]:
    answers = yield from api.send_all(api.get(api.ref_of(each.body)) for each in _companions(job))
    found = [answer.expect("spec.plugins") for answer in answers if not answer.missing]
    owned = [api.ref_of(body) for body in found if _is_owned(body, job.ref)]
    for ref, answer in zip(owned, (yield from api.send_all(map(api.delete, owned))), strict=True):
        api.expect_gone(answer, ref)
