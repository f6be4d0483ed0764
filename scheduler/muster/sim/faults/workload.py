"""The cluster and the jobs of one seed, and what users do to them meanwhile."""

import functools
import itertools
from typing import Any

from muster.framework.profile import Profile
from muster.profile import parse
from muster.sim.faults.controllers import Controllers
from muster.sim.faults.objects import PRIORITIES, Amounts, Job, Node, Pod, PriorityClass, Queue, Task, total
from muster.sim.faults.server import Change, Server
from muster.sim.faults.store import asked_by

STORM = 120.0
"""Jobs are submitted, and faults happen, for this long."""

_ACTIONS = ("", "preempt,", "reclaim,", "preempt, reclaim,", "preempt, reclaim,", "reclaim, preempt,")
_SHARES = ("proportion", "proportion", "capacity", "capacity, enableHierarchy: true")
_TO_PODS = ("delete", "delete", "fail")
_TO_THE_REST = ("restart", "add", "remove", "cordon", "limits", "cancel", "intrude")


@functools.cache
def _profile(actions: str, shares: str) -> Profile:
    if (actions, shares) == ("", "proportion"):
        return parse("")
    return parse(f"""
actions: enqueue, allocate, {actions} backfill
tiers:
- plugins: [{{name: priority}}, {{name: gang}}, {{name: conformance}}]
- plugins: [{{name: overcommit}}, {{name: drf}}, {{name: predicates}}, {{name: {shares}}}, {{name: nodeorder}}]
""")


class Workload:
    def __init__(self, server: Server) -> None:
        self._server, self._clock, self._dice = server, server.clock, server.dice
        self._controllers = Controllers(server)
        self._numbers = itertools.count()
        self._shares = self._dice.choice(_SHARES)
        self._has_gpus = self._dice.chance(0.3)
        self._leaves = ["default"]
        self.starving: Job | None = None
        """A gang that small jobs keep coming ahead of, until it has started."""

    def profile(self) -> Profile:
        actions = self._dice.choice(_ACTIONS)
        self._clock.note("configured:", actions, self._shares)
        return _profile(actions, self._shares)

    def begin(self) -> None:
        dice = self._dice
        for name in PRIORITIES:
            self._server.create(PriorityClass(name=name))
        for _ in range(dice.choice((1, 2, 2, 3))):
            self._add_node()
        self._server.create(Queue(name="default"))
        if dice.chance(0.02):
            self._begin_stream()
            return
        self._add_queues()
        for _ in range(dice.randint(1, 3)):
            self._clock.after(dice.choice((0, 10)) * dice.random(), self._controllers.submit, self._job(early=True))
        for _ in range(dice.randint(1, 3)):
            self._clock.after(dice.uniform(0, STORM - 20), self._controllers.submit, self._job(early=False))
        for _ in range(self._server.weather.churn):
            self._clock.after(dice.uniform(0, STORM), self.meddle)

    def _room(self) -> Amounts:
        return total(node.room for node in self._server.all(Node))

    def _add_node(self) -> None:
        dice = self._dice
        room = Amounts(
            dice.choice((2, 4, 4, 4, 6)), dice.choice((0, 2, 4)) * self._has_gpus, dice.choice((3, 110, 110))
        )
        self._server.create(Node(name=f"n{next(self._numbers)}", room=room, zone=dice.choice("ab")))

    def _add_queues(self) -> None:
        dice, parent = self._dice, "root"
        if "Hierarchy" in self._shares:
            parent = self._server.create(Queue(name="team", **self._limits())).name
        for name in ("red", "blue")[: dice.choice((0, 0, 1, 2)) or parent != "root"]:
            self._leaves.append(name)
            self._server.create(Queue(name=name, parent=parent, weight=dice.randint(1, 3), **self._limits()))

    def _limits(self) -> dict[str, Any]:
        dice, cpu = self._dice, max(self._room().cpu, 2)
        return {
            "capability": dice.randint(2, cpu) * dice.chance(0.35),
            "deserved": dice.randint(1, cpu) * dice.chance(0.8),
            "guarantee": dice.choice((1, 2, cpu // 2, 10_000)) * dice.chance(0.25),
        }

    def _job(self, early: bool) -> Job:
        """Early jobs tend to be long and humble, so that later ones have someone to evict."""
        dice, name = self._dice, f"j{next(self._numbers)}"
        grouped = dice.chance(0.75)
        tasks = self._tasks() if grouped else (Task("w", 1, self._asks()),)
        size, least = sum(task.replicas for task in tasks), sum(task.minimum for task in tasks)
        minimum = dice.randint(max(least, 1), size) if dice.chance(0.4) else size
        duration = dice.choice((None, None, 40, 150, 400) if early else (None, 5, 40, 150))
        needs = Amounts(minimum * min(task.asks.cpu for task in tasks) + dice.choice((0, 0, 0, 2)))
        return Job(
            name=name,
            tasks=tasks,
            minimum=minimum,
            grouped=grouped,
            queue=dice.choice(self._leaves),
            priority=dice.choice(("low", "low", "medium") if early else ("low", "medium", "high", "high")),
            min_resources=needs if grouped and dice.chance(0.3) else Amounts(),
            duration=duration,
            deadline=duration + 10 if duration and dice.chance(0.4) else None,
            estimate=dice.choice((20, 200)) if grouped and dice.chance(0.2) else None,
            patience=dice.choice((None, 5, 30)),
            exclusive=dice.chance(0.15),
            zone=dice.choice("ab") if dice.chance(0.1) else "",
            preemptable=dice.chance(0.9),
            gated=dice.chance(0.07),
            budget=dice.randint(0, size) if dice.chance(0.12) else None,
            awaits_admission=grouped and dice.chance(0.3),
            on_loss=dice.choice(("nothing", "replace", "replace", "restart")),
        )

    def _tasks(self) -> tuple[Task, ...]:
        dice = self._dice
        workers = dice.randint(1, 4)
        if dice.chance(0.65):
            return (Task("w", workers, self._asks()),)
        by_role = dice.chance(0.5)
        return Task("m", 1, self._asks(), int(by_role)), Task(
            "w", workers, self._asks(), dice.randint(0, workers) * by_role
        )

    def _asks(self) -> Amounts:
        dice = self._dice
        return Amounts(dice.choice((0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3)), dice.choice((0, 0, 1, 2)) * self._has_gpus, 1)

    def meddle(self) -> None:
        dice, server = self._dice, self._server
        # A gang that is to outlast a stream must go on fitting.
        what = dice.choice(_TO_PODS if self.starving else _TO_PODS + _TO_THE_REST)
        server.disturb("a user's", what)
        if what == "add":
            self._add_node()
        elif what == "limits":
            server.update(dice.choice(server.all(Queue)), **self._limits())
        elif what == "cancel" and self._controllers.jobs:
            self._controllers.cancel(dice.choice(list(self._controllers.jobs.values())))
        elif what == "restart" and self._controllers.jobs:
            self._controllers.restart(dice.choice(list(self._controllers.jobs.values())))
        elif what == "delete" and (pods := server.all(Pod)):
            server.delete(dice.choice(pods))
        elif what == "fail" and (pods := [pod for pod in server.all(Pod) if pod.phase == "Running"]):
            server.update(dice.choice(pods), phase="Failed")
        elif what in ("remove", "cordon", "intrude") and (nodes := server.all(Node)):
            self._meddle_with(dice.choice(nodes), what)

    def _meddle_with(self, node: Node, what: str) -> None:
        server, task = self._server, Task("x", 1, Amounts(1, 0, 1))
        if what == "remove":
            server.remove(node)
        elif what == "cordon":
            server.update(node, cordoned=not node.cordoned)
        elif task.asks.within(node.room.less(asked_by(server.on_node(node.name)))):
            name, duration = f"x{next(self._numbers)}", self._dice.choice((None, 60))
            job = Job(name=name, tasks=(task,), grouped=False, foreign=True, duration=duration)
            server.create(Pod(name=name, job=job, task=task, node=node.name))

    def _begin_stream(self) -> None:
        """Small jobs keep every node partly busy, and the gang needs all of each."""
        dice, server = self._dice, self._server
        server.create(Queue(name="red"))
        for node in server.all(Node):
            server.update(node, room=Amounts(2, 0, 110))
        count = len(server.all(Node))
        tasks, queue = (Task("w", count, Amounts(2, 0, 1)),), dice.choice(("default", "red"))
        self.starving = Job(
            name="large", tasks=tasks, minimum=count, queue=queue, duration=30, patience=30, on_loss="restart"
        )
        self._clock.after(10, self._controllers.submit, self.starving)
        server.watchers.append(self._keep_streaming)
        for _ in range(2 * count + 2):
            self._add_small_job()

    def _keep_streaming(self, change: Change) -> None:
        if not (self.starving and isinstance(pod := change.after, Pod)) or change.gone:
            return
        if pod.job is self.starving:
            if pod.job.is_met_by([each for each in self._server.members(pod.job) if each.started]):
                self.starving = None
        elif pod.phase == "Succeeded":
            self._clock.after(0, self._server.remove, pod)
            self._add_small_job()

    def _add_small_job(self) -> None:
        duration = self._dice.randint(20, 90)
        job = Job(
            name=f"s{next(self._numbers)}",
            tasks=(Task("w", 1, Amounts(1, 0, 1)),),
            grouped=False,
            duration=duration,
            deadline=duration + 10 if self._dice.chance(0.7) else None,
            on_loss="replace",
        )
        self._controllers.submit(job)
