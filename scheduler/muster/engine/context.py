"""What the parts of the engine share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from muster.framework.intents import Intent
from muster.framework.profile import Profile, Tiers
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.scheduler_state import SchedulerState
from muster.state.settings import Settings
from muster.state.timers import Timers

UNCONFIGURED = Profile((), Tiers(()))


@dataclass
class Stats:
    counts: Counter[str] = field(default_factory=Counter)
    """Of `sessions`, `placements`, `bind_refusals`, `eviction_plans`, `evictions` and `releases`, since the start."""
    last_victims: int = 0
    action: str = ""
    """The action that is running, for whoever times the steps."""
    waits: list[float] = field(default_factory=list)
    """Seconds from creation to placement, for recent gangs. Whoever reads these may clear them."""


@dataclass
class Context:
    state: SchedulerState
    on_forget: Callable[[Gang], None]
    profile: Profile = UNCONFIGURED
    now: Time = 0.0
    stats: Stats = field(default_factory=Stats)
    outbox: list[Intent] = field(default_factory=list)
    changed: dict[GangKey, Gang] = field(default_factory=dict)
    """Gangs to look at again before the next session."""
    stale: dict[GangKey, Gang] = field(default_factory=dict)
    """Gangs whose status, or whose pods' conditions, may no longer be what they should."""
    changed_queues: set[str] = field(default_factory=set)
    """Queues that were edited, or that a gang has left."""
    timers: Timers[GangKey] = field(default_factory=Timers)

    @property
    def settings(self) -> Settings:
        return self.state.settings

    def view(self) -> SchedulerView:
        return SchedulerView(self.state, self.profile, self.now)

    def change(self, gang: Gang) -> None:
        self.changed[gang.key] = gang

    def emit(self, intent: Intent) -> None:
        self.outbox.append(intent)
