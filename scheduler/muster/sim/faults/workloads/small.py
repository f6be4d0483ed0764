"""A few nodes and a few jobs, each unlike the others. A run is quick, so many combinations of faults get tried."""

from muster.sim.faults.configuration import TREE
from muster.sim.faults.workloads.base import FAULT_PERIOD, Workload


class SmallWorkload(Workload):
    def _populate(self) -> None:
        rng, submit = self._rng, self._controllers.submit
        for _ in range(rng.choice((1, 2, 2, 3))):
            self._add_node()
        self._add_queues(["red", "blue"][: rng.choice((0, 0, 1, 2)) or self._configuration.shares == TREE])
        for _ in range(rng.randint(1, 3)):
            self._clock.after(rng.choice((0, 10)) * rng.random(), submit, self._job(early=True))
        for _ in range(rng.randint(1, 3)):
            self._clock.after(rng.uniform(0, FAULT_PERIOD - 20), submit, self._job(early=False))
