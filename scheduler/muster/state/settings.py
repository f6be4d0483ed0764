"""What the operator chooses with flags."""

from msgspec import Struct

VOLCANOS_NAME = "volcano"


class Settings(Struct, frozen=True, kw_only=True):
    scheduler_names: frozenset[str] = frozenset({VOLCANOS_NAME, "muster"})
    default_queue: str = "default"
    node_selector: tuple[tuple[str, str], ...] = ()
    """If there are any, only nodes that have one of these labels are used."""
    evict: bool = True
    """Otherwise, what would be evicted is only reported."""
    patience_floor: float = 0.0
    """No gang gets a reservation sooner than this, whatever its `volcano.sh/sla-waiting-time`."""
    reservation_horizon: float = 12 * 3600.0
    """A reservation whose known start is further off than this holds its room against few."""
    reserve: bool = True
    report: bool = True
    """Otherwise no status, condition or message is worked out. A replay has nobody to read them."""

    @property
    def owns_queues(self) -> bool:
        """Beside Volcano, under another name, the Queues' status and its groups are not ours to write."""
        return VOLCANOS_NAME in self.scheduler_names
