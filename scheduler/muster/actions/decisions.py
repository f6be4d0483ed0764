"""What a session has decided. The ledger already shows it, and the engine carries it out."""

from typing import NamedTuple

from muster.framework.intents import Log, Patch
from muster.state.entries import Entry
from muster.state.gangs import Gang


class Placed(NamedTuple):
    gang: Gang
    members: list[str]
    borrows: bool = False


class EvictionDecision(NamedTuple):
    """The victims that make room for one gang. `because` is what they are told, after that gang's name."""

    victims: list[Entry]
    because: str
    beneficiary: Gang


Decision = Placed | EvictionDecision | Patch | Log
