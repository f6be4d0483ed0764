"""What all workloads share: the making of nodes, queues and jobs, and what users do to them meanwhile."""

import itertools
from abc import ABC, abstractmethod
from typing import Any

from muster.sim.faults.configuration import TREE, Configuration
from muster.sim.faults.controllers import Controllers
from muster.sim.faults.objects import PRIORITIES, Amounts, Job, Node, Pod, PriorityClass, Queue, Task, total
from muster.sim.faults.server import ApiServer

FAULT_PERIOD = 120.0
"""Faults happen for this long."""

_TO_PODS = ("delete", "delete", "fail")
_TO_THE_REST = ("restart", "add", "remove", "cordon", "limits", "cancel", "intrude")


class Workload(ABC):
    def __init__(self, server: ApiServer, configuration: Configuration) -> None:
        self._server, self._clock, self._rng = server, server.clock, server.rng
        self._configuration = configuration
        self._controllers = Controllers(server, configuration.devices)
        self._numbers = itertools.count()
        self._has_gpus, self._has_memory, self._has_taints = (self._rng.chance(0.3) for _ in range(3))
        self._has_gpus |= configuration.devices
        self._leaves = ["default"]
        self.starving: Job | None = None
        """A large gang that a stream of small jobs could starve. It is None once the gang has started."""

    def begin(self) -> None:
        for name in PRIORITIES:
            self._server.create(PriorityClass(name=name))
        self._server.create(Queue(name="default"))
        self._populate()
        for _ in range(self._server.faults.churn):
            self._clock.after(self._rng.uniform(0, FAULT_PERIOD), self.make_user_change)

    @abstractmethod
    def _populate(self) -> None:
        """Makes the nodes and the other queues, and has the jobs submitted."""

    def _add_node(self) -> None:
        rng = self._rng
        room = Amounts(
            cpu=rng.choice((2, 4, 4, 4, 6)),
            gpu=rng.choice((0, 2, 4)) * self._has_gpus,
            pods=rng.choice((3, 110, 110)),
            memory=rng.choice((4, 8, 16)) * self._has_memory,
        )
        self._create_node(room, tainted=self._has_taints and rng.chance(0.25))

    def _create_node(self, room: Amounts, tainted: bool = False) -> None:
        zone, name = self._rng.choice("ab"), f"n{next(self._numbers)}"
        rack, has_driver = zone + self._rng.choice("123"), self._configuration.devices
        self._server.create(Node(name=name, room=room, zone=zone, rack=rack, tainted=tainted, has_driver=has_driver))

    def _add_queues(self, names: list[str]) -> None:
        rng, parent = self._rng, "root"
        if self._configuration.shares == TREE:
            parent = self._server.create(Queue(name="team", **self._limits())).name
        for name in names:
            self._leaves.append(name)
            self._server.create(Queue(name=name, parent=parent, weight=rng.choice((1, 2, 3, 9)), **self._limits()))

    def _cpu(self) -> int:
        return max(total(node.room for node in self._server.all(Node)).cpu, 2)

    def _limits(self) -> dict[str, Any]:
        rng, cpu = self._rng, self._cpu()
        return {
            "capability": rng.randint(2, cpu) * rng.chance(0.35),
            "deserved": rng.randint(1, cpu) * rng.chance(0.8),
            "guarantee": rng.choice((1, 2, cpu // 2, 10_000)) * rng.chance(0.25),
            "reclaimable": rng.chance(0.8),
        }

    def _job(self, early: bool) -> Job:
        """Early jobs tend to be long and of low priority, so that later ones have someone to evict."""
        rng, name = self._rng, f"j{next(self._numbers)}"
        grouped = rng.chance(0.75)
        tasks = self._tasks() if grouped else (Task("w", 1, self._requests()),)
        size, least = sum(task.replicas for task in tasks), sum(task.minimum for task in tasks)
        minimum = rng.randint(max(least, 1), size) if rng.chance(0.4) else size
        duration = rng.choice((None, None, 40, 150, 400) if early else (None, 5, 40, 150))
        needs = Amounts(minimum * min(task.requests.cpu for task in tasks) + rng.choice((0, 0, 0, 2)))
        return Job(
            name=name,
            tasks=tasks,
            minimum=minimum,
            grouped=grouped,
            queue=rng.choice(self._leaves),
            priority=rng.choice(("low", "low", "medium") if early else ("low", "medium", "high", "high")),
            min_resources=needs if grouped and rng.chance(0.3) else Amounts(),
            duration=duration,
            deadline=duration + 10 if duration and rng.chance(0.4) else None,
            estimate=rng.choice((20, 200)) if grouped and rng.chance(0.2) else None,
            max_wait=rng.choice((None, 5, 30)),
            exclusive=rng.chance(0.15),
            zone=rng.choice("ab") if rng.chance(0.1) else "",
            tolerates=self._has_taints and rng.chance(0.4),
            within=rng.choice(("", "rack", "zone")) if grouped and self._configuration.topology else "",
            preemptable=rng.chance(0.9),
            gated=rng.chance(0.07),
            budget=rng.randint(0, size) if rng.chance(0.12) else None,
            awaits_admission=grouped and rng.chance(0.3),
            on_loss=rng.choice(("nothing", "replace", "replace", "restart")),
        )

    def _tasks(self) -> tuple[Task, ...]:
        rng = self._rng
        workers = rng.randint(1, 4)
        if rng.chance(0.65):
            return (Task("w", workers, self._requests()),)
        per_task = rng.chance(0.5)
        return Task("m", 1, self._requests(), int(per_task)), Task(
            "w", workers, self._requests(), rng.randint(0, workers) * per_task
        )

    def _requests(self) -> Amounts:
        rng = self._rng
        return Amounts(
            cpu=rng.choice((0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3)),
            gpu=rng.choice((0, 0, 1, 2)) * self._has_gpus,
            pods=1,
            memory=rng.choice((0, 1, 2, 4)) * self._has_memory,
        )

    def make_user_change(self) -> None:
        rng, server = self._rng, self._server
        # The starvation check needs the large gang to keep fitting, so only pods are changed.
        what = rng.choice(_TO_PODS if self.starving else _TO_PODS + _TO_THE_REST)
        server.disturb("a user's", what)
        if what == "add":
            self._add_node()
        elif what == "limits":
            server.update(rng.choice(server.all(Queue)), **self._limits())
        elif what == "cancel" and self._controllers.jobs:
            self._controllers.cancel(rng.choice(list(self._controllers.jobs.values())))
        elif what == "restart" and self._controllers.jobs:
            self._controllers.restart(rng.choice(list(self._controllers.jobs.values())))
        elif what == "delete" and (pods := server.all(Pod)):
            server.delete(rng.choice(pods))
        elif what == "fail" and (pods := [pod for pod in server.all(Pod) if pod.phase == "Running"]):
            server.update(rng.choice(pods), phase="Failed")
        elif what in ("remove", "cordon", "intrude") and (nodes := server.all(Node)):
            self._change_node(rng.choice(nodes), what)

    def _change_node(self, node: Node, what: str) -> None:
        server, task = self._server, Task("x", 1, Amounts(1, 0, 1))
        if what == "remove":
            server.remove(node)
        elif what == "cordon":
            server.update(node, cordoned=not node.cordoned)
        elif task.requests.within(server.free(node)):
            name, duration = f"x{next(self._numbers)}", self._rng.choice((None, 60))
            job = Job(name=name, tasks=(task,), grouped=False, other_scheduler=True, duration=duration)
            server.create(Pod(name=name, job=job, task=task, node=node.name))
