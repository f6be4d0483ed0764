"""The simulation's own objects and arithmetic. The engine gets only their JSON, through the real codec."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from muster.codec import annotations as keys
from muster.codec.fields import Json, format_time
from muster.model.devices import DRA
from muster.model.groups import VOLCANO
from muster.model.pods import QUEUE_GATE

HOSTNAME = "kubernetes.io/hostname"
GRACE = 30
PRIORITIES = {"low": 0, "medium": 10, "high": 20}
FORGED_HOLD = '{"kind": "eviction", "nodes": [], "forged": true}'
EDITS_GAIN_NOTHING = "editing its objects gets a tenant nothing"

_TAINT = {"key": "dedicated", "value": "some", "effect": "NoSchedule"}


class InvariantError(Exception):
    """The first argument names the invariant, and the rest say how it was broken."""

    def __str__(self) -> str:
        return f"{self.args[0]}: {' '.join(map(str, self.args[1:]))}"


class Amounts(NamedTuple):
    cpu: int = 0
    gpu: int = 0
    pods: int = 0
    memory: int = 0
    """In GiB."""

    def within(self, limit: "Amounts") -> bool:
        return all(map(operator.le, self, limit))

    def less(self, other: "Amounts") -> "Amounts":
        return Amounts(*(max(mine - theirs, 0) for mine, theirs in zip(self, other, strict=True)))

    def times(self, count: int) -> "Amounts":
        return Amounts(*(each * count for each in self))

    def copies_of(self, requests: "Amounts") -> int:
        return min(mine // theirs for mine, theirs in zip(self, requests, strict=True) if theirs)

    def quantities(self) -> dict[str, str]:
        units = {"cpu": "", "nvidia.com/gpu": "", "pods": "", "memory": "Gi"}
        return {name: f"{n}{unit}" for (name, unit), n in zip(units.items(), self, strict=True) if n}


def total(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(sum, zip(*amounts, strict=True)))


class Task(Struct, frozen=True):
    name: str
    replicas: int
    requests: Amounts
    minimum: int = 0


class Job(Struct, frozen=True, eq=False, kw_only=True, repr_omit_defaults=True):
    """What a user submits. It is not an API object: its controller creates the PodGroup and the pods."""

    name: str
    tasks: tuple[Task, ...]
    namespace: str = "default"
    minimum: int = 1
    grouped: bool = True
    other_scheduler: bool = False
    queue: str = "default"
    priority: str = "low"
    min_resources: Amounts = Amounts()
    duration: float | None = None
    """None for a service."""
    deadline: int | None = None
    estimate: int | None = None
    max_wait: int | None = None
    exclusive: bool = False
    """Its pods share a node with no other exclusive pod."""
    zone: str = ""
    tolerates: bool = False
    within: str = ""
    """A hard limit on its spread in the network: `rack` or `zone`."""
    preemptable: bool = True
    gated: bool = False
    budget: int | None = None
    """The `minAvailable` of its disruption budget."""
    awaits_admission: bool = False
    on_loss: str = "nothing"
    """What its controller does when a pod is lost: `nothing`, `replace` the pod, or `restart` all pods."""

    @property
    def stated_length(self) -> float:
        return min(self.deadline or inf, self.estimate or inf)

    @property
    def patience(self) -> float:
        """How long it waits before it may reserve room."""
        return self.max_wait or 300

    @property
    def is_unprotected(self) -> bool:
        return self.preemptable and self.budget is None

    def outranks(self, other: "Job") -> bool:
        """Priority counts only within a queue."""
        return self.queue == other.queue and PRIORITIES[self.priority] > PRIORITIES[other.priority]

    def is_met_by(self, pods: Sequence["Pod"]) -> bool:
        per_task = Counter(pod.task.name for pod in pods)
        return len(pods) >= self.minimum and all(per_task[task.name] >= task.minimum for task in self.tasks)


class Stored(Struct, frozen=True, kw_only=True):
    """One version of one object."""

    KIND: ClassVar[tuple[str, str]]

    name: str
    uid: str = ""
    version: int = 0
    created: float = 0.0
    annotations: Json = {}
    status: Json = {}

    def body(self) -> Json:
        raise NotImplementedError

    def _metadata(self, annotations: Json = {}, **more: Any) -> Json:  # noqa: B006
        stated = {key: value for key, value in annotations.items() if value}
        identity = {"name": self.name, "uid": self.uid, "resourceVersion": str(self.version)}
        made = {"creationTimestamp": format_time(self.created), "annotations": stated | self.annotations}
        return identity | made | more


class Node(Stored, frozen=True, kw_only=True):
    KIND = "v1", "Node"

    room: Amounts
    zone: str
    rack: str
    tainted: bool = False
    cordoned: bool = False
    has_driver: bool = False
    """Whether its GPUs are offered to claims, and not as an extended resource."""

    def admits(self, job: Job) -> bool:
        return not self.cordoned and job.zone in ("", self.zone) and (job.tolerates or not self.tainted)

    def domain(self, job: Job) -> str:
        """Names the part of the network that all of the job must be in, if one of its members is here."""
        return {"rack": self.rack, "zone": self.zone, "": ""}[job.within]

    def body(self) -> Json:
        return {
            "metadata": self._metadata(labels={HOSTNAME: self.name, "zone": self.zone, "rack": self.rack}),
            "spec": {"unschedulable": self.cordoned, "taints": [_TAINT] * self.tainted},
            "status": {"allocatable": self.room._replace(gpu=0 if self.has_driver else self.room.gpu).quantities()},
        }

    def __str__(self) -> str:
        flags = " tainted" * self.tainted + " cordoned" * self.cordoned
        return f"node {self.name} {tuple(self.room)} rack {self.rack}{flags}"


class PriorityClass(Stored, frozen=True, kw_only=True):
    KIND = "scheduling.k8s.io/v1", "PriorityClass"

    def body(self) -> Json:
        return {"metadata": self._metadata(), "value": PRIORITIES[self.name]}


class Queue(Stored, frozen=True, kw_only=True, repr_omit_defaults=True):
    KIND = VOLCANO, "Queue"

    parent: str = "root"
    weight: int = 1
    capability: int = 0
    """In cpu, as are `deserved` and `guarantee`. Zero means no limit."""
    deserved: int = 0
    guarantee: int = 0
    reclaimable: bool = True

    def body(self) -> Json:
        spec = {
            "parent": self.parent,
            "weight": self.weight,
            "reclaimable": self.reclaimable,
            "capability": Amounts(self.capability).quantities(),
            "deserved": Amounts(self.deserved).quantities(),
            "guarantee": {"resource": Amounts(self.guarantee).quantities()},
        }
        return {"metadata": self._metadata(), "spec": spec, "status": self.status}


class Group(Stored, frozen=True, kw_only=True):
    KIND = VOLCANO, "PodGroup"

    job: Job
    edited_queue: str = ""

    def body(self) -> Json:
        job = self.job
        annotations = {keys.SLA_WAITING_TIME[0]: _seconds(job.max_wait), keys.RUN_ESTIMATE: _seconds(job.estimate)}
        spec = {
            "minMember": job.minimum,
            "minTaskMember": {task.name: task.minimum for task in job.tasks if task.minimum},
            "minResources": job.min_resources.quantities(),
            "queue": self.edited_queue or job.queue,
            "priorityClassName": job.priority,
            "networkTopology": {"mode": "hard", "highestTierName": job.within} if job.within else None,
        }
        return {"metadata": self._metadata(annotations, namespace=job.namespace), "spec": spec, "status": self.status}

    def __str__(self) -> str:
        said = [each["message"] for each in self.status.get("conditions", ())]
        return f"group {self.name} {self.status.get('phase')} {self.annotations} {said}"


class Budget(Stored, frozen=True, kw_only=True, repr_omit_defaults=True):
    KIND = "policy/v1", "PodDisruptionBudget"

    namespace: str
    allowed: int = 0
    disrupted: tuple[str, ...] = ()

    def body(self) -> Json:
        return {
            "metadata": self._metadata(namespace=self.namespace),
            "spec": {"selector": {"matchLabels": {"job": self.name}}},
            "status": {"disruptionsAllowed": self.allowed, "disruptedPods": self.disrupted},
        }


_ANTI_AFFINITY = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": HOSTNAME, "namespaceSelector": {}, "labelSelector": {"matchLabels": {"exclusive": "True"}}}
        ]
    }
}


class Pod(Stored, frozen=True, kw_only=True):
    KIND = "v1", "Pod"

    job: Job
    task: Task
    gated: bool = False
    needs_claim: bool = False
    has_claim: bool = False
    node: str = ""
    phase: str = "Pending"
    started: float | None = None
    deletion_timestamp: float | None = None
    failure: str = ""
    exit_code: int | None = None
    scheduled_condition: tuple[str, str] | None = None

    @property
    def takes_room(self) -> bool:
        return bool(self.node) and self.phase in ("Pending", "Running")

    @property
    def is_live(self) -> bool:
        return self.takes_room and self.deletion_timestamp is None

    @property
    def outcome(self) -> str:
        """Succeeded or Failed, if it has ended by itself. The last phase of a terminating pod is no outcome."""
        return self.phase if self.phase in ("Succeeded", "Failed") and self.deletion_timestamp is None else ""

    @property
    def counts(self) -> bool:
        """Whether the pod counts towards its gang's minimum."""
        return self.is_live or self.outcome == "Succeeded"

    def body(self) -> Json:
        job = self.job
        annotations = {
            keys.GROUP: job.grouped and job.name,
            keys.TASK: self.task.name,
            keys.QUEUE: job.queue,
            keys.PREEMPTABLE: not job.preemptable and "false",
            keys.SLA_WAITING_TIME[0]: not job.grouped and _seconds(job.max_wait),
        }
        metadata = self._metadata(
            annotations,
            namespace=job.namespace,
            labels={"job": job.name, "exclusive": str(job.exclusive)},
            deletionTimestamp=self.deletion_timestamp and format_time(self.deletion_timestamp),
        )
        return {"metadata": metadata, "spec": self._spec(), "status": self._status()}

    def _spec(self) -> Json:
        job = self.job
        requests = self.task.requests._replace(pods=0, gpu=0 if self.needs_claim else self.task.requests.gpu)
        return {
            "resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "gpus"}] * self.needs_claim,
            "schedulerName": "default-scheduler" if job.other_scheduler else "volcano",
            "nodeName": self.node,
            "containers": [{"name": "main", "resources": {"requests": requests.quantities()}}],
            "priority": PRIORITIES[job.priority],
            "restartPolicy": "Always" if job.duration is None and job.on_loss != "nothing" else "Never",
            "activeDeadlineSeconds": job.deadline,
            "terminationGracePeriodSeconds": GRACE,
            "nodeSelector": {"zone": job.zone} if job.zone else None,
            "tolerations": [_TAINT] * job.tolerates,
            "affinity": _ANTI_AFFINITY if job.exclusive else None,
            "schedulingGates": [{"name": QUEUE_GATE}] if self.gated else None,
        }

    def _status(self) -> Json:
        conditions = [{"type": "Ready", "status": str(self.phase == "Running")}]
        if self.scheduled_condition:
            reason, message = self.scheduled_condition
            conditions.append({"type": "PodScheduled", "status": "False", "reason": reason, "message": message})
        started = self.started and format_time(self.started)
        status = {"phase": self.phase, "reason": self.failure, "startTime": started, "conditions": conditions}
        status["resourceClaimStatuses"] = [{"name": "gpus", "resourceClaimName": self.uid}] * self.has_claim
        if self.exit_code is not None:
            state = {"terminated": {"exitCode": self.exit_code, "startedAt": started}}
        elif started:
            state = {"running": {"startedAt": started}}
        else:
            return status
        return status | {"containerStatuses": [{"name": "main", "ready": self.phase == "Running", "state": state}]}

    def __str__(self) -> str:
        state = self.phase, self.node, self.failure, self.deletion_timestamp and "terminating", self.gated and "gated"
        said = self.scheduled_condition, self.annotations.get(keys.HOLD)
        return " ".join(map(str, filter(None, (f"pod {self.name}#{self.uid}", *state, *said))))


class DeviceClass(Stored, frozen=True, kw_only=True):
    KIND = DRA, "DeviceClass"

    def body(self) -> Json:
        return {"metadata": self._metadata()}


class Slice(Stored, frozen=True, kw_only=True, repr_omit_defaults=True):
    """It has its node's name, and so has its pool."""

    KIND = DRA, "ResourceSlice"

    gpus: int

    def body(self) -> Json:
        devices = [{"name": f"gpu-{index}"} for index in range(self.gpus)]
        spec = {"driver": "gpu", "nodeName": self.name, "pool": {"name": self.name}, "devices": devices}
        return {"metadata": self._metadata(), "spec": spec}


class Claim(Stored, frozen=True, kw_only=True):
    KIND = DRA, "ResourceClaim"

    namespace: str
    pod_uid: str
    gpus: int
    finalizers: Sequence[str] = ()

    @property
    def devices(self) -> set[tuple[str, str]]:
        results = self.status.get("allocation", {}).get("devices", {}).get("results", ())
        return {(each["pool"], each["device"]) for each in results}

    def body(self) -> Json:
        owners = [{"uid": self.pod_uid, "controller": True}]
        metadata = self._metadata(namespace=self.namespace, finalizers=self.finalizers, ownerReferences=owners)
        request = {"name": "gpus", "exactly": {"deviceClassName": "gpu", "count": self.gpus}}
        return {"metadata": metadata, "spec": {"devices": {"requests": [request]}}, "status": self.status}

    def __str__(self) -> str:
        return f"claim {self.name} {sorted(self.devices)}{' with its finalizer' * bool(self.finalizers)}"


KINDS: tuple[type[Stored], ...] = (Node, PriorityClass, Queue, Group, Budget, Pod, DeviceClass, Slice, Claim)


def _seconds(count: int | None) -> str:
    return f"{count}s" if count else ""
