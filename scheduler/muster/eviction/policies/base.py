"""What one kind of eviction must say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from muster.model.objects import Time
from muster.model.refusals import Cure, Refusal
from muster.placement.attempt import Attempt
from muster.state.entries import ASSUMED, BOUND, Entry
from muster.state.gangs import Gang
from muster.state.nodes import Mask


class EvictionPolicy(ABC):
    """Says whom one refused gang may evict. The search for the cheapest victims is the same for every policy."""

    switch: ClassVar[str]
    """The switch that a plugin must have on for its vetoes and its order of victims to count."""
    cures: ClassVar[frozenset[Cure]]
    """The changes, besides freed room, after which the policy may have new victims."""

    candidates: Mask
    """The rows of the ledger's table of pods from which it may evict."""
    objection_ends: Time | None = None
    """When an objection that it has made will end by itself."""

    def __init__(self, attempt: Attempt) -> None:
        self._gang, self._view, self._table = attempt.gang, attempt.view, attempt.view.ledger.pods
        self._running: Mask = (self._table["state"] >= ASSUMED) & (self._table["state"] <= BOUND)

    @abstractmethod
    def covers(self, victim: Gang) -> bool:
        """Whether a candidate of some policy is a candidate of this one."""

    @abstractmethod
    def because(self, victim: Gang) -> str:
        """What a victim is told. It follows the name of the gang that needs the room."""

    def likely(self) -> Mask:
        """The candidates to which it has no objection that counting alone can find."""
        return self.candidates

    def allows(self, victim: Gang, going: Sequence[Entry], whole: bool) -> bool:
        """Whether the policy reaches so far. Unlike an objection, this is not worth telling anyone."""
        return True

    def objection(self, victim: Gang, entries: Sequence[Entry], besides: Sequence[Entry]) -> str:
        """Why these members of a candidate may not go once those others have. It is empty if they may."""
        return ""

    def is_last_resort(self, victim: Gang, besides: Sequence[Entry]) -> bool:
        """Whether more of this candidate should go only if no other victim would serve."""
        return False

    def refusal(self) -> Refusal | None:
        """Why the gang may not keep the victims of this policy, unless more pods of its own queue go too."""
        return None
