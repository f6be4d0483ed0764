"""Builds a Job's PodGroup and pods, with the names, labels and annotations that Volcano's controller gives them."""

from collections.abc import Iterable, Mapping

import msgspec

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json
from muster.controllers import gang, names, plugins
from muster.controllers.api import POD, POD_GROUP, child
from muster.controllers.plugins.base import PodDraft
from muster.controllers.policies import replaces_failed_pods
from muster.controllers.quota_usage import min_resources
from muster.controllers.spec import Job, Partitions, Task
from muster.model.groups import Replaces
from muster.model.pods import QUEUE_GATE

INHERITED_LABELS = (keys.PREEMPTABLE, keys.COOLDOWN)
INHERITED_ANNOTATIONS = (
    *INHERITED_LABELS,
    "volcano.sh/revocable-zone",
    "volcano.sh/jdb-min-available",
    "volcano.sh/jdb-max-unavailable",
)
_NOT_INHERITED = keys.SCHEDULER_RECORDS | {names.OUT_OF_SYNC, names.FREE_RESTARTS, keys.PREEMPTED_BECAUSE}
"""With one of these annotations in its template, a pod could forge a record, or be made again for ever."""
_NOT_ON_GROUP = keys.SCHEDULER_RECORDS | {keys.HISTORY, "kubectl.kubernetes.io/last-applied-configuration"}


def render(job: Job, priorities: Mapping[str, int] = EMPTY) -> tuple[Json, list[Json]]:
    """Returns the PodGroup of a new Job, and the pods that are created once the group is admitted.

    `priorities` maps the name of each PriorityClass to its value.
    """
    group = pod_group(job, priorities)
    maker = PodMaker(job, group["metadata"]["name"])
    first = gang.independent_pods(job).items()
    return group, [maker.pod(job.tasks[name], index) for name, count in first for index in range(count)]


def select_keys(mapping: Mapping[str, str] | None, wanted: Iterable[str]) -> dict[str, str]:
    return {key: mapping[key] for key in wanted if key in mapping} if mapping else {}


def group_name(job: Job) -> str:
    return f"{job.ref.name}-{job.ref.uid}" if job.ref.uid else job.ref.name


def pod_group(job: Job, priorities: Mapping[str, int]) -> Json:
    annotations = {key: value for key, value in job.annotations.items() if key not in _NOT_ON_GROUP}
    if job.spec.running_estimate:
        annotations[keys.RUN_ESTIMATE] = job.spec.running_estimate
    annotations[keys.REPLACES] = Replaces.FAILED.value if replaces_failed_pods(job) else Replaces.DELETED.value
    min_member, min_task_member = gang.minimums(job)
    spec = {
        "minMember": min_member,
        "minTaskMember": min_task_member,
        "minResources": min_resources((task.pod_spec, count) for task, count in gang.members(job, priorities)),
        "queue": job.spec.queue,
        "priorityClassName": job.spec.priority_class_name,
        "networkTopology": _topology(job.spec.network_topology),
        "subGroupPolicy": [_subgroups(task, task.partition_policy) for task in job.spec.tasks if task.partition_policy],
    }
    head = child(job.ref, POD_GROUP, group_name(job), labels=job.labels, annotations=annotations)
    return head | {"spec": {key: value for key, value in spec.items() if value}}


def _topology(limit: Json | None) -> Json | None:
    return None if limit is None else {"mode": "hard"} | limit


def _subgroups(task: Task, partitions: Partitions) -> Json:
    topology = _topology(partitions.network_topology)
    return {
        "name": task.name,
        "subGroupSize": partitions.partition_size,
        "minSubGroups": 0 if task.depends_on.name else partitions.min_partitions,
        "labelSelector": {"matchLabels": {keys.TASK: task.name}},
        "matchLabelKeys": [names.PARTITION],
    } | ({"networkTopology": topology} if topology else {})


class PodMaker:
    """Makes the pods of one version of a Job."""

    def __init__(
        self,
        job: Job,
        group: str,
        version: int = 0,
        retries: int = 0,
        free_restarts: int = 0,
        *,
        with_plugins: bool = True,
    ) -> None:
        self._job = job
        self._plugins = plugins.of(job) if with_plugins else []
        self._annotations = select_keys(job.annotations, INHERITED_ANNOTATIONS) | {
            keys.GROUP: group,
            names.JOB_VERSION: str(version),
            names.RETRY_COUNT: str(retries),
        }
        if free_restarts:
            self._annotations[names.FREE_RESTARTS] = str(free_restarts)

    def pod(self, task: Task, index: int) -> Json:
        job = self._job
        template = msgspec.json.decode(msgspec.json.encode(task.template))  # This is the quickest deep copy.
        head = self.head(task, index)
        draft = PodDraft(job, task, index, template["spec"], head["metadata"]["annotations"])
        if draft.annotations.get(QUEUE_GATE) == "true":
            gates = draft.spec.get("schedulingGates", [])
            draft.spec["schedulingGates"] = [*(g for g in gates if g.get("name") != QUEUE_GATE), {"name": QUEUE_GATE}]
        draft.set_default("schedulerName", job.spec.scheduler_name)
        draft.set_default("priorityClassName", job.spec.priority_class_name)
        self._mount_claims(draft)
        for plugin in self._plugins:
            plugin.customize_pod(draft)
        return head | {"spec": draft.spec}

    def head(self, task: Task, index: int) -> Json:
        """Returns a pod without its spec."""
        labels, annotations = self._labels_and_annotations(task, index, task.template.get("metadata", EMPTY))
        return child(self._job.ref, POD, self._job.pod_name(task, index), labels=labels, annotations=annotations)

    def _mount_claims(self, draft: PodDraft) -> None:
        volumes: dict[str, str] = {}
        for volume in self._job.spec.volumes:
            claim = volume.volume_claim_name
            if claim not in volumes:
                volumes[claim] = f"job-volume-{len(volumes)}"
                draft.add_volume(volumes[claim], persistentVolumeClaim={"claimName": claim})
            draft.mount(draft.containers, name=volumes[claim], mountPath=volume.mount_path)

    def _labels_and_annotations(self, task: Task, index: int, own: Json) -> tuple[Json, Json]:
        job = self._job
        both = {
            keys.JOB_NAME: job.ref.name,
            names.QUEUE_NAME: job.spec.queue,
            names.TASK_INDEX: str(index),
            keys.TASK: task.name,
        }
        labels = own.get("labels", EMPTY) | select_keys(job.labels, INHERITED_LABELS) | both
        labels[names.JOB_NAMESPACE] = job.ref.namespace
        if task.partition_policy:
            labels[names.PARTITION] = str(task.partition(index))
        annotations = {key: value for key, value in own.get("annotations", EMPTY).items() if key not in _NOT_INHERITED}
        annotations |= self._annotations | both
        annotations[names.TEMPLATE] = f"{job.ref.name}-{task.name}"
        if task.topology_policy:
            annotations[keys.NUMA_POLICY] = task.topology_policy
        return labels, annotations
