"""A set of objects: the cluster as it is, or as a replica has been told of it."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from muster.sim.faults.objects import KINDS, Amounts, Job, Pod, Queue, Stored, total

_S = TypeVar("_S", bound=Stored)


class Store:
    def __init__(self) -> None:
        self._objects: dict[type[Stored], dict[str, Any]] = {kind: {} for kind in KINDS}

    def put(self, obj: Stored) -> None:
        self._objects[type(obj)][obj.uid] = obj

    def discard(self, obj: Stored) -> None:
        self._objects[type(obj)].pop(obj.uid, None)

    def get(self, kind: type[_S], uid: str) -> _S | None:
        return self._objects[kind].get(uid)

    def all(self, kind: type[_S]) -> list[_S]:
        return list(self._objects[kind].values())

    def named(self, kind: type[_S], name: str) -> _S | None:
        return next((each for each in self._objects[kind].values() if each.name == name), None)

    def members(self, job: Job) -> list[Pod]:
        return [pod for pod in self._objects[Pod].values() if pod.job is job]

    def on_node(self, name: str) -> list[Pod]:
        return [pod for pod in self._objects[Pod].values() if pod.node == name and pod.takes_room]

    def lineage(self, name: str) -> Iterator[Queue]:
        while queue := self.named(Queue, name):
            yield queue
            name = queue.parent

    def is_below(self, job: Job, queue: Queue) -> bool:
        return not job.other_scheduler and any(each.name == queue.name for each in self.lineage(job.queue))

    def in_queue(self, queue: Queue) -> list[Pod]:
        return [pod for pod in self.all(Pod) if pod.takes_room and self.is_below(pod.job, queue)]


def requested_by(pods: Iterable[Pod]) -> Amounts:
    return total(pod.task.requests for pod in pods)
