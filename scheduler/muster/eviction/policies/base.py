"""What one kind of eviction must say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from muster.model.pods import Pod
from muster.model.refusals import Cure, Refusal
from muster.placement.attempt import Attempt
from muster.state.entries import Entry
from muster.state.gangs import Gang


class EvictionPolicy(ABC):
    """Says whom one refused gang may evict. The search for the cheapest victims is the same for every policy."""

    switch: ClassVar[str]
    """The switch that a plugin must have on for its vetoes and its order of victims to count."""
    because: ClassVar[str]
    """What a victim is told. It follows the name of the gang that needs the room."""
    cures: ClassVar[frozenset[Cure]]
    """The changes, besides freed room, after which the policy may have new victims."""

    def __init__(self, attempt: Attempt, members: Sequence[Pod], refusal: Refusal) -> None:
        self._attempt, self._members, self._refusal = attempt, members, refusal
        self._gang, self._view = attempt.gang, attempt.view

    @abstractmethod
    def candidates(self) -> list[Gang] | str:
        """The running gangs from which it may evict, or a sentence that says why it may evict from none."""

    def objection(self, victim: Gang, entries: Sequence[Entry], besides: Sequence[Entry]) -> str:
        """Why these members of a candidate may not go once those others have. It is empty if they may."""
        return ""
