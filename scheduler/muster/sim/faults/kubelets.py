"""Kubelets, which reject pods that do not fit, and the garbage collection of pods whose node has gone."""

from muster.sim.faults.objects import GRACE, Node, Pod
from muster.sim.faults.server import ApiServer, WatchEvent
from muster.sim.faults.store import requested_by

_HANG = GRACE + 100
_SIGKILL_EXIT, _SIGTERM_EXIT = 137, 143


class Kubelets:
    def __init__(self, server: ApiServer) -> None:
        self._server, self._clock, self._rng = server, server.clock, server.rng
        server.watchers.append(self._on_change)

    def _on_change(self, change: WatchEvent) -> None:
        before, obj = change.before, change.after
        if isinstance(obj, Node) and change.gone:
            for pod in self._server.on_node(obj.name):
                self._clock.after(self._rng.uniform(0, 40), self._remove, pod.uid)
        if not isinstance(obj, Pod) or change.gone:
            return
        if obj.node and not (isinstance(before, Pod) and before.node):
            self._clock.after(self._rng.choice((0.5, 0.5, 0.5, 1, 8)), self._start, obj.uid)
        if obj.deletion_timestamp and isinstance(before, Pod) and not before.deletion_timestamp:
            self._clock.after(self._time_to_stop(obj), self._stop, obj.uid)

    def _time_to_stop(self, pod: Pod) -> float:
        if self._rng.chance(self._server.faults.hangs):
            self._server.disturb(pod.name, "hangs")
            self._clock.after(_HANG, self._server.disturb, pod.name, "stops at last")
            return _HANG
        return self._rng.choice((0.5, 2, 2, GRACE))

    def _start(self, uid: str) -> None:
        server = self._server
        if (pod := server.get(Pod, uid)) is None or not pod.is_live:
            return
        if (node := server.named(Node, pod.node)) is None:
            server.disturb(pod.name, "has no node")
            server.remove(pod)
            return
        running = [each for each in server.on_node(pod.node) if each.phase == "Running"]
        if not requested_by([pod, *running]).within(node.room) or self._rng.chance(server.faults.rejections):
            server.disturb(pod.name, "is rejected")
            server.update(pod, phase="Failed", failure="UnexpectedAdmissionError")
            return
        server.update(pod, phase="Running", started=self._clock.now)
        if pod.job.duration is not None:
            self._clock.after(pod.job.duration, self._finish, uid)

    def _finish(self, uid: str) -> None:
        if (pod := self._server.get(Pod, uid)) and pod.is_live:
            self._server.update(pod, phase="Succeeded", exit_code=0)

    def _stop(self, uid: str) -> None:
        """Writes a last phase on a terminating pod, by its exit code, and only then removes it."""
        if (pod := self._server.get(Pod, uid)) and pod.takes_room:
            exit_code = self._rng.choice((0, _SIGTERM_EXIT)) if pod.started else _SIGKILL_EXIT
            self._server.update(pod, phase="Failed" if exit_code else "Succeeded", exit_code=exit_code)
        self._clock.after(self._rng.choice((0.1, 0.1, 1, 5)), self._remove, uid)

    def _remove(self, uid: str) -> None:
        if pod := self._server.get(Pod, uid):
            self._server.remove(pod)
