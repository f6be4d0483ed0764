"""Small jobs keep every node partly busy, and keep coming until a gang that needs whole nodes has started."""

from muster.sim.faults.objects import Amounts, Job, Pod, Queue, Task
from muster.sim.faults.server import WatchEvent
from muster.sim.faults.workloads.base import Workload

_NODE = Amounts(cpu=2, pods=110)


class StreamWorkload(Workload):
    """If the gang has a queue of its own, the stream may have a higher priority, and reservations of its own."""

    def _populate(self) -> None:
        rng, server = self._rng, self._server
        nodes, queue = rng.randint(1, 3), rng.choice(("default", "red", "red"))
        for _ in range(nodes):
            self._create_node(_NODE)
        server.create(Queue(name="red", weight=rng.choice((1, 9)), deserved=rng.randint(1, _NODE.cpu * nodes)))
        self._priority = "low" if queue == "default" else rng.choice(("low", "high"))
        self._max_wait = rng.choice((None, 30))
        size = rng.randint(1, nodes)
        tasks = (Task("w", size, _NODE._replace(pods=1)),)
        self.starving = Job(
            name="large", tasks=tasks, minimum=size, queue=queue, duration=30, max_wait=30, on_loss="restart"
        )
        self._clock.after(10, self._controllers.submit, self.starving)
        server.watchers.append(self._keep_streaming)
        for _ in range(2 * nodes + 2):
            self._add_small_job()

    def _keep_streaming(self, change: WatchEvent) -> None:
        if not (self.starving and isinstance(pod := change.after, Pod)):
            return
        if change.gone:
            if pod.job is self.starving and pod.counts and pod.outcome == "Succeeded":
                self.starving = None  # Nothing makes that member again, so the gang can never form.
        elif pod.job is self.starving:
            if pod.job.is_met_by([each for each in self._server.members(pod.job) if each.started]):
                self.starving = None
        elif pod.outcome == "Succeeded":
            self._clock.after(0, self._server.remove, pod)
            self._add_small_job()

    def _add_small_job(self) -> None:
        duration = self._rng.randint(20, 90)
        job = Job(
            name=f"s{next(self._numbers)}",
            tasks=(Task("w", 1, Amounts(cpu=1, pods=1)),),
            grouped=False,
            priority=self._priority,
            duration=duration,
            deadline=duration + 10 if self._rng.chance(0.7) else None,
            max_wait=self._max_wait,
            on_loss="replace",
        )
        self._controllers.submit(job)
