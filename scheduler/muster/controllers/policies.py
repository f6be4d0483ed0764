"""Works out which of a Job's policies apply.

Events are read from the state of the pods, and not from changes to them, so none is missed while no
controller runs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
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
    job: Job, status: Status, pods: Iterable[JobPod], evicted: Collection[JobPod], group_phase: str
) -> Iterator[Trigger]:
    if not (job.spec.policies or any(task.policies for task in job.spec.tasks)):
        return
    current = [pod for pod in pods if is_current(job, status, pod)]
    for event, pod in _events(job, current, [pod for pod in evicted if is_current(job, status, pod)]):
        task = job.tasks[pod.task]
        if policy := matching((*task.policies, *job.spec.policies), event, pod.exit_code):
            scope = scopes(task, pod.index).get(policy.action, WHOLE_JOB)
            since = pod.created if event is PolicyEvent.POD_PENDING else None
            yield Trigger(policy.action, _describe(event, pod), scope, policy.delay, since)
    policy = matching(job.spec.policies, PolicyEvent.GROUP_UNKNOWN) if group_phase == "Unknown" else None
    if policy and policy.action not in PARTIAL_RESTARTS:
        yield Trigger(policy.action, "the PodGroup's phase is Unknown", delay=policy.delay)


def matching(policies: Iterable[Policy], event: PolicyEvent, exit_code: int = 0) -> Policy | None:
    for policy in policies:
        if event is PolicyEvent.POD_FAILED and policy.exit_code == exit_code:
            return policy
        # Every pod is pending at first, so that is an event only once it has lasted.
        if not policy.all_events.isdisjoint((event, PolicyEvent.ANY)) and (
            policy.timeout or event is not PolicyEvent.POD_PENDING
        ):
            return policy
    return None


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
    exit_code = f" (exit code {pod.exit_code})" if event is PolicyEvent.POD_FAILED and pod.exit_code else ""
    return f"{event} of pod {pod.ref.name}{exit_code}"
