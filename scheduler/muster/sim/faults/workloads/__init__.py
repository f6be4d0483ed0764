"""The clusters and the jobs that a seed chooses from."""

from enum import StrEnum

from muster.sim.faults.configuration import Configuration
from muster.sim.faults.server import ApiServer
from muster.sim.faults.workloads.base import FAULT_PERIOD, Workload
from muster.sim.faults.workloads.large import LargeWorkload
from muster.sim.faults.workloads.small import SmallWorkload
from muster.sim.faults.workloads.stream import StreamWorkload

__all__ = ["FAULT_PERIOD", "Size", "workload_of"]


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


def workload_of(size: Size, server: ApiServer, configuration: Configuration) -> Workload:
    if size is Size.LARGE:
        return LargeWorkload(server, configuration)
    return (StreamWorkload if server.rng.chance(0.04) else SmallWorkload)(server, configuration)
