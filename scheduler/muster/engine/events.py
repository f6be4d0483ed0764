"""What the engine is told. Events about objects may be repeated, late or out of order."""

from msgspec import Struct

from muster.framework.intents import Request
from muster.framework.profile import Profile
from muster.model.objects import Object, Ref
from muster.model.usage import UsageRecord


class Seen(Struct, frozen=True, gc=False):
    object: Object


class Gone(Struct, frozen=True, gc=False):
    target: Ref


class Answer(Struct, frozen=True):
    """The outcome of a request: an HTTP status, or 0 if no reply came, and the message of a failure."""

    request: Request
    status: int
    message: str = ""
    withdrawn: bool = False
    """It was given up because the engine no longer wanted it. An earlier try may have landed."""
    was_sent: bool = True
    """It is false if it was withdrawn before its first try."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class Configured(Struct, frozen=True):
    profile: Profile


class Synced(Struct, frozen=True):
    """Whether every watch has been listed and is live. No session runs while they are not."""

    value: bool


class Leading(Struct, frozen=True):
    """Whether we may write.

    When leadership ends, unsent intents are dropped, and nothing more is answered. Before it begins
    again, every bind that landed, ours or another leader's, must have been `Seen`.
    """

    value: bool


class Serving(Struct, frozen=True):
    """The scheduler names whose pods are ours. They may change only while we do not lead."""

    names: frozenset[str]


class UsageRestored(Struct, frozen=True):
    """What the cluster stores of past use. It replaces what the engine has measured so far."""

    record: UsageRecord


class Tick(Struct, frozen=True):
    """Time has passed."""


Event = Seen | Gone | Answer | Configured | Synced | Leading | Serving | UsageRestored | Tick
