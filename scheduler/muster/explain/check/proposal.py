"""Collects the objects of some files, checks each by itself, and applies them to a copy of a snapshot."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import yaml

from muster.codec.claims import RESOURCE_CLAIM
from muster.codec.fields import Json, format_time
from muster.codec.kind import KindName
from muster.codec.kinds import BY_NAME, SNAPSHOT_KINDS
from muster.codec.snapshot_fields import ANNOTATIONS
from muster.codec.volcano import CONFIGURATION_KEYS, configuration_in
from muster.controllers import Job, read_job
from muster.controllers.api import CRON_JOB, JOB_FLOW, JOB_TEMPLATE, POD, POD_GROUP
from muster.controllers.cron.spec import read_cron_job
from muster.controllers.flow.spec import read_job_flow, read_job_template
from muster.controllers.gang import independent_pods
from muster.controllers.names import require_subdomain
from muster.controllers.owners import read_owner
from muster.controllers.render import PodMaker, pod_group
from muster.explain.check.files import Document
from muster.explain.check.report import Diagnostic, Target, error_on, warning_on
from muster.explain.check.schemas import Schemas
from muster.explain.pruning import JOB, prune
from muster.explain.snapshot import Snapshot
from muster.framework.plugin import suggestion
from muster.model.cluster import Owner
from muster.model.errors import InputError, MusterError
from muster.profile import parse

CONFIGURATION = Target("Configuration", "", "")
_DOCUMENT = Target("Document", "", "")
_NOT_MEMBERSHIP = "scheduling.volcano.sh/group-name"
_CLAIM_TEMPLATE = RESOURCE_CLAIM.api_version, "ResourceClaimTemplate"
_WORKFLOW_READERS: dict[KindName, Callable[[Json], object]] = {
    CRON_JOB: read_cron_job,
    JOB_FLOW: read_job_flow,
    JOB_TEMPLATE: read_job_template,
}
MAX_POD_BYTES = 2**25
"""This limits the scheduling fields of all the pods that the Jobs in the files stand for, as JSON."""


class TooMuchError(MusterError):
    """Ends the whole check, whereas an `InputError` is only a finding on one object."""

    status = 2


@dataclass
class Proposal:
    schemas: Schemas
    namespace: str
    """This is used for objects that name no namespace."""
    findings: list[Diagnostic] = field(default_factory=list)
    checked: int = 0
    skipped_kinds: set[str] = field(default_factory=set)
    configuration: str | None = None
    bodies: dict[tuple[KindName, str, str], Json] = field(default_factory=dict)
    """These are the pruned objects. A Job is represented by its PodGroup and its pods."""
    origins: dict[Target, tuple[Target, str]] = field(default_factory=dict)
    """This maps each of those objects to the object that the user wrote, and to its file."""
    _seen: set[tuple[KindName, Target]] = field(default_factory=set)
    _pod_bytes: int = 0
    _claim_specs: dict[tuple[str, str], Json] = field(default_factory=dict)
    """Those of the ResourceClaimTemplates, by namespace and name."""

    def add(self, document: Document) -> None:
        found = self._check(document.body, document.file)
        self.findings += (msgspec.structs.replace(each, file=document.file) for each in found)
        self.checked += 1

    def over(self, snapshot: Snapshot) -> Snapshot:
        """Returns the snapshot with the objects applied. An existing object keeps its age and its status."""
        bodies = {
            kind: {(each["metadata"].get("namespace") or "", each["metadata"]["name"]): each for each in items}
            for kind, items in snapshot.bodies.items()
        }
        for index, ((kind, namespace, name), body) in enumerate(self.bodies.items()):
            before = bodies.setdefault(kind, {}).get((namespace, name), {})
            made = {"uid": f"new/{index}", "creationTimestamp": format_time(snapshot.time + index)}
            kept = {key: before.get("metadata", {}).get(key) or value for key, value in made.items()}
            status = before.get("status") or body.get("status")
            bodies[kind][namespace, name] = body | {"metadata": body["metadata"] | kept, "status": status}
            if kind == POD and not before:
                for claim in _make_claims(bodies[kind][namespace, name], self._claim_specs):
                    bodies.setdefault(RESOURCE_CLAIM.key, {})[namespace, claim["metadata"]["name"]] = claim
        text = snapshot.configuration if self.configuration is None else self.configuration
        return replace(snapshot, bodies={kind: list(of.values()) for kind, of in bodies.items()}, configuration=text)

    def _check(self, body: Any, file: str) -> Iterator[Diagnostic]:
        match body:
            case {"kind": "ConfigMap", "metadata": {"name": str()}}:
                yield from self._configmap(body)
            case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()} | {"generateName": str()}}:
                yield from self._object(body, file)
            case {"kind": "Kustomization"}:
                self._skip("Kustomization")
            case dict() if body.keys().isdisjoint(("apiVersion", "kind", "metadata", "spec")):
                yield from self._configure(CONFIGURATION, yaml.safe_dump(body, sort_keys=False))
            case dict():
                lacks = next((key for key in ("apiVersion", "kind") if not isinstance(body.get(key), str)), "")
                yield error_on(_DOCUMENT, f"{lacks or 'metadata.name'}: is required, as text")
            case _:
                yield error_on(_DOCUMENT, "It is neither a Kubernetes object nor a scheduler's configuration")

    def _skip(self, kind: str) -> None:
        self.skipped_kinds.add(kind)
        self.checked -= 1

    def _configmap(self, body: Json) -> Iterator[Diagnostic]:
        data = body["data"] if isinstance(body.get("data"), dict) else {}
        target, text = Target("ConfigMap", self._namespace_of(body), body["metadata"]["name"]), configuration_in(data)
        near = [key for key in data if difflib.get_close_matches(key[:100], CONFIGURATION_KEYS, cutoff=0.85)]
        if not near and not target.name.endswith("scheduler-configmap"):
            self._skip("ConfigMap")
        elif isinstance(text, str):
            yield from self._configure(target, text)
        elif text is not None:
            yield error_on(target, f"data: the configuration must be text: write `{CONFIGURATION_KEYS[0]}: |`")
        else:
            yield error_on(
                target, f"data: has no key {CONFIGURATION_KEYS[0]}" + (f", but has {near[0]}" if near else "")
            )

    def _configure(self, target: Target, text: str) -> Iterator[Diagnostic]:
        found = check_configuration(target, text)
        if all(each.level != "fault" for each in found):
            self.configuration = text
        yield from found

    def _namespace_of(self, body: Json) -> str:
        return str(body["metadata"].get("namespace") or self.namespace)

    def _object(self, body: Json, file: str) -> Iterator[Diagnostic]:
        kind, meta = (body["apiVersion"], body["kind"]), body["metadata"]
        is_namespaced = BY_NAME[kind].namespaced if kind in BY_NAME else kind[1] not in ("Queue", "HyperNode")
        name = str(meta.get("name") or f"{meta.get('generateName')}{self.checked:05}")
        target = Target(kind[1], self._namespace_of(body) if is_namespaced else "", name)
        if kind == _CLAIM_TEMPLATE and isinstance(spec := body.get("spec"), dict):
            yield from self._claim_template(target, spec.get("spec"))
            return
        if kind not in SNAPSHOT_KINDS and kind not in self.schemas.by_kind:
            yield from self._unknown(target, kind)
            return
        errors = self.schemas.errors(body)
        yield from (error_on(target, text) for text in errors)
        yield from _misspelt_annotations(target, meta.get("annotations"))
        if (kind, target) in self._seen:
            yield warning_on(target, "It is there more than once, and the last one wins")
        self._seen.add((kind, target))
        placed = meta | {"name": name, "namespace": target.namespace, "uid": "", "resourceVersion": "0"}
        try:
            require_subdomain("metadata.name", name)
            yield from self._accept(target, body | {"metadata": placed}, file)
        except (InputError, msgspec.ValidationError) as error:
            if not errors or not any(str(error).startswith((text.partition(":")[0], "Expected")) for text in errors):
                yield error_on(target, str(error))

    def _claim_template(self, target: Target, spec: object) -> Iterator[Diagnostic]:
        try:
            claim = _validated(RESOURCE_CLAIM.key, {"metadata": {"name": target.name, "uid": ""}, "spec": spec})
            self._claim_specs[target.namespace, target.name] = claim.get("spec") or {}
        except (InputError, msgspec.ValidationError) as error:
            yield error_on(target, str(error))

    def _accept(self, target: Target, body: Json, file: str) -> Iterator[Diagnostic]:
        if (body["apiVersion"], body["kind"]) == JOB:
            job = read_job(body)
            yield from (warning_on(target, text) for text in job.warnings)
            for task in job.spec.tasks:
                yield from _misspelt_annotations(target, task.template.get("metadata", {}).get("annotations"))
            self._add_job(job, target, file)
        elif (kind := (body["apiVersion"], body["kind"])) in BY_NAME:
            self._add_body(kind, _validated(kind, body), target, file)
        elif read := _WORKFLOW_READERS.get(kind):
            read(body)
        if (body["apiVersion"], body["kind"]) in Owner.KINDS and (warning := read_owner(body).warning()):
            yield warning_on(target, warning)

    def _add_job(self, job: Job, target: Target, file: str) -> None:
        """Adds the Job's PodGroup and pods. The pods of a task share one spec, so a large Job is quick to check."""
        group = pod_group(job, {})
        self._add_body(POD_GROUP, _validated(POD_GROUP, group), target, file)
        # A plugin adds nothing that scheduling reads, and what it adds to each pod can grow with the size of the Job.
        maker = PodMaker(job, group["metadata"]["name"], with_plugins=False)
        for name, count in independent_pods(job).items():
            task = job.tasks[name]
            first = _validated(POD, maker.pod(task, 0))
            self._pod_bytes += count * len(msgspec.json.encode(first))
            if self._pod_bytes > MAX_POD_BYTES:
                raise TooMuchError(
                    f"{file}: with the Job {target.name}, the Jobs' pods are past the limit of {MAX_POD_BYTES:,} bytes"
                    " for one check: check fewer Jobs at a time, or with fewer replicas"
                )
            for index in range(count):
                self._add_body(POD, first | prune(POD, maker.head(task, index)), target, file)

    def _add_body(self, kind: KindName, pruned: Json, target: Target, file: str) -> None:
        name = pruned["metadata"]["name"]
        self.bodies[kind, target.namespace, name] = pruned
        self.origins[Target(kind[1], target.namespace, name)] = target, file

    def _unknown(self, target: Target, kind: KindName) -> Iterator[Diagnostic]:
        group = kind[0].partition("/")[0]
        known = [f"{api_version} {name}" for api_version, name in self.schemas.by_kind if "volcano" in api_version]
        near = difflib.get_close_matches(" ".join(kind)[:200], known, n=1, cutoff=0.85)
        if near:
            yield error_on(target, f"There is no kind {kind[1]} in {kind[0]}. Did you mean {near[0]}?")
        elif group.endswith("volcano.sh"):
            yield error_on(target, f"muster does not implement the kind {kind[1]} of {kind[0]}")
        else:
            self._skip(kind[1])


def _validated(kind: KindName, body: Json) -> Json:
    """Returns the pruned object, or raises `InputError` if the scheduler would refuse it."""
    pruned = prune(kind, body)
    if error := BY_NAME[kind].decode(dict(pruned)).validation_error:
        raise InputError(error)
    return pruned


def _make_claims(pod: Json, specs: dict[tuple[str, str], Json]) -> Iterator[Json]:
    """Does as the controller manager would: makes the pod's claims from their templates, and names them on the pod."""
    meta, made = pod["metadata"], []
    owner = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"], "controller": True}
    for entry in (pod.get("spec") or {}).get("resourceClaims") or ():
        if (spec := specs.get((meta["namespace"], entry.get("resourceClaimTemplateName")))) is not None:
            name = f"{meta['name']}-{entry['name']}"
            made.append({"name": entry["name"], "resourceClaimName": name})
            own = {"name": name, "namespace": meta["namespace"], "uid": f"{meta['uid']}/{name}"}
            yield {"metadata": own | {"ownerReferences": [owner]}, "spec": spec}
    if made:
        pod["status"] = {"resourceClaimStatuses": made}


def check_configuration(target: Target, text: str) -> list[Diagnostic]:
    try:
        return [warning_on(target, each) for each in parse(text).warnings]
    except InputError as error:
        return [error_on(target, str(error))]


def _misspelt_annotations(target: Target, annotations: object) -> Iterator[Diagnostic]:
    for key in annotations if isinstance(annotations, dict) else ():
        if key == _NOT_MEMBERSHIP and "scheduling.k8s.io/group-name" not in annotations:  # type: ignore[operator]
            yield warning_on(target, f"The annotation {key} joins no group. Did you mean scheduling.k8s.io/group-name?")
        elif key not in ANNOTATIONS and difflib.get_close_matches(key[:100], ANNOTATIONS, cutoff=0.93):
            yield warning_on(target, f"The annotation {key} has no effect.{suggestion(key, ANNOTATIONS)}")
