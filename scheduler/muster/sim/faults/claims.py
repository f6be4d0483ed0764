"""The driver that publishes each node's GPUs, the controller that makes and clears claims, and the checks on both."""

from muster.model.devices import FINALIZER
from muster.sim.faults.objects import Claim, DeviceClass, InvariantError, Node, Pod, Slice
from muster.sim.faults.server import ApiServer, WatchEvent


class ClaimController:
    def __init__(self, server: ApiServer) -> None:
        self._server, self._clock, self._rng = server, server.clock, server.rng
        server.watchers.append(self._on_change)
        server.create(DeviceClass(name="gpu"))

    def _on_change(self, change: WatchEvent) -> None:
        obj = change.after
        if isinstance(obj, Node) and (change.gone or change.before is None):
            self._clock.after(0, self._publish, obj)
        elif isinstance(obj, Pod) and obj.task.requests.gpu:
            self._clock.after(self._rng.choice((0.01, 0.1, 1)), self._reconcile, obj.uid)
            if obj.node and isinstance(change.before, Pod) and not change.before.node:
                self._check_bind(obj)
        elif isinstance(obj, Claim) and not change.gone:
            self._clock.after(self._rng.choice((0.01, 0.1, 1)), self._reconcile, obj.pod_uid)
            self._check_devices(obj)

    def _publish(self, node: Node) -> None:
        if published := self._server.named(Slice, node.name):
            self._server.remove(published)
        elif self._server.get(Node, node.uid):
            self._server.create(Slice(name=node.name, gpus=node.room.gpu))

    def _reconcile(self, pod_uid: str) -> None:
        server = self._server
        pod, claim = server.get(Pod, pod_uid), server.named(Claim, pod_uid)
        if claim and (pod is None or pod.phase in ("Succeeded", "Failed")):
            server.remove(claim)
        elif pod and not pod.has_claim:
            server.create(Claim(name=pod_uid, namespace=pod.job.namespace, pod_uid=pod_uid, gpus=pod.task.requests.gpu))
            server.update(pod, has_claim=True)

    def _check_devices(self, claim: Claim) -> None:
        for other in self._server.all(Claim):
            if other.uid != claim.uid and other.devices & claim.devices:
                raise InvariantError("no device is in two claims", claim, "and", other)

    def _check_bind(self, pod: Pod) -> None:
        claim = self._server.named(Claim, pod.uid)
        is_reserved = claim and [each["uid"] for each in claim.status.get("reservedFor", ())] == [pod.uid]
        nodes = [node for node, _ in claim.devices] if claim and FINALIZER in claim.finalizers else []
        if not is_reserved or nodes != [pod.node] * pod.task.requests.gpu:
            raise InvariantError("a pod is bound only with its devices", pod, claim)


def check_nothing_is_left_allocated(server: ApiServer) -> None:
    for claim in server.all(Claim):
        if claim.devices and not ((pod := server.get(Pod, claim.pod_uid)) and pod.takes_room):
            raise InvariantError("no device is left allocated", claim)
