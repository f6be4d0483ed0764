"""Decides a Job's next status, and which pods it should have, in pure functions.

A decision is written to the status before anything is done about it, and what is to be done is read
from the status alone. So a controller that crashes between the two, or takes over, finishes the work.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from muster.codec.fields import parse_time
from muster.controllers.names import FREE_RESTARTS
from muster.controllers.policies import WHOLE_JOB, Trigger, scopes, triggers
from muster.controllers.spec import Action, Job, Task
from muster.controllers.status import ACTIVE, FINISHED, JobPod, Phase, Status
from muster.model.objects import Time

RESTART = "muster/restart"
"""While a Job is Restarting, this key of `controlledResources` says which retry it is and which pods it replaces."""
RESUMED = "*live"
"""The scope of a resume, which keeps finished pods."""

_STOPS = {
    Action.ABORT: Phase.ABORTING,
    Action.COMPLETE: Phase.COMPLETING,
    Action.TERMINATE: Phase.TERMINATING,
}
_STOPPED = {
    Phase.ABORTING: Phase.ABORTED,
    Phase.COMPLETING: Phase.COMPLETED,
    Phase.TERMINATING: Phase.TERMINATED,
}


class JobObservation(Struct, frozen=True):
    job: Job
    status: Status
    pods: Collection[JobPod] = ()
    evicted: Collection[JobPod] = ()
    """Pods that someone else has deleted, until a replacement runs."""
    group_phase: str | None = None
    """The phase of the PodGroup, or None if there is no PodGroup."""
    command: Trigger | None = None
    waiting_since: Mapping[str, Time] = {}
    """The `waiting_since` of the previous decision."""
    time_limit: str = ""
    """What the scheduler has said, if it has stopped the Job's gang at its queue's time limit."""


class Decision(NamedTuple):
    status: Status
    acted: Trigger | None = None
    waiting_since: Mapping[str, Time] = {}
    """The time at which the delay of each delayed trigger began, by its cause."""
    wake_at: Time | None = None


def decide(observed: JobObservation, now: Time) -> Decision:
    job, status = observed.job, observed.status
    if status.phase in FINISHED and not status.live and all(pod.finished for pod in observed.pods):
        return Decision(status)  # The result stands, even after the pods are cleared away.
    status = replace(status.with_counts(observed.pods), min_available=job.spec.min_available)
    if status.phase is Phase.NEW:
        status = status.enter(Phase.PENDING, now)
    if observed.time_limit and (status.phase in ACTIVE or status.phase is Phase.RESTARTING):
        return Decision(_stop(job, status, Phase.FAILED, now, "TimeLimit", observed.time_limit))
    if observed.command and allows(status.phase, observed.command.action):
        return Decision(_act(observed, status, [observed.command], now), observed.command)
    if status.phase not in ACTIVE:
        return Decision(_finish_transition(observed, status, now), None, observed.waiting_since)
    asked = triggers(job, status, observed.pods, observed.evicted, observed.group_phase or "")
    due, waiting_since, wake_at = _split_by_deadline(
        (each for each in asked if allows(status.phase, each.action)), observed.waiting_since, now
    )
    if due:
        return Decision(_act(observed, status, due, now), due[0], waiting_since)
    return Decision(_progress(job, status, now), None, waiting_since, wake_at)


def allows(phase: Phase, action: Action) -> bool:
    if action is Action.RESUME:
        return phase in (Phase.ABORTING, Phase.ABORTED)
    if action is Action.TERMINATE and phase in (Phase.ABORTING, Phase.ABORTED):
        return True
    return phase in ACTIVE or (phase is Phase.RESTARTING and action in _STOPS)


def _split_by_deadline(
    asked: Iterable[Trigger], before: Mapping[str, Time], now: Time
) -> tuple[list[Trigger], dict[str, Time], Time | None]:
    """Returns the triggers that are due, the start of each other trigger's delay, and the next deadline.

    Triggers that affect the whole Job come first, because they make partial restarts unnecessary. Among those, a
    preemption comes first, because the other pods often fail as soon as one has been evicted.
    """
    due, waiting_since, deadlines = [], {}, []
    for trigger in asked:
        since = trigger.since or before.get(trigger.cause, now)
        if since + trigger.delay <= now:
            due.append(trigger)
        else:
            waiting_since[trigger.cause] = since
            deadlines.append(since + trigger.delay)
    due.sort(key=lambda each: (each.scope != WHOLE_JOB, not each.free))
    return due, waiting_since, min(deadlines, default=None)


def _act(observed: JobObservation, status: Status, due: list[Trigger], now: Time) -> Status:
    """Begins a stop or a restart. The pods that it removes count as terminating at once, since some just vanish."""
    action, cause = due[0].action, due[0].cause
    if action in _STOPS:
        status = _stop(observed.job, status, _STOPS[action], now, action, cause)
    else:
        status = _restart(status, due).enter(Phase.RESTARTING, now, action, cause)
    going = {pod.ref.uid for pod in unwanted(replace(observed, status=status))}
    return status.with_counts(replace(pod, leaving=True) if pod.ref.uid in going else pod for pod in observed.pods)


def _restart(status: Status, due: list[Trigger]) -> Status:
    resumed = due[0].action is Action.RESUME
    if due[0].scope == WHOLE_JOB:
        replaced, free = RESUMED if resumed else WHOLE_JOB, resumed or due[0].free
        status = replace(status, version=status.version + 1)
    else:
        # Pods that fail together, as on one node, cost one retry.
        asked = {trigger.scope for trigger in due}
        replaced, free = " ".join(sorted(asked)), asked == {trigger.scope for trigger in due if trigger.free}
    retry = status.retry_count + (not free)
    resources = status.controlled_resources | {RESTART: f"{retry} {replaced}"}
    if free:
        resources[FREE_RESTARTS] = str(status.free_restarts + 1)
    return replace(status, retry_count=retry, controlled_resources=resources)


def _stop(job: Job, status: Status, phase: Phase, now: Time, reason: str = "", message: str = "") -> Status:
    minutes, seconds = divmod(max(int(now - job.created), 0), 60)
    duration = f"{minutes // 60}h{minutes % 60}m{seconds}s".removeprefix("0h").removeprefix("0m")
    status = replace(_restart_over(status), version=status.version + 1, running_duration=duration)
    return status.enter(phase, now, reason, message)


def _restart_over(status: Status) -> Status:
    return replace(status, controlled_resources={k: v for k, v in status.controlled_resources.items() if k != RESTART})


def _progress(job: Job, status: Status, now: Time) -> Status:
    least = job.spec.min_available
    if status.phase is Phase.PENDING:
        if status.running + status.succeeded + status.failed < least:
            return status
        status = status.enter(Phase.RUNNING, now)
    if not job.replicas:
        return status
    if job.spec.min_success and status.succeeded >= job.spec.min_success:
        return _stop(job, status, Phase.COMPLETED, now)
    if all(status.count(t.name, "Succeeded") + status.count(t.name, "Failed") >= t.replicas for t in job.spec.tasks):
        if shortfall := next(_shortfalls(job, status), ""):
            return _stop(job, status, Phase.FAILED, now, "TooFewSucceeded", shortfall)
        return _stop(job, status, Phase.COMPLETED, now)
    if status.pending > job.replicas - least and status.running + status.succeeded + status.failed < least:
        return status.enter(Phase.PENDING, now)
    return status


def _shortfalls(job: Job, status: Status) -> Iterator[str]:
    spec = job.spec
    if spec.min_success:
        yield f"{status.succeeded} pods succeeded, and minSuccess is {spec.min_success}"
    if status.succeeded < spec.min_available:
        yield f"{status.succeeded} pods succeeded, and minAvailable is {spec.min_available}"
    if job.task_minimums_bind:
        for task in spec.tasks:
            if (count := status.count(task.name, "Succeeded")) < task.min_available:
                yield f"{count} pods of task {task.name} succeeded, and it needs {task.min_available}"


def _finish_transition(observed: JobObservation, status: Status, now: Time) -> Status:
    job, state = observed.job, status.state
    if status.phase in _STOPPED and not status.live:
        return status.enter(_STOPPED[status.phase], now, state.reason, state.message)
    if status.phase is not Phase.RESTARTING:
        return status
    if status.retry_count >= job.spec.max_retry:
        message = f"maxRetry of {job.spec.max_retry} is reached" + (state.message and f", after {state.message}")
        return _stop(job, status, Phase.FAILED, now, "RetryLimit", message)
    # The PodGroup outlives a restart. If its phase were still Unknown, that would be taken for an event of the new run.
    cleared = not any(unwanted(observed)) and not (
        WHOLE_JOB in restart_scopes(status) and observed.group_phase == "Unknown"
    )
    if cleared and job.replicas - status.terminating >= job.spec.min_available:
        return _restart_over(status).enter(Phase.PENDING, now)
    return status


def restart_scopes(status: Status) -> frozenset[str]:
    """Returns the sets of pods that the current restart replaces.

    There are none if Volcano's controller began the restart, because it deletes the pods before it writes the status.
    """
    retry, _, replaced = status.controlled_resources.get(RESTART, "").partition(" ")
    current = status.phase is Phase.RESTARTING and retry == str(status.retry_count)
    return frozenset(replaced.split() if current else ())


def is_replaced(job: Job, status: Status, replaced: frozenset[str], pod: JobPod) -> bool:
    if not replaced or pod.attempt >= status.attempt or pod.task not in job.tasks:
        return False
    return WHOLE_JOB in replaced or not replaced.isdisjoint(scopes(job.tasks[pod.task], pod.index).values())


def has_plugins(status: Status) -> bool:
    return any(key.startswith("plugin-") for key in status.controlled_resources)


def should_have_no_group(observed: JobObservation) -> bool:
    """Returns whether the Job's PodGroup and the objects of its plugins should be deleted.

    A restart keeps them, because the Job's age and its claim to its nodes are those of the PodGroup.
    """
    status = observed.status
    going_on = status.phase in ACTIVE or status.phase is Phase.RESTARTING
    return not going_on and all(pod.version <= status.version for pod in observed.pods)


def unwanted(observed: JobObservation) -> Iterator[JobPod]:
    """Yields the pods to delete, and the terminating ones whose deletion has yet to be marked as ours."""
    job, status = observed.job, observed.status
    # After the last try, finished pods are kept for their logs.
    replaced = restart_scopes(status) if status.retry_count < job.spec.max_retry else frozenset()
    going_on = status.phase in ACTIVE or status.phase is Phase.RESTARTING
    for pod in observed.pods:
        if pod.version > status.version and not going_on:
            continue  # Our view of the Job is behind.
        if going_on:
            surplus = pod.task not in job.tasks or pod.index >= job.tasks[pod.task].replicas
            outdated = pod.version < status.version and not pod.finished and status.phase is not Phase.RUNNING
            goes = surplus or outdated or pod.out_of_sync or is_replaced(job, status, replaced, pod)
        else:
            goes = not pod.finished
        if goes and (not pod.leaving or needs_out_of_sync_annotation(status, pod)):
            yield pod


def needs_out_of_sync_annotation(status: Status, pod: JobPod) -> bool:
    """Returns whether the pod must be annotated before we delete it, lest the deletion be taken for an eviction."""
    return pod.version >= status.version and not pod.out_of_sync


def missing(observed: JobObservation) -> Iterator[tuple[Task, int]]:
    """Yields the task and index of each pod to create now."""
    if observed.status.phase not in ACTIVE or observed.group_phase in (None, "", "Pending"):
        return
    tasks = observed.job.tasks
    taken = {(pod.task, pod.index) for pod in observed.pods}
    ready = dict.fromkeys(tasks, 0)
    for pod in observed.pods:
        if pod.task in ready and not pod.leaving:
            ready[pod.task] += pod.phase == "Succeeded" or (pod.phase == "Running" and pod.ready)
    for task in tasks.values():
        met = [ready[name] >= tasks[name].min_available for name in task.depends_on.name]
        if all(met) or (task.depends_on.iteration == "any" and any(met)):
            yield from ((task, index) for index in range(task.replicas) if (task.name, index) not in taken)


def expires_at(job: Job, status: Status) -> Time | None:
    ttl, finished = job.spec.ttl_seconds_after_finished, parse_time(status.state.last_transition_time)
    return finished + ttl if status.phase in FINISHED and ttl is not None and finished else None
