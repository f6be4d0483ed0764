"""Reads a CronJob, and renders the Job of each of its runs."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from enum import StrEnum
from functools import partial
from typing import Annotated

from msgspec import Meta, field

from muster.codec.fields import Json, named, parse_time
from muster.controllers import api
from muster.controllers.api import CRON_JOB, JOB
from muster.controllers.conversion import convert, without_nulls
from muster.controllers.cron.schedule import Schedule, parse_schedule, parse_zone
from muster.controllers.reading import read_job
from muster.controllers.spec import Count, Part
from muster.model.errors import InputError
from muster.model.objects import Ref, Time

SCHEDULED_AT = "volcano.sh/cronjob-scheduled-timestamp"
_LONGEST_NAME = 52
_SAMPLE_TIME = 2e9
"""A time whose minute has as many digits as that of any run before the year 2160."""


class Concurrency(StrEnum):
    ALLOW = "Allow"
    FORBID = "Forbid"
    REPLACE = "Replace"


class _Metadata(Part):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Template(Part):
    spec: Json
    metadata: _Metadata = field(default_factory=_Metadata)


class Spec(Part):
    schedule: str
    job_template: _Template
    time_zone: str | None = None
    starting_deadline_seconds: Annotated[int, Meta(ge=0)] | None = None
    concurrency_policy: Concurrency = Concurrency.ALLOW
    suspend: bool = False
    successful_jobs_history_limit: Count = 3
    failed_jobs_history_limit: Count = 1


@dataclass(frozen=True)
class CronJob:
    ref: Ref
    created: Time
    spec: Spec
    zone: tzinfo
    schedule: Schedule

    def local(self, time: Time) -> str:
        return datetime.fromtimestamp(time, self.zone).isoformat(timespec="seconds").replace("+00:00", "Z")

    def is_too_late(self, scheduled: Time, now: Time) -> bool:
        """Counts whole seconds, so that a deadline of 0 allows a run that starts on time."""
        deadline = self.spec.starting_deadline_seconds
        return deadline is not None and int(now - scheduled) > deadline

    def job(self, scheduled: Time = _SAMPLE_TIME) -> Json:
        """Returns the Job of a run. It is named after the run's minute, so the API server refuses a second one."""
        template, name = self.spec.job_template, f"{self.ref.name}-{int(scheduled // 60)}"
        annotations = template.metadata.annotations | {SCHEDULED_AT: self.local(scheduled)}
        head = api.child(self.ref, JOB, name, labels=template.metadata.labels, annotations=annotations)
        return head | {"spec": template.spec}


def read_cron_job(body: Json) -> CronJob:
    """Reads and validates a CronJob and its template. Raises `InputError`, which names the field."""
    meta, spec = body["metadata"], convert("spec", without_nulls(body.get("spec") or {}), Spec)
    if len(meta["name"]) > _LONGEST_NAME:
        raise InputError(f"metadata.name: is longer than {_LONGEST_NAME} characters")
    zone = named("spec.timeZone", parse_zone, spec.time_zone)
    schedule = named("spec.schedule", partial(parse_schedule, zone=zone), spec.schedule)
    ref = Ref(*CRON_JOB, meta["namespace"], meta["name"], meta["uid"])
    cron_job = CronJob(ref, parse_time(meta.get("creationTimestamp")) or 0.0, spec, zone, schedule)
    try:
        read_job(cron_job.job())
    except InputError as error:
        raise InputError(f"spec.jobTemplate.{error}") from None
    return cron_job
