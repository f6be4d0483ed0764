"""Volcano's Jobs, as far as scheduling reads them."""

from typing import ClassVar

from msgspec import Struct

from muster.model.objects import Object
from muster.model.pods import Pod


class TaskTemplate(Struct, frozen=True, gc=False):
    pod: Pod
    """What each of the task's pods will be like, unless an admission webhook changes it."""
    replicas: int
    dependent: bool = False
    """Whether its pods are made only once those of another task run."""


class Job(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = "batch.volcano.sh/v1alpha1"
    KIND: ClassVar[str] = "Job"

    templates: tuple[TaskTemplate, ...] = ()
