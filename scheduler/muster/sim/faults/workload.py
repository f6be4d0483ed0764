"""The cluster and the jobs of one seed, and what users do to them meanwhile."""

import functools
import itertools
from typing import Any

from muster.framework.profile import Profile
from muster.profile import parse
from muster.sim.faults.controllers import Controllers
from muster.sim.faults.objects import PRIORITIES, Amounts, Job, Node, Pod, PriorityClass, Queue, Task, total
from muster.sim.faults.server import ApiServer, WatchEvent
from muster.sim.faults.store import requested_by

FAULT_PERIOD = 120.0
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
    def __init__(self, server: ApiServer) -> None:
        self._server, self._clock, self._rng = server, server.clock, server.rng
        self._controllers = Controllers(server)
        self._numbers = itertools.count()
        self._shares = self._rng.choice(_SHARES)
        self._has_gpus = self._rng.chance(0.3)
        self._leaves = ["default"]
        self.starving: Job | None = None
        """A large gang that a stream of small jobs could starve. It is None once the gang has started."""

    def profile(self) -> Profile:
        actions = self._rng.choice(_ACTIONS)
        self._clock.note("configured:", actions, self._shares)
        return _profile(actions, self._shares)

    def begin(self) -> None:
        rng = self._rng
        for name in PRIORITIES:
            self._server.create(PriorityClass(name=name))
        for _ in range(rng.choice((1, 2, 2, 3))):
            self._add_node()
        self._server.create(Queue(name="default"))
        if rng.chance(0.02):
            self._begin_stream()
            return
        self._add_queues()
        for _ in range(rng.randint(1, 3)):
            self._clock.after(rng.choice((0, 10)) * rng.random(), self._controllers.submit, self._job(early=True))
        for _ in range(rng.randint(1, 3)):
            self._clock.after(rng.uniform(0, FAULT_PERIOD - 20), self._controllers.submit, self._job(early=False))
        for _ in range(self._server.faults.churn):
            self._clock.after(rng.uniform(0, FAULT_PERIOD), self.make_user_change)

    def _room(self) -> Amounts:
        return total(node.room for node in self._server.all(Node))

    def _add_node(self) -> None:
        rng = self._rng
        room = Amounts(rng.choice((2, 4, 4, 4, 6)), rng.choice((0, 2, 4)) * self._has_gpus, rng.choice((3, 110, 110)))
        self._server.create(Node(name=f"n{next(self._numbers)}", room=room, zone=rng.choice("ab")))

    def _add_queues(self) -> None:
        rng, parent = self._rng, "root"
        if "Hierarchy" in self._shares:
            parent = self._server.create(Queue(name="team", **self._limits())).name
        for name in ("red", "blue")[: rng.choice((0, 0, 1, 2)) or parent != "root"]:
            self._leaves.append(name)
            self._server.create(Queue(name=name, parent=parent, weight=rng.randint(1, 3), **self._limits()))

    def _limits(self) -> dict[str, Any]:
        rng, cpu = self._rng, max(self._room().cpu, 2)
        return {
            "capability": rng.randint(2, cpu) * rng.chance(0.35),
            "deserved": rng.randint(1, cpu) * rng.chance(0.8),
            "guarantee": rng.choice((1, 2, cpu // 2, 10_000)) * rng.chance(0.25),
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
        return Amounts(rng.choice((0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3)), rng.choice((0, 0, 1, 2)) * self._has_gpus, 1)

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
        elif task.requests.within(node.room.less(requested_by(server.on_node(node.name)))):
            name, duration = f"x{next(self._numbers)}", self._rng.choice((None, 60))
            job = Job(name=name, tasks=(task,), grouped=False, other_scheduler=True, duration=duration)
            server.create(Pod(name=name, job=job, task=task, node=node.name))

    def _begin_stream(self) -> None:
        """Small jobs keep every node partly busy, and the gang needs all of each."""
        rng, server = self._rng, self._server
        server.create(Queue(name="red"))
        for node in server.all(Node):
            server.update(node, room=Amounts(2, 0, 110))
        count = len(server.all(Node))
        tasks, queue = (Task("w", count, Amounts(2, 0, 1)),), rng.choice(("default", "red"))
        self.starving = Job(
            name="large", tasks=tasks, minimum=count, queue=queue, duration=30, max_wait=30, on_loss="restart"
        )
        self._clock.after(10, self._controllers.submit, self.starving)
        server.watchers.append(self._keep_streaming)
        for _ in range(2 * count + 2):
            self._add_small_job()

    def _keep_streaming(self, change: WatchEvent) -> None:
        if not (self.starving and isinstance(pod := change.after, Pod)) or change.gone:
            return
        if pod.job is self.starving:
            if pod.job.is_met_by([each for each in self._server.members(pod.job) if each.started]):
                self.starving = None
        elif pod.outcome == "Succeeded":
            self._clock.after(0, self._server.remove, pod)
            self._add_small_job()

    def _add_small_job(self) -> None:
        duration = self._rng.randint(20, 90)
        job = Job(
            name=f"s{next(self._numbers)}",
            tasks=(Task("w", 1, Amounts(1, 0, 1)),),
            grouped=False,
            duration=duration,
            deadline=duration + 10 if self._rng.chance(0.7) else None,
            on_loss="replace",
        )
        self._controllers.submit(job)
