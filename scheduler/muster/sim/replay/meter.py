"""How full the cluster is as time passes. It counts the pods itself, and does not ask the engine."""

from statistics import median
from typing import NamedTuple

from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.resources import CPU, GPU, MEMORY, Resources, Tally
from muster.model.vgpu import VGPU_NUMBER
from muster.sim.replay.workload import Workload

_MILLI_GPUS = "thousandths of a GPU"


class Sample(NamedTuple):
    """The cluster's usage from `at`, in seconds from the start, until the next sample."""

    at: float
    gpus: float
    cpu: int
    memory: int
    stranded: float
    waiting: int


class Meter:
    """A card that is shared counts as a GPU, and a vGPU as the part of its card's memory that it has."""

    def __init__(self, workload: Workload) -> None:
        self._nodes = {each.name: each for each in workload.objects if isinstance(each, Node)}
        self.total = Tally.of(each.allocatable.plus({GPU: _cards(each)}) for each in self._nodes.values())
        self.samples = [Sample(0.0, 0, 0, 0, 0, 0)]
        self._used = Tally()
        self._used_on = {name: Tally() for name in self._nodes}
        self._stranded = 0
        self._requests_per_gpu = _requests_per_gpu(workload)

    def count(self, pod: Pod, sign: int) -> None:
        if (used := self._used_on.get(pod.node)) is not None:
            amounts = pod.shape.requests | {_MILLI_GPUS: self.milli_gpus(pod)}
            self._stranded -= self._stranded_on(pod.node)
            used.add(amounts, sign)
            self._used.add(amounts, sign)
            self._stranded += self._stranded_on(pod.node)

    def milli_gpus(self, pod: Pod) -> int:
        """The thousandths of a GPU that a bound pod has."""
        whole = 1000 * pod.shape.requests[GPU]
        if pod.cards is None or pod.shape.vgpu is None or pod.node not in self._nodes:
            return whole
        sizes = {card.uuid: card.memory for card in self._nodes[pod.node].cards if card.usable}
        shares = [(each, sizes[uuid]) for uuid, each in pod.cards.shares(pod.shape.vgpu) if sizes.get(uuid)]
        return whole + sum(1000 * each.memory_on(size) // size for each, size in shares)

    def sample(self, at: float, waiting: int) -> None:
        used, last = self._used, self.samples[-1]
        sample = Sample(at, used[_MILLI_GPUS] / 1000, used[CPU], used[MEMORY], self._stranded / 1000, waiting)
        if at == last.at:
            self.samples[-1] = sample
        elif sample[1:] != last[1:]:
            self.samples.append(sample)

    def _stranded_on(self, name: str) -> int:
        """Counts the free thousandths of a GPU on a node in use for which it has too little cpu or memory left."""
        has, used = self._nodes[name].allocatable, self._used_on[name]
        free = 1000 * (has[GPU] + _cards(self._nodes[name])) - used[_MILLI_GPUS]
        if free <= 0 or not used:
            return 0
        usable = [1000 * (max(has[name] - used[name], 0) // each) for name, each in self._requests_per_gpu.items()]
        return free - int(min([free, *usable]))


def _cards(node: Node) -> int:
    return sum(card.usable for card in node.cards)


def _requests_per_gpu(workload: Workload) -> dict[str, float]:
    """What the median GPU pod asks for with each GPU, or part of one."""
    asks = [pod.shape.requests for job in workload.jobs for pod in job.pods if _gpus(pod.shape.requests)]
    typical = {name: median(ask[name] / _gpus(ask) for ask in asks) for name in (CPU, MEMORY) if asks}
    return {name: amount for name, amount in typical.items() if amount}


def _gpus(requests: Resources) -> int:
    return requests[GPU] + requests[VGPU_NUMBER]
