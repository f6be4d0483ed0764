"""Lists running, waiting and held work. The structs here are the JSON that `muster jobs` prints."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from muster.codec.fields import format_time
from muster.engine.engine import Engine
from muster.engine.lifecycle import is_complete
from muster.explain.explanation import SUSPENDED_JOBS, recorded_condition
from muster.explain.forecast import GangForecast, forecast
from muster.explain.loading import LoadedEngine
from muster.explain.pruning import JOB
from muster.explain.snapshot import Snapshot
from muster.explain.starts import Start, find_starts
from muster.model.jobs import Job, TaskTemplate
from muster.model.pods import QUEUE_GATE
from muster.model.resources import PODS, Resources, Tally, format_quantity
from muster.state.gangs import Gang

_START_BUDGET_S = 10.0


class JobState(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    HELD = "held"
    """Somebody must release it: a user holds it, its pods have scheduling gates, or its Job is suspended."""


class JobRow(Struct, kw_only=True, rename="camel"):
    kind: str
    namespace: str
    name: str
    state: JobState
    queue: str
    priority: int
    pods: int
    requests: dict[str, str]
    """Those of all its pods together."""
    since: str
    started: str | None = None
    expected_start: Start | None = None
    reason: str | None = None
    message: str = ""


class JobList(Struct):
    time: str
    jobs: list[JobRow]
    notes: list[str]


def job_list(
    snapshot: Snapshot, loaded: LoadedEngine, namespace: str | None, queue: str | None, whole_cluster: bool = True
) -> JobList:
    """Without the whole cluster the engine cannot run, so the reasons are those that the scheduler last wrote."""
    engine, now = loaded.engine, snapshot.time
    lineage = engine.view(now).queues.lineage

    def is_listed(its_namespace: str, its_queue: str) -> bool:
        return namespace in (None, its_namespace) and queue in (None, its_queue, *lineage(its_queue))

    suspended = dict(_suspended_jobs(snapshot, engine))
    gangs = {
        key: gang
        for key, gang in engine.ledger.gangs.items()
        if is_listed(key.namespace, gang.queue)
        and (gang.size or not (gang.group and gang.group.is_native))
        and (gang.placed or gang.waiting or (gang.group and not is_complete(gang) and gang.group.job not in suspended))
    }
    starts, notes = find_starts(engine, now, _START_BUDGET_S, gangs) if whole_cluster else ({}, [])
    forecasts = forecast(engine, now, gangs) if whole_cluster else {}
    rows = [_row(gang, engine, forecasts.get(key), starts.get(key)) for key, gang in gangs.items()]
    rows += (row for row in suspended.values() if is_listed(row.namespace, row.queue))
    return JobList(format_time(now), sorted(rows, key=_order), [*loaded.notes, *notes])


def _order(row: JobRow) -> tuple[object, ...]:
    start = row.started or (row.expected_start.time if row.expected_start else None)
    return list(JobState).index(row.state), start is None, start or "", row.since, row.namespace, row.name


def _row(gang: Gang, engine: Engine, predicted: GangForecast | None, start: Start | None) -> JobRow:
    job = engine.catalog.by_uid(gang.group.job) if gang.group else None
    subject = job.ref if job else gang.ref
    pods = [entry.pod for entry in (*gang.placed.values(), *gang.waiting.values())]
    count, requests = (len(pods), Tally.of(pod.shape.requests for pod in pods)) if pods else _size_of(gang.templates)
    row = JobRow(
        kind=subject.kind if subject else "PodGroup",
        namespace=gang.key.namespace,
        name=subject.name if subject else gang.key.name,
        state=JobState.WAITING,
        queue=gang.queue,
        priority=gang.priority,
        pods=count or gang.min_member,
        requests=_quantities(requests or gang.min_resources),
        since=format_time(gang.waiting_since),
    )
    if gang.placed and not gang.short():
        began = min((pod.started for pod in pods if pod.started), default=None)
        started = format_time(began) if began else None
        return replace(row, state=JobState.RUNNING, since=format_time(gang.created), started=started)
    if gang.is_held or any(gate != QUEUE_GATE for pod in pods for gate in pod.gates):
        row.state = JobState.HELD
    if predicted:
        row.reason, row.message = predicted.reason_and_message()
    else:
        row.reason, row.message = recorded_condition(None, gang) or (None, "")
    row.expected_start = start
    return row


def _suspended_jobs(snapshot: Snapshot, engine: Engine) -> Iterator[tuple[str, JobRow]]:
    """Yields them with their uids. Such a Job has no pods, and soon no PodGroup, so it is in no gang."""
    for body in snapshot.items(JOB):
        phase = ((body.get("status") or {}).get("state") or {}).get("phase")
        if phase in SUSPENDED_JOBS and isinstance(job := engine.catalog.by_uid(body["metadata"]["uid"]), Job):
            count, requests = _size_of(job.templates)
            row = JobRow(
                kind=job.KIND,
                namespace=job.namespace,
                name=job.name,
                state=JobState.HELD,
                queue=(body.get("spec") or {}).get("queue") or engine.settings.default_queue,
                priority=0,
                pods=count,
                requests=_quantities(requests),
                since=format_time(job.created),
                reason=phase,
                message="The Job is suspended until `muster release` lets it go.",
            )
            yield job.uid, row


def _size_of(templates: Sequence[TaskTemplate]) -> tuple[int, Resources]:
    requests = Tally()
    for each in templates:
        requests.add(each.pod.shape.requests, each.replicas)
    return sum(each.replicas for each in templates), requests


def _quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in sorted(amounts.items()) if name != PODS}
