"""A full cluster with a backlog, from several queues and namespaces."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from muster.sim.faults.configuration import TREE, Configuration
from muster.sim.faults.objects import PRIORITIES, Job, Task
from muster.sim.faults.server import ApiServer
from muster.sim.faults.workloads.base import Workload

_NAMESPACES = ("default", "speech", "vision")
_ARRIVALS = 100.0, 400.0
"""Jobs come in a burst, or keep coming after the faults have stopped, when the checks can ask for the most."""


class Scale(NamedTuple):
    """Each field is the least and the most that a seed may choose."""

    nodes: tuple[int, int]
    jobs: tuple[int, int]
    large_gang: tuple[int, int]


class BacklogWorkload(Workload):
    """Most jobs are copies of a few templates, as in a real backlog, so that many gangs differ only in their claim."""

    def __init__(self, server: ApiServer, configuration: Configuration, scale: Scale) -> None:
        super().__init__(server, configuration)
        self._scale = scale
        # Reservations excuse many outcomes, so in half of the runs gangs wait the usual five minutes for one.
        self._max_waits = self._rng.choice(((None,), (None, 30, 30)))

    def _populate(self) -> None:
        rng, scale = self._rng, self._scale
        for _ in range(rng.randint(*scale.nodes)):
            self._add_node()
        self._add_queues(["red", "blue", "green"][: rng.choice((0, 1, 1, 2, 3)) or self._configuration.shares == TREE])
        templates = [self._template(size) for size in (1, 1, 1, 2, rng.randint(2, 4))]
        jobs, arrivals = rng.randint(*scale.jobs), rng.choice(_ARRIVALS)
        for number in range(jobs):
            early = number < jobs * 0.4
            job = self._job(early) if rng.chance(0.12) else self._copy(rng.choice(templates), early)
            self._submit(job, after=rng.uniform(0, 20 if early else arrivals))
        for _ in range(rng.randint(1, 2)):
            large = self._template(rng.randint(*scale.large_gang))
            self._submit(self._copy(large, early=False), after=rng.uniform(0, arrivals))

    def _submit(self, job: Job, after: float) -> None:
        namespace = _NAMESPACES[(self._leaves.index(job.queue) + self._rng.chance(0.2)) % len(_NAMESPACES)]
        self._clock.after(after, self._controllers.submit, replace(job, namespace=namespace))

    def _limits(self) -> dict[str, Any]:
        """Few queues have a capability or a guarantee, since the checks of fairness pass over most that do."""
        rng, cpu = self._rng, self._cpu()
        return {
            "capability": rng.randint(cpu // 4, cpu) * rng.chance(0.15),
            "deserved": rng.randint(cpu // 8 + 1, cpu // 2 + 1) * rng.chance(0.9),
            "guarantee": cpu // 8 * rng.chance(0.08),
            "reclaimable": rng.chance(0.75),
        }

    def _template(self, size: int) -> Job:
        rng = self._rng
        grouped = size > 1 or rng.chance(0.3)
        return Job(
            name="",
            tasks=(Task("w", size, self._requests()._replace(cpu=rng.choice((1, 2, 2, 2, 4)))),),
            minimum=size,
            grouped=grouped,
            duration=rng.choice((40, 150, 300)),
            deadline=400 if rng.chance(0.5) else None,
            max_wait=rng.choice(self._max_waits),
            tolerates=self._has_taints and rng.chance(0.4),
            within=rng.choice(("", "rack", "zone")) if grouped and self._configuration.topology else "",
            on_loss=rng.choice(("nothing", "replace", "restart")),
        )

    def _copy(self, template: Job, early: bool) -> Job:
        """The first queues fill the cluster, so that the last is below its share when its work arrives."""
        rng = self._rng
        queues = (self._leaves[:-1] or self._leaves) if early else (*self._leaves, *self._leaves[-1:] * 2)
        duration = round((template.duration or 0) * rng.uniform(0.7, 1.3))
        return replace(
            template,
            name=f"j{next(self._numbers)}",
            queue=rng.choice(queues),
            priority=rng.choices(list(PRIORITIES), (5, 3, 0) if early else (3, 2, 3))[0],
            duration=duration,
            deadline=template.deadline and round((template.duration or 0) * 1.3) + 10,
        )
