"""Reads what an owner of pods, such as a ReplicaSet, asks of its automatic PodGroup."""

from dataclasses import dataclass

from msgspec import Struct

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, controller_of
from muster.controllers.api import ref_of
from muster.controllers.conversion import convert
from muster.model.errors import InputError
from muster.model.limits import GANG_MEMBERS
from muster.model.objects import Ref

_DEPLOYMENT_REPLICAS = "deployment.kubernetes.io/desired-replicas"
_REPLICAS_WITH_SURGE = "deployment.kubernetes.io/max-replicas"


class _Spec(Struct, rename="camel"):
    replicas: int | None = None
    parallelism: int | None = None
    pod_management_policy: str | None = None


@dataclass(frozen=True)
class PodOwner:
    ref: Ref
    min_member: str | None
    queue: str
    annotations: dict[str, str]
    deleting: bool
    replicas: int | None
    """How many pods it keeps at once. A DaemonSet does not say."""
    deployment_replicas: int | None
    """The replicas of the Deployment that this ReplicaSet belongs to."""
    rolled_by: str
    """The uid of that Deployment, unless its `maxSurge` lets it make all of its new pods at once."""
    in_order: bool
    """Whether it makes each pod only once the one before is ready."""

    @property
    def idle(self) -> bool:
        return self.deleting or (self.replicas == 0 and self.ref.kind != "Job")

    def minimum(self, placed_elsewhere: int = 0) -> int:
        """Returns the `minMember` of its group.

        In a rolling update, a Deployment gives the new ReplicaSet more pods only once its first ones run. So a
        ReplicaSet that has just a part of its Deployment's replicas needs no more members than that part. And since
        the old pods give up their room only as new ones run, those on nodes, `placed_elsewhere`, count as members.

        An invalid value raises, which keeps the pods waiting, because guessing a smaller gang would start part of it.
        """
        stated = 1 if self.min_member is None else _whole_number(self.min_member)
        if stated is None or stated > GANG_MEMBERS:
            raise InputError(f"{keys.MIN_MEMBER}: {self.min_member!r:.60} is not a whole number up to {GANG_MEMBERS}")
        if self.replicas and self.deployment_replicas and stated <= self.deployment_replicas:
            return min(stated, self.replicas, max(stated - placed_elsewhere, 1))
        return stated

    def warning(self) -> str:
        """Says why the gang can never start, if the owner will not make enough pods for it."""
        least = self.minimum()
        if self.in_order and least > 1:
            cause = "it makes each pod only once the one before is ready. Create it with podManagementPolicy: Parallel"
        elif self.replicas and self.replicas < least:
            cause = f"it makes only {self.deployment_replicas or self.replicas} at a time"
        else:
            return ""
        return f"{keys.MIN_MEMBER}: {least} pods of the {self.ref.kind} must start together, and never can: {cause}"


def read_owner(body: Json) -> PodOwner:
    ref, spec = ref_of(body), convert("spec", body.get("spec") or {}, _Spec)
    annotations = body["metadata"].get("annotations") or EMPTY
    desired = _whole_number(annotations.get(_DEPLOYMENT_REPLICAS, ""))
    gradual = desired and (_whole_number(annotations.get(_REPLICAS_WITH_SURGE, "")) or 0) < 2 * desired
    return PodOwner(
        ref,
        min_member=annotations.get(keys.MIN_MEMBER),
        queue=annotations.get(keys.QUEUE, ""),
        annotations={key: value for key, value in annotations.items() if key.startswith("volcano.sh/")},
        deleting="deletionTimestamp" in body["metadata"],
        replicas=spec.parallelism if ref.kind == "Job" else spec.replicas,
        deployment_replicas=desired,
        rolled_by=controller_of(body).get("uid", "") if gradual else "",
        in_order=ref.kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
    )


def _whole_number(text: object) -> int | None:
    digits = str(text).strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else None
