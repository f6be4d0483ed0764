"""The ledger's record of one pod."""

from collections.abc import Hashable
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from muster.model.pods import Pod
from muster.model.resources import Resources


class State(IntEnum):
    WAITING = 0
    RESERVED = 1
    """Waiting, while room is kept for it as that frees up. Some work may take that room."""
    HELD = 2
    """Waiting, for room that an eviction is freeing for it. Nobody may take that room."""
    ASSUMED = 3
    """Placed by us, or nominated by another scheduler, and not yet seen on its node."""
    BOUND = 4
    LEAVING = 5
    """Terminating, or chosen for eviction. It takes its room until it is gone."""
    FINISHED = 6


# Reading a member through its Enum costs ten times as much, and the ledger does so dozens of times for each pod.
WAITING, RESERVED, HELD, ASSUMED, BOUND, LEAVING, FINISHED = State


class GangKey(NamedTuple):
    namespace: str
    name: str
    pod_uid: str = ""
    """Set for a pod that names no group, and is a gang of one."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Entry(Struct, frozen=True, gc=False):
    pod: Pod
    state: State
    node: str = ""
    gang: GangKey | None = None
    """None for another scheduler's pod."""
    grants: tuple[Hashable, ...] = ()
    """What plugins chose for the pod along with its node, such as volumes."""
    charged: Resources | None = None
    """Set by the ledger, where the charge is not simply the pod's requests."""

    @property
    def charge(self) -> Resources:
        """What its queue is charged for it. What it takes on its node is its shape's requests."""
        return self.charged or self.pod.shape.requests

    @property
    def takes_room(self) -> bool:
        return ASSUMED <= self.state <= LEAVING

    @property
    def holds_room(self) -> bool:
        return RESERVED <= self.state <= HELD

    @property
    def is_nominated(self) -> bool:
        return self.state is ASSUMED and self.gang is None

    def waiting(self) -> "Entry":
        return Entry(self.pod, WAITING, "", self.gang)

    def moved_to(self, state: State) -> "Entry":
        return Entry(self.pod, state, self.node, self.gang, self.grants)
