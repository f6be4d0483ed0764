"""The limits that an operator puts on the work of a queue, and of the queues below it."""

from math import inf

from msgspec import Struct

from muster.model.resources import SATURATED


class QueuePolicy(Struct, frozen=True, gc=False):
    """The defaults limit nothing. Times are in seconds."""

    protects_within_share: bool = False
    """Whether what a tenant puts on its work against eviction counts only up to the queue's share."""
    max_grace_period: float = inf
    max_priority: int = SATURATED
    min_run_time: float = 0.0
    max_run_time: float = inf

    def strictest(self, other: "QueuePolicy") -> "QueuePolicy":
        """The policy that keeps both: the lower of each maximum, and the higher minimum."""
        return QueuePolicy(
            self.protects_within_share or other.protects_within_share,
            min(self.max_grace_period, other.max_grace_period),
            min(self.max_priority, other.max_priority),
            max(self.min_run_time, other.min_run_time),
            min(self.max_run_time, other.max_run_time),
        )

    @property
    def times_runs(self) -> bool:
        return self.min_run_time > 0 or self.max_run_time < inf


NO_POLICY = QueuePolicy()
