"""What a session has decided. The ledger already shows it, and the engine carries it out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from muster.eviction.consolidation import Move
from muster.framework.intents import Log, Patch
from muster.state.entries import Entry
from muster.state.gangs import Gang


class Placed(NamedTuple):
    gang: Gang
    members: list[str]
    borrows: bool = False
    has_turn: bool = False


class EvictionDecision(NamedTuple):
    """The victims that make room for one gang. `because` is what each gang of them is told, after that gang's name."""

    victims: list[Entry]
    because: Callable[[Gang], str]
    beneficiary: Gang
    unprotected: frozenset[str] = frozenset()
    """The uids of the victims that go even if a disruption budget refuses."""
    moves: Sequence[Move] = ()
    """Where room is to be kept for the victims' replacements."""


class DryRun(NamedTuple):
    """Where a gang would go after an eviction. Nothing is evicted until the API server says that it would bind them."""

    gang: Gang
    placement: Sequence[Entry]


Decision = Placed | DryRun | EvictionDecision | Patch | Log
