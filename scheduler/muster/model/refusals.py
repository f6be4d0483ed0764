"""Why work waits. Conditions, Events, metrics and commands all render this one value."""

from collections.abc import Sequence
from enum import Enum, Flag, StrEnum, auto

from msgspec import Struct, field
from msgspec.structs import replace

from muster.model.limits import MESSAGE_CHARACTERS
from muster.model.nodes import Node
from muster.model.objects import Object, Time
from muster.model.pods import Pod
from muster.model.resources import Resources, format_quantity


class Reason(StrEnum):
    """The reason of a pod's `PodScheduled=False` condition."""

    UNSCHEDULABLE = "Unschedulable"
    """More nodes would let the gang run. Autoscalers buy nodes on this word."""
    QUEUE = "WaitingForQueue"
    GANG = "WaitingForGang"
    ADMISSION = "WaitingForAdmission"
    VOLUME = "WaitingForVolume"
    DEVICE = "WaitingForDevice"
    EVICTION = "WaitingForEviction"
    HELD = "Held"
    BIND_REFUSED = "BindRefused"
    UNSUPPORTED = "Unsupported"
    INVALID = "Invalid"
    ERROR = "SchedulerError"


class RefusalKind(StrEnum):
    """The refusals that the scheduler treats in a way of their own. Each value is that refusal's `rule`."""

    NO_ROOM = "nodes"
    """The members would fit if other pods left."""
    TOO_LARGE = "too-large"
    """The members would not fit even if the nodes were empty."""
    NO_NODE = "no-node"
    """One member would fit no node, even an empty one."""
    HELD = "held"
    """The members would fit in room that is held for another gang."""
    CAPABILITY = "capability"
    GUARANTEE = "guarantee"
    OVERCOMMIT = "overcommit"
    GATED = "gated"
    NO_QUEUE = "no-queue"
    NO_GROUP = "no-group"
    QUEUE_GATE = "queue-gate"
    OTHER = "other"

    @property
    def reservable(self) -> bool:
        """Whether keeping room for the gang as it frees up would let it start."""
        return self in (RefusalKind.NO_ROOM, RefusalKind.HELD, RefusalKind.GUARANTEE)

    @property
    def evictable(self) -> bool:
        """Whether evicting other pods could let the gang start."""
        return self.reservable or self is RefusalKind.CAPABILITY

    @property
    def needs_other_nodes(self) -> bool:
        """Whether the gang would not fit even if every pod left."""
        return self in (RefusalKind.TOO_LARGE, RefusalKind.NO_NODE)


NODE_GROUP_LIMIT = "node-group-limit"
_KIND_OF_RULE = {kind.value: kind for kind in RefusalKind} | {NODE_GROUP_LIMIT: RefusalKind.CAPABILITY}


class Change(Enum):
    ROOM = auto()
    """A pod left a node, began to, or shrank; or a hold was given up."""
    PODS = auto()
    """A pod arrived on a node, or changed its labels there."""
    HOLDS = auto()
    """A reservation has a new estimated start."""
    DEBTS = auto()
    """Admitted groups have less of their `minResources` still to use."""
    DEMAND = auto()
    """The waiting work of a queue has changed, so the shares have moved."""


Cure = Change | type[Object]
"""What could end a wait: a change in the ledger, or a change to any object of a kind."""


class Blame(Flag):
    """Whom a message names as holding the rest of a resource."""

    NOBODY = 0
    USERS = auto()
    OWED = auto()


class Holder(Struct, frozen=True):
    name: str
    """A gang of the asker's own namespace, `queue NAME`, or `other schedulers' pods`."""
    amount: int


class Veto(Struct, frozen=True):
    """Why a pod must not be evicted, and until when, if that is known."""

    why: str
    until: Time | None = None


class Refusal(Struct, frozen=True, kw_only=True):
    rule: str
    """A short, fixed name for the rule that refuses, such as `capability`."""
    reason: Reason
    text: str
    cured_by: frozenset[Cure] = frozenset()
    """A change to the gang itself, to a Queue or to the configuration always counts as well."""
    retry_at: Time | None = None

    resource: str = ""
    asked: int = 0
    free: int = 0
    demand: Resources = field(default_factory=Resources)
    """All that the refused members ask for."""
    queue: str = ""
    """The queue whose limit it is. Holders are looked for below it."""
    causes: tuple[tuple[str, int], ...] = ()
    """How many nodes were refused for each cause."""
    placed: int = 0
    """How many members found a node before `member` found none."""
    member: Pod | None = None
    lacking_on: bytes = b""
    """The nodes on which freeing the resource would help, from `Nodes.pack`. Holders are looked for there."""
    roomiest: bytes = b""
    """If the members must stay in one domain, the nodes of the one that needs the fewest new nodes, packed likewise."""
    blame: Blame = Blame.NOBODY
    holders: tuple[Holder, ...] = ()
    note: str = ""
    """What was tried besides: what eviction spared, or the room that is being held."""

    @property
    def kind(self) -> RefusalKind:
        """Code decides by the kind. The `rule` is a label for people, and a plugin may make up its own."""
        return _KIND_OF_RULE.get(self.rule, RefusalKind.OTHER)

    @property
    def cause(self) -> tuple[object, ...]:
        """The refusal without its numbers."""
        numberless_note = "".join(c for c in self.note[:40] if not c.isdigit())
        causes = frozenset(cause for cause, _ in self.causes)
        return self.rule, self.reason, self.resource, self.queue, causes, numberless_note

    def message(self) -> str:
        named = ", ".join(f"{each.name} ({format_quantity(self.resource, each.amount)})" for each in self.holders)
        holders = f"The {self.resource} is held by {named}." if named else ""
        rest = " ".join(filter(None, (holders, self.note)))
        text = _clip(self.text, max(MESSAGE_CHARACTERS - len(rest) - 1, MESSAGE_CHARACTERS // 2))
        return _clip(f"{text} {rest}".rstrip(), MESSAGE_CHARACTERS)


def freeing(refusal: Refusal, review: Time | None) -> Refusal:
    """The refusal of a gang for which an eviction is freeing room. It must not ask an autoscaler for nodes."""
    text = "Room is being freed for it: it starts when the pods that are leaving have gone."
    cures = refusal.cured_by | frozenset[Cure]({Change.ROOM, Node})
    return Refusal(rule="eviction", reason=Reason.EVICTION, text=text, cured_by=cures, retry_at=review)


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def nearest(refusals: Sequence[Refusal]) -> Refusal:
    """Of the refusals of several ways to place, the one that came nearest. Whatever cures any of them cures it."""
    hope = {RefusalKind.NO_NODE: 0, RefusalKind.TOO_LARGE: 1}
    best = max(refusals, key=lambda each: (hope.get(each.kind, 2), each.placed))
    return replace(best, cured_by=frozenset().union(*(each.cured_by for each in refusals)))


# These are the released names of the kinds, which plugins may still use.
NO_ROOM, TOO_LARGE, NO_NODE = RefusalKind.NO_ROOM, RefusalKind.TOO_LARGE, RefusalKind.NO_NODE
HELD, CAPABILITY, GUARANTEE = RefusalKind.HELD, RefusalKind.CAPABILITY, RefusalKind.GUARANTEE
