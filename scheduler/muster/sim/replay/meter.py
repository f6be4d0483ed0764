"""How full the cluster is as time passes. It counts the pods itself, and does not ask the engine."""

from statistics import median
from typing import NamedTuple

from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.resources import CPU, GPU, MEMORY, NOTHING, Tally
from muster.sim.replay.workload import Workload


class Sample(NamedTuple):
    """The cluster's usage from `at`, in seconds from the start, until the next sample."""

    at: float
    gpus: int
    cpu: int
    memory: int
    stranded: int
    waiting: int


class Meter:
    def __init__(self, workload: Workload) -> None:
        self._nodes = {each.name: each.allocatable for each in workload.objects if isinstance(each, Node)}
        self.total = Tally.of(self._nodes.values())
        self.samples = [Sample(0.0, 0, 0, 0, 0, 0)]
        self._used = Tally()
        self._used_on = {name: Tally() for name in self._nodes}
        self._stranded = 0
        self._requests_per_gpu = _requests_per_gpu(workload)

    def count(self, pod: Pod, sign: int) -> None:
        if (used := self._used_on.get(pod.node)) is not None:
            self._stranded -= self._stranded_on(pod.node)
            used.add(pod.shape.requests, sign)
            self._used.add(pod.shape.requests, sign)
            self._stranded += self._stranded_on(pod.node)

    def sample(self, at: float, waiting: int) -> None:
        used, last = self._used, self.samples[-1]
        sample = Sample(at, used[GPU], used[CPU], used[MEMORY], self._stranded, waiting)
        if at == last.at:
            self.samples[-1] = sample
        elif sample[1:] != last[1:]:
            self.samples.append(sample)

    def _stranded_on(self, node: str) -> int:
        """Counts the free GPUs of a node in use for which it has too little cpu or memory left."""
        has, used = self._nodes.get(node, NOTHING), self._used_on[node]
        free = has[GPU] - used[GPU]
        if free <= 0 or not used:
            return 0
        usable = [max(has[name] - used[name], 0) // each for name, each in self._requests_per_gpu.items()]
        return free - int(min([free, *usable]))


def _requests_per_gpu(workload: Workload) -> dict[str, float]:
    """What the median GPU pod asks for with each GPU."""
    asks = [pod.shape.requests for job in workload.jobs for pod in job.pods if pod.shape.requests[GPU]]
    typical = {name: median(ask[name] / ask[GPU] for ask in asks) for name in (CPU, MEMORY) if asks}
    return {name: amount for name, amount in typical.items() if amount}
