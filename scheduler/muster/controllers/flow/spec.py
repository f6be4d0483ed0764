"""Reads JobFlows and JobTemplates, and renders the Job of each step of a flow."""

import graphlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, field

from muster.codec.fields import Json
from muster.controllers import api
from muster.controllers.api import JOB, JOB_FLOW
from muster.controllers.conversion import convert, without_nulls
from muster.controllers.names import LONGEST_LABEL, require_subdomain
from muster.controllers.reading import read_job
from muster.controllers.spec import Part
from muster.model.errors import InputError
from muster.model.objects import Ref

CREATED_BY_FLOW = "volcano.sh/createdByJobFlow"
CREATED_BY_TEMPLATE = "volcano.sh/createdByJobTemplate"
MOST_STEPS = 500
"""The status has an entry for each step, and must fit in one object."""


class _Dependency(Part):
    targets: list[str] = []
    probe: Json = {}


class Step(Part):
    name: str
    """The name of a JobTemplate."""
    depends_on: _Dependency = field(default_factory=_Dependency)
    patch: Json = {}


class _Spec(Part):
    flows: Annotated[list[Step], Meta(max_length=MOST_STEPS)] = []
    job_retain_policy: Literal["", "retain", "delete"] = "retain"


@dataclass(frozen=True)
class JobFlow:
    ref: Ref
    steps: list[Step]
    deletes_jobs: bool

    def job_name(self, step: str) -> str:
        return f"{self.ref.name}-{step}"

    def job(self, step: Step, template: Json) -> Json:
        """Returns the step's Job, or raises `InputError` if the template does not make a valid one."""
        namespace = self.ref.namespace
        origin = {CREATED_BY_FLOW: f"{namespace}.{self.ref.name}", CREATED_BY_TEMPLATE: f"{namespace}.{step.name}"}
        labels = {key: value for key, value in origin.items() if len(value) <= LONGEST_LABEL}
        body = api.child(self.ref, JOB, self.job_name(step.name), labels=labels, annotations=origin) | {
            "spec": template
        }
        read_job(body)
        return body

    def warnings(self) -> Iterator[str]:
        for index, step in enumerate(self.steps):
            if step.depends_on.probe:
                yield f"spec.flows[{index}].dependsOn.probe: has no effect; the step waits for its targets to complete"
            if any(step.patch.values()):
                yield f"spec.flows[{index}].patch: has no effect; the Job is made from the JobTemplate as it is"


def read_job_flow(body: Json) -> JobFlow:
    """Reads and validates a JobFlow. Raises `InputError`, which names the field."""
    meta, spec = body["metadata"], convert("spec", without_nulls(body.get("spec") or {}), _Spec)
    steps = {step.name: step for step in spec.flows}
    for index, step in enumerate(spec.flows):
        require_subdomain(f"spec.flows[{index}].name", step.name)
        if steps[step.name] is not step:
            raise InputError(f"spec.flows[{index}].name: {step.name} is a duplicate of a later step's name")
        for target in step.depends_on.targets:
            if target not in steps:
                raise InputError(f"spec.flows[{index}].dependsOn.targets: there is no step {target!r:.80}")
    try:
        graphlib.TopologicalSorter({step.name: step.depends_on.targets for step in spec.flows}).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"spec.flows: dependsOn has a cycle: {' > '.join(error.args[1][:10])}") from None
    ref = Ref(*JOB_FLOW, meta["namespace"], meta["name"], meta["uid"])
    return JobFlow(ref, spec.flows, spec.job_retain_policy == "delete")


def read_job_template(body: Json) -> Json:
    """Returns the spec of the Job that a JobTemplate stands for, or raises `InputError` if it is invalid."""
    read_job(body)
    spec: Json = body["spec"]
    return spec
