"""Defines the base class of job plugins, and the values that they work on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from muster.codec import annotations as keys
from muster.codec.fields import Json
from muster.controllers import names
from muster.controllers.spec import Job, Task

Port = Annotated[int, Meta(ge=1, le=65535)]


@dataclass(frozen=True)
class PodDraft:
    """Holds a pod's spec and annotations, copied from the task's template, while plugins add to it."""

    job: Job
    task: Task
    index: int
    spec: Json
    annotations: Json

    @property
    def containers(self) -> list[Json]:
        return [*self.spec["containers"]]

    @property
    def all_containers(self) -> list[Json]:
        return [*self.spec.get("initContainers", ()), *self.spec["containers"]]

    def set_default(self, field: str, value: str) -> None:
        if value and not self.spec.get(field):
            self.spec[field] = value

    def add_volume(self, name: str, **source: Json) -> None:
        self.spec.setdefault("volumes", []).append({"name": name, **source})

    def mount(self, containers: Iterable[Json], **mount: str) -> None:
        for container in containers:
            container.setdefault("volumeMounts", []).append(mount)

    def set_env(self, containers: Iterable[Json], **values: object) -> None:
        self.add_env(containers, [{"name": name, "value": str(value)} for name, value in values.items()])

    def add_env(self, containers: Iterable[Json], variables: list[Json]) -> None:
        for container in containers:
            container.setdefault("env", []).extend(variables)

    def open_port(self, containers: Iterable[Json], name: str, port: int) -> None:
        for container in containers:
            ports = container.setdefault("ports", [])
            if all(each.get("containerPort") != port and each.get("name") != name for each in ports):
                ports.append({"name": name, "containerPort": port})


@dataclass(frozen=True)
class PluginObject:
    """An object, such as a Service, that a plugin needs for a Job. Its `data` is updated when the Job is scaled."""

    body: Json
    initial_data: Callable[[], Json] | None = None
    """Makes further data, such as a key pair. It is called only when the object is created, because it is slow."""


class JobPlugin(Struct, rename="kebab"):
    """The base class of job plugins. The fields of a subclass are the flags that the plugin takes."""

    NEEDS: ClassVar[tuple[str, ...]] = ()

    def check(self, job: Job) -> Iterable[str]:
        """Returns warnings, and raises `InputError` on a fault."""
        return ()

    def plugin_objects(self, job: Job) -> Iterable[PluginObject]:
        return ()

    def customize_pod(self, pod: PodDraft) -> None:
        raise NotImplementedError


def selector(job: Job, task: str = "") -> dict[str, str]:
    labels = {keys.JOB_NAME: job.ref.name, names.JOB_NAMESPACE: job.ref.namespace}
    return labels | {keys.TASK: task} if task else labels
