"""Works out which of a Job's pods must start together."""

from collections.abc import Mapping

from muster.controllers.spec import Job, Task


def independent_pods(job: Job) -> dict[str, int]:
    """Returns the replicas of each task that depends on no other. These pods are created before any has run."""
    return {task.name: task.replicas for task in job.spec.tasks if not task.depends_on.name}


def minimums(job: Job) -> tuple[int, dict[str, int]]:
    """Returns the `minMember` and `minTaskMember` of the Job's PodGroup."""
    first = independent_pods(job)
    # Dependent pods are created only once the gang runs, so a gang whose minimum included them would never start.
    least = {task.name: task.min_available if task.name in first else 0 for task in job.spec.tasks}
    required_later = job.task_minimums_bind and any(task.min_available > least[task.name] for task in job.spec.tasks)
    if required_later or sum(first.values()) < job.spec.min_available:
        return sum(least.values()), least
    return job.spec.min_available, least


def members(job: Job, priorities: Mapping[str, int]) -> list[tuple[Task, int]]:
    """Returns how many pods of each task `minResources` is summed over.

    Each task's own minimum is counted first, if those add up to no more than `minMember`. The rest are taken from the
    tasks in order of priority.
    """
    left, least = minimums(job)
    tasks = sorted(job.spec.tasks, key=lambda task: -priorities.get(task.pod_spec.get("priorityClassName", ""), 0))
    if sum(least.values()) > left:
        least = dict.fromkeys(least, 0)
    left -= sum(least.values())
    counted = []
    for task in tasks:
        more = 0 if task.depends_on.name else min(left, task.replicas - least[task.name])
        left -= more
        counted.append((task, least[task.name] + more))
    return counted
