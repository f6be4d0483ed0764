"""Works out which of a Job's policies apply.

Events are read from the state of the pods, and not from changes to them, so none is missed while no
controller runs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from muster.controllers.spec import PARTIAL_RESTARTS, Action, Job, Policy, PolicyEvent, Task
from muster.controllers.status import JobPod, Status

WHOLE_JOB = "*"


class Trigger(NamedTuple):
    """An action that a policy or a Command asks for."""

    action: Action
    cause: str
    """The cause in words, for the user. It also identifies the trigger while its delay runs."""
    scope: str = WHOLE_JOB
    delay: float = 0.0
    since: float | None = None
    """When the delay began, if the pod records that."""
    free: bool = False
    """Whether a restart costs no retry, because nothing is wrong with the Job."""


def scopes(task: Task, index: int) -> dict[Action, str]:
    """Returns, for each partial restart, the name of the set of pods that it replaces when this pod causes it."""
    partition = task.partition(index)
    pod = f"{task.name}/pod/{index}"
    return {
        Action.RESTART_TASK: task.name,
        Action.RESTART_PARTITION: pod if partition is None else f"{task.name}/partition/{partition}",
        Action.RESTART_POD: pod,
    }


def is_current(job: Job, status: Status, pod: JobPod) -> bool:
    """Returns whether policies apply to the pod. They do not if a controller has already decided to remove it."""
    task = job.tasks.get(pod.task)
    return task is not None and pod.index < task.replicas and pod.version >= status.version and not pod.out_of_sync


def triggers(
    job: Job, status: Status, pods: Collection[JobPod], evicted: Collection[JobPod], group_phase: str
) -> Iterator[Trigger]:
    yield from _rejections(job, status, pods)
    if not any(_all_policies(job)):
        return
    current = [pod for pod in pods if is_current(job, status, pod)]
    for event, pod in _events(job, current, [pod for pod in evicted if is_current(job, status, pod)]):
        task = job.tasks[pod.task]
        if policy := matching((*task.policies, *job.spec.policies), event, pod.exit_codes):
            scope = scopes(task, pod.index).get(policy.action, WHOLE_JOB)
            since = pod.created if event is PolicyEvent.POD_PENDING else None
            free = bool(pod.preempted_because) and event in (PolicyEvent.POD_EVICTED, PolicyEvent.POD_FAILED)
            yield Trigger(policy.action, _describe(event, pod), scope, policy.delay, since, free)
    policy = matching(job.spec.policies, PolicyEvent.GROUP_UNKNOWN) if group_phase == "Unknown" else None
    if policy and policy.action not in PARTIAL_RESTARTS:
        free = any(pod.preempted_because for pod in evicted)
        yield Trigger(policy.action, "the PodGroup's phase is Unknown", delay=policy.delay, free=free)


def matching(policies: Iterable[Policy], event: PolicyEvent, exit_codes: Collection[int] = ()) -> Policy | None:
    for policy in policies:
        if event is PolicyEvent.POD_FAILED and policy.exit_code in exit_codes:
            return policy
        # Every pod is pending at first, so that is an event only once it has lasted.
        if not policy.all_events.isdisjoint((event, PolicyEvent.ANY)) and (
            policy.timeout or event is not PolicyEvent.POD_PENDING
        ):
            return policy
    return None


def replaces_failed_pods(job: Job) -> bool:
    """Returns whether any policy answers a failed pod with a restart."""
    return any(
        (each.action is Action.RESTART_JOB or each.action in PARTIAL_RESTARTS)
        and (each.exit_code or matching([each], PolicyEvent.POD_FAILED))
        for each in _all_policies(job)
    )


def _all_policies(job: Job) -> Iterator[Policy]:
    return chain(job.spec.policies, *(task.policies for task in job.spec.tasks))


def _rejections(job: Job, status: Status, pods: Collection[JobPod]) -> Iterator[Trigger]:
    """Asks for each pod that never ran to be made again, unless a policy says what to do about it.

    A pod that the Job can do without does not take the last retry, which would fail the Job.
    """
    failed = [pod for pod in pods if pod.phase == "Failed" and not pod.leaving and is_current(job, status, pod)]
    rejected = [pod for pod in failed if pod.rejection]
    if not rejected or (status.retry_count + 1 >= job.spec.max_retry and _can_spare(job, failed)):
        return
    for pod in rejected:
        task = job.tasks[pod.task]
        if not matching((*task.policies, *job.spec.policies), PolicyEvent.POD_FAILED, pod.exit_codes):
            scope = scopes(task, pod.index)[Action.RESTART_POD]
            yield Trigger(Action.RESTART_POD, _describe(PolicyEvent.POD_FAILED, pod), scope)


def _can_spare(job: Job, pods: Collection[JobPod]) -> bool:
    lost = Counter(pod.task for pod in pods)
    return job.replicas - len(pods) >= job.spec.min_available and not (
        job.task_minimums_bind and any(task.replicas - lost[task.name] < task.min_available for task in job.spec.tasks)
    )


def _events(job: Job, pods: list[JobPod], evicted: list[JobPod]) -> Iterator[tuple[PolicyEvent, JobPod]]:
    yield from ((PolicyEvent.POD_EVICTED, pod) for pod in evicted)
    # A pod that has failed and is gone stays failed until its replacement runs.
    yield from ((PolicyEvent.POD_FAILED, pod) for pod in (*pods, *evicted) if pod.phase == "Failed")
    by_task = defaultdict(list)
    for pod in pods:
        if not pod.leaving:
            by_task[pod.task].append(pod)
    for name, members in by_task.items():
        task, live = job.tasks[name], [pod for pod in members if not pod.finished]
        if sum(pod.phase == "Succeeded" for pod in members) == task.replicas:
            yield PolicyEvent.TASK_COMPLETED, members[-1]
        if 0 < task.max_retry <= sum(pod.restarts for pod in live):
            yield PolicyEvent.TASK_FAILED, max(live, key=lambda pod: pod.restarts)
        yield from ((PolicyEvent.POD_PENDING, pod) for pod in live if pod.phase == "Pending")


def _describe(event: PolicyEvent, pod: JobPod) -> str:
    if event in (PolicyEvent.TASK_COMPLETED, PolicyEvent.TASK_FAILED):
        return f"{event} of task {pod.task}"
    text = f"{event} of pod {pod.ref.name}"
    if pod.preempted_because and event is not PolicyEvent.POD_PENDING:
        return f"{text}, which was evicted because {pod.preempted_because}"
    if event is PolicyEvent.POD_FAILED and pod.rejection:
        return f"{text}, which its kubelet rejected ({pod.rejection})"
    if event is PolicyEvent.POD_FAILED and pod.exit_codes:
        return f"{text} (exit code {', '.join(map(str, dict.fromkeys(pod.exit_codes)))})"
    return text
