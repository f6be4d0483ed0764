"""Tenants who edit their own objects, to get round their queue's limits."""

from muster.codec import annotations as keys
from muster.sim.faults.objects import FORGED_HOLD, Group, Pod
from muster.sim.faults.server import ApiServer, WatchEvent

_NO_SUCH_QUEUE = "nowhere"
_LONGEST_EDIT = 40.0


class Tenants:
    def __init__(self, server: ApiServer) -> None:
        self._server, self._clock, self._rng = server, server.clock, server.rng
        server.watchers.append(self._on_change)

    def tamper(self) -> None:
        """Records are forged only if the leader will not change, since it is the admission policy that guards them."""
        faults = self._server.faults
        is_one_term = not (faults.failovers or faults.races)
        self._rng.choice((self._leave_queue, self._forge_hold) if is_one_term else (self._leave_queue,))()

    def _leave_queue(self) -> None:
        server = self._server
        if not (running := [pod for pod in server.all(Pod) if pod.is_live and not pod.job.other_scheduler]):
            return
        pod = self._rng.choice(running)
        self._clock.note("! a tenant edits the queue of", pod.job.name)
        server.tampered.add(pod.job.name)
        server.update(pod, annotations=pod.annotations | {keys.QUEUE: _NO_SUCH_QUEUE})
        if group := server.named(Group, pod.job.name):
            server.update(group, edited_queue=_NO_SUCH_QUEUE)
            self._clock.after(self._rng.uniform(0, _LONGEST_EDIT), self._restore_queue, group.name)

    def _restore_queue(self, name: str) -> None:
        if group := self._server.named(Group, name):
            self._server.update(group, edited_queue="")

    def _forge_hold(self) -> None:
        server = self._server
        groups = (server.named(Group, job.name) for job in server.waiting_jobs())
        # A group that has a status has been seen by the leader, so it cannot be taken for the last leader's.
        if unheld := [each for each in groups if each and each.status and keys.HOLD not in each.annotations]:
            group = self._rng.choice(unheld)
            self._clock.note("! a tenant forges a hold for", group.name)
            server.tampered.add(group.name)
            server.update(group, annotations=group.annotations | {keys.HOLD: FORGED_HOLD})

    def _on_change(self, change: WatchEvent) -> None:
        """A gang that loses its members would wait for the queue that it names, so its tenant takes the edit back."""
        before, pod = change.before, change.after
        if isinstance(before, Pod) and isinstance(pod, Pod) and before.is_live and (change.gone or not pod.is_live):
            self._clock.after(0, self._restore_queue, pod.job.name)
