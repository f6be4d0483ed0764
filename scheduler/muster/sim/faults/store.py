"""A set of objects: the cluster as it is, or as a replica has been told of it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeVar

from muster.sim.faults.objects import KINDS, Amounts, Group, Job, Node, Pod, Queue, Stored, total

_S = TypeVar("_S", bound=Stored)


class Store:
    def __init__(self) -> None:
        self._objects: dict[type[Stored], dict[str, Any]] = {kind: {} for kind in KINDS}
        self._index: defaultdict[Hashable, dict[str, Any]] = defaultdict(dict)

    def put(self, obj: Stored) -> None:
        keys = _index_keys(obj)
        if known := self.get(type(obj), obj.uid):
            self._unindex(known, keep=keys)
        self._objects[type(obj)][obj.uid] = obj
        for key in keys:
            self._index[key][obj.uid] = obj

    def discard(self, obj: Stored) -> None:
        if known := self._objects[type(obj)].pop(obj.uid, None):
            self._unindex(known, keep=[])

    def get(self, kind: type[_S], uid: str) -> _S | None:
        return self._objects[kind].get(uid)

    def all(self, kind: type[_S]) -> list[_S]:
        return list(self._objects[kind].values())

    def named(self, kind: type[_S], name: str) -> _S | None:
        return next(iter(self._index[kind, name].values()), None)

    def members(self, job: Job) -> list[Pod]:
        return list(self._index["job", job.name].values())

    def on_node(self, name: str) -> list[Pod]:
        return list(self._index["node", name].values())

    def free(self, node: Node) -> Amounts:
        return node.room.less(requested_by(self.on_node(node.name)))

    def waiting_jobs(self) -> list[Job]:
        """Returns the jobs that have a pod without a node."""
        return list({pod.job.name: pod.job for pod in self._index["waiting"].values()}.values())

    def has_group_if_needed(self, job: Job) -> bool:
        return not job.grouped or self.named(Group, job.name) is not None

    def is_ordinary(self, job: Job) -> bool:
        """Returns whether the job's members are alike and all wait, and nothing but a lack of room can stop them."""
        if len(job.tasks) > 1 or job.gated or job.exclusive or job.min_resources.cpu or not job.tasks[0].requests.cpu:
            return False
        members = self.members(job)
        waits = len(members) >= job.minimum and not any(pod.node for pod in members)
        group = self.named(Group, job.name)
        queue = self.named(Queue, (group and group.edited_queue) or job.queue)
        return waits and self.has_group_if_needed(job) and queue is not None

    def subjects(self, job: Job) -> list[Stored]:
        """Returns the objects on which the scheduler writes about a job that waits."""
        waiting = (pod for pod in self.members(job) if not pod.node)
        return [*filter(None, [self.named(Group, job.name)]), *waiting]

    def lineage(self, name: str) -> Iterator[Queue]:
        while queue := self.named(Queue, name):
            yield queue
            name = queue.parent

    def is_below(self, job: Job, queue: Queue) -> bool:
        return not job.other_scheduler and any(each.name == queue.name for each in self.lineage(job.queue))

    def in_queue(self, queue: Queue) -> list[Pod]:
        """Returns the pods that take room, in the queue or below it."""
        below = (each for each in self.all(Queue) if queue in self.lineage(each.name))
        return [pod for each in below for pod in self._index["queue", each.name].values()]

    def _unindex(self, obj: Stored, keep: list[Hashable]) -> None:
        for key in _index_keys(obj):
            if key not in keep:
                del self._index[key][obj.uid]


def requested_by(pods: Iterable[Pod]) -> Amounts:
    return total(pod.task.requests for pod in pods)


def _index_keys(obj: Stored) -> list[Hashable]:
    keys: list[Hashable] = [(type(obj), obj.name)]
    if isinstance(obj, Pod):
        keys.append(("job", obj.job.name))
        if not obj.node:
            keys.append("waiting")
        elif obj.takes_room:
            keys += [("node", obj.node), ("queue", "" if obj.job.other_scheduler else obj.job.queue)]
    return keys
