"""The extension points. A plugin is a class that has the method of one or more of them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from muster.framework.checks import Check
from muster.framework.intents import Patch
from muster.framework.view import View
from muster.model.charges import Dimension
from muster.model.objects import Ref, Time
from muster.model.pods import Pod, Shape
from muster.model.queues import Queue
from muster.model.refusals import Refusal, Veto
from muster.model.resources import Resources
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Amounts, Mask, Slots

Scores = NDArray[np.float64]
Rank = float | tuple[float, ...]
"""Lower goes first."""


@runtime_checkable
class QueueOrder(Protocol):
    def queue_rank(self, queue: str, view: View) -> Rank: ...


@runtime_checkable
class GangOrder(Protocol):
    def gang_rank(self, gang: Gang, view: View) -> Rank: ...


@runtime_checkable
class MemberOrder(Protocol):
    def member_rank(self, pod: Pod) -> Rank: ...


@runtime_checkable
class Sharer(Protocol):
    def shares(self, view: View) -> Mapping[str, Resources]:
        """What each queue deserves. The first plugin that has this method is the one asked."""


@runtime_checkable
class FairOverTime(Protocol):
    """A `Sharer` that also weighs what queues have used lately."""

    half_life: float | None

    def past_fullness(self, view: View) -> Mapping[str, float]:
        """How many times its due each queue has used lately. It is 1 for a queue that has had exactly that."""


class Precedence(NamedTuple):
    value: float
    """Lower goes first."""
    changes_at: Time | None = None


@runtime_checkable
class PrecedenceOrder(Protocol):
    def precedence(self, gang: Gang, view: View) -> Precedence:
        """Orders gangs of one queue and priority for reservations too: one may take the room held for a later one."""


class Vote(Enum):
    PERMIT = "permit"
    """Admits the gang without asking later tiers, unless a plugin of this tier refuses."""


@runtime_checkable
class Admission(Protocol):
    def admit(self, gang: Gang, view: View) -> Refusal | Vote | None:
        """Votes on admitting a group that states `minResources`. None abstains."""


@runtime_checkable
class Patience(Protocol):
    def patience(self, gang: Gang) -> float | None:
        """After how many seconds of waiting a gang that states no such time is overdue."""


@runtime_checkable
class Quorum(Protocol):
    def quorum(self, gang: Gang, chosen: list[Pod], others: Sequence[Pod], view: View) -> list[Pod] | Refusal:
        """`chosen`, with those of the `others` that must be placed together with them.

        `others` are the waiting members that could be placed, in order; the chosen may be among them.
        """


@runtime_checkable
class Charger(Protocol):
    def dimensions(self, queues: Sequence[Queue]) -> Iterable[Dimension]:
        """The resources that are also to be charged by a label of their node, so that limits can name its values."""


@runtime_checkable
class Limit(Protocol):
    def limit(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        """Refuses what more nodes would not make possible. It is asked before any node is looked at."""


@runtime_checkable
class Keeper(Protocol):
    def keep(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        """Refuses room that is free but is kept for others. The refusal is shown only if the nodes do have the room."""


@runtime_checkable
class Filter(Protocol):
    def checks(self, pod: Pod, gang: Gang, view: View) -> Iterable[Check | Refusal]:
        """A `Refusal` is for what no node can cure, such as a claim that does not exist."""


class Preference(NamedTuple):
    scores: Scores
    """For every slot: whole numbers from 0 to 100, times a weight. Higher is better."""
    before_packing: bool = True
    """Whether it still counts where a `Packer` decides."""


@runtime_checkable
class Scorer(Protocol):
    def preferences(self, pod: Pod, gang: Gang, feasible: Mask, view: View) -> Iterable[Preference]: ...


@runtime_checkable
class Particular(Protocol):
    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        """Whether checks or preferences depend on more of this pod than its shape, or on where other pods are.

        If no plugin says so, all members of one shape are examined once and placed together.
        """


class Load:
    """Some nodes, as they would be with more pods of one shape. Arrays broadcast against one another."""

    def __init__(self, view: View, slots: Slots, requests: Resources, copies: Amounts | int) -> None:
        self.view, self.slots = view, slots
        self._nodes, self._requests, self._copies = view.nodes, requests, copies
        self._columns: dict[str, tuple[Scores, Scores]] = {}

    def allocatable(self, resource: str) -> Scores:
        return self._column(resource)[0]

    def used(self, resource: str) -> Scores:
        """With the pod placed."""
        return self._column(resource)[1]

    def fraction(self, resource: str) -> Scores:
        """Used, from 0 to 1. It is 0 on a node that has none."""
        allocatable, used = self._column(resource)
        return np.minimum(used, allocatable) / np.maximum(allocatable, 1.0)

    def _column(self, resource: str) -> tuple[Scores, Scores]:
        if resource not in self._columns:
            added = self._copies * float(min(self._requests[resource], LARGEST))
            allocatable = self._nodes.allocatable(resource)[self.slots].astype(np.float64)
            self._columns[resource] = allocatable, self._nodes.used(resource)[self.slots] + added
        return self._columns[resource]


@runtime_checkable
class LoadScorer(Protocol):
    def load_scores(self, shape: Shape, load: Load) -> Scores | None:
        """From 0 to 100, times a weight, computed element by element from `load`."""


@runtime_checkable
class Packer(Protocol):
    def packs(self, feasible: Mask, view: View) -> bool:
        """Whether `packing` takes the place of all load scores among these nodes."""

    def packing(self, shape: Shape, load: Load) -> Scores:
        """From 0 to below 1, so that it only breaks ties between preferences."""


Cost = tuple[tuple[float, ...], float]
"""The cost of making room: the highest rank among the pods that must go, and then the sum of the work that is lost."""


class Placer(Protocol):
    """The one way to place: these members, within this mask of nodes."""

    @property
    def makes_room(self) -> bool:
        """It is planning an eviction or a reservation, so it may use room that running pods have."""

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        """Places all of them on the ledger, or none."""

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        """At most how many pods like this one each node could take. It is 0 outside `within`."""

    def cost(self) -> Cost:
        """The cost of the room that it has made so far."""

    def prices(self, pod: Pod, within: Mask) -> Mapping[int, Cost]:
        """By slot, what it would cost to make room for one more pod like this, where that can be done."""

    def checkpoint(self) -> Hashable: ...

    def undo(self, checkpoint: Hashable) -> None: ...


@runtime_checkable
class Arranger(Protocol):
    def arrange(self, gang: Gang, members: Sequence[Pod], within: Mask, placer: Placer, view: View) -> Refusal | None:
        """Offers `placer` a sequence of masks, or of parts of the gang. With no opinion, it passes the call on."""


@runtime_checkable
class Preparer(Protocol):
    """Provides what a pod needs besides a node, in one round of patches. An `Allocator` can do more."""

    def grant(self, pod: Pod, slot: int, view: View) -> Hashable | None:
        """Chooses it, for a particular pod that is being placed. The choice joins the entry's `grants`."""

    def prepare(self, entry: Entry, view: View) -> Iterable[Patch]:
        """The writes that ask for it, once the gang is committed."""

    def unready(self, entry: Entry, view: View) -> Refusal | None:
        """What is still awaited. A refusal that nothing cures abandons the placement, which is tried again."""


@runtime_checkable
class Protector(Protocol):
    def protect(self, victim: Entry, view: View) -> Veto | None:
        """Says why a pod must not be evicted. One veto is enough, whatever the plugin's tier."""


@runtime_checkable
class VictimOrder(Protocol):
    def victim_rank(self, gang: Gang, view: View) -> float:
        """Among victims of equal priority, lower is evicted first."""


@runtime_checkable
class VictimTieBreak(Protocol):
    def victim_tie_rank(self, gang: Gang, view: View) -> float:
        """Between -1 and 1. Among victims that would also lose the same work, lower is evicted first."""


class Finding(NamedTuple):
    target: Ref
    problem: str = ""
    """Becomes a warning Event on the object."""
    status: Mapping[str, object] | None = None
    """Merged into the object's status subresource. Give it only where the object says otherwise."""


@runtime_checkable
class Inspector(Protocol):
    def inspect(self, view: View) -> Iterable[Finding]:
        """Reports on objects that the plugin reads. It is asked after any object but a pod or a group changes."""
