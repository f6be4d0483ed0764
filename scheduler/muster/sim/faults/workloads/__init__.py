"""The clusters and the jobs that a seed chooses from."""

from enum import StrEnum

from muster.sim.faults.configuration import Configuration
from muster.sim.faults.server import ApiServer
from muster.sim.faults.workloads.backlog import BacklogWorkload, Scale
from muster.sim.faults.workloads.base import FAULT_PERIOD, Workload
from muster.sim.faults.workloads.small import SmallWorkload
from muster.sim.faults.workloads.stream import StreamWorkload

__all__ = ["FAULT_PERIOD", "Size", "workload_of"]


class Size(StrEnum):
    SMALL = "small"
    MEDIUM = "medium"
    LARGE = "large"


_SCALES = {
    Size.MEDIUM: Scale(nodes=(3, 5), jobs=(20, 30), large_gang=(3, 5)),
    Size.LARGE: Scale(nodes=(24, 36), jobs=(200, 240), large_gang=(8, 16)),
}


def workload_of(size: Size, server: ApiServer, configuration: Configuration) -> Workload:
    if size in _SCALES:
        return BacklogWorkload(server, configuration, _SCALES[size])
    return (StreamWorkload if server.rng.chance(0.04) else SmallWorkload)(server, configuration)
