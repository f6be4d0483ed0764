"""What the engine wants done. It does none of it.

A `Request` is answered by exactly one `Answer` event, unless leadership ends first. Whoever carries it
out may retry a transient failure, but only while `Engine.wants` the request. Nothing else is answered: a `Report` is
retried until it gets a definite answer, and a later one replaces an unsent one of the same type for the same object.
"""

from typing import Any

from msgspec import Struct, field

from muster.codec.annotations import BOUND_BY
from muster.model.objects import Labels, Ref, Time

BOUND_BY_MUSTER = Labels({BOUND_BY: "muster"})


class Bind(Struct, frozen=True, gc=False):
    pod: Ref
    node: str
    dry_run: bool = False
    annotations: Labels = field(default_factory=lambda: BOUND_BY_MUSTER)
    """The API server merges them onto the pod."""


class Evict(Struct, frozen=True, gc=False):
    """Through the Eviction API. A failure is answered after a few tries at most, and the engine decides again."""

    pod: Ref
    grace: int | None = None
    """The seconds that the pod gets to stop, if that is less than it asks for."""
    overrides_budget: bool = False
    """Whether the pod is deleted instead, because a disruption budget that does not protect it has refused."""


class Read(Struct, frozen=True, gc=False):
    """If the object exists, it is `Seen` before the answer comes."""

    target: Ref


class Patch(Struct, frozen=True):
    """A JSON merge patch that scheduling waits for, so it is as urgent as a bind."""

    target: Ref
    body: dict[str, Any]
    subresource: bool = False
    """Whether it goes to the object's `status` subresource."""


class Create(Struct, frozen=True):
    """Creates an object that scheduling waits for. The target has no uid yet."""

    target: Ref
    body: dict[str, Any]


class SetPodCondition(Struct, frozen=True, gc=False):
    """Sets a pod's `PodScheduled=False` condition, if the pod is still at `version`. A conflict is no error."""

    pod: Ref
    version: int
    reason: str
    message: str
    since: Time | None
    """For `lastTransitionTime`; None keeps the one that is there."""


class PatchStatus(Struct, frozen=True):
    """A JSON merge patch of an object, or of its `status` subresource. It is whole: it needs no earlier one."""

    target: Ref
    body: dict[str, Any]
    subresource: bool = False
    is_awaited: bool = False
    """Whether it says why work waits, or lets a controller make its pods. It then goes before other status."""


class RecordEvent(Struct, frozen=True, gc=False):
    """An Event. These are the first to be dropped from a full backlog."""

    target: Ref
    reason: str
    message: str
    warning: bool = False


class Log(Struct, frozen=True):
    """Something for the operator: a plugin's exception, a difference found by the audit."""

    level: str
    event: str
    fields: dict[str, Any]


class WakeAt(Struct, frozen=True, gc=False):
    """Asks for a `Tick` at that time. It replaces the last such request."""

    time: Time


Request = Bind | Evict | Read | Patch | Create
Report = SetPodCondition | PatchStatus
Intent = Request | Report | RecordEvent | Log | WakeAt

METRIC_LABELS: dict[type, str] = {
    Bind: "Bind",
    Evict: "Evict",
    Read: "Read",
    Patch: "Patch",
    Create: "Create",
    SetPodCondition: "Explain",
    PatchStatus: "Publish",
    RecordEvent: "Notify",
}
"""The values of the label `intent` of `muster_intents_total`. They are released, whatever the classes are called."""
