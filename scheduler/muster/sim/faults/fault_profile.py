"""Which faults one run has, and how often."""

from msgspec import Struct

from muster.sim.faults.clock import Rng

LONGEST_DELAY = 20.0


class FaultProfile(Struct, repr_omit_defaults=True):
    """The rate of each fault: a float is a probability, and an int is a number of times in the run.

    Each seed turns on only some of the faults, so that one fault does not hide the bugs that another would show.
    """

    lag: float = 0.0
    """An event, a request or a response is late."""
    disorder: float = 0.0
    """An event is repeated. If this is above zero, events also overtake one another within a watch."""
    timeouts: float = 0.0
    """A request takes effect but gets no response, and is sent again."""
    refusals: float = 0.0
    """The API server refuses a pod's binds, or its evictions."""
    rejections: float = 0.0
    """A kubelet rejects a pod that fits."""
    hangs: float = 0.0
    """A terminating pod stays past its grace period."""
    pauses: float = 0.0
    """Time passes and events are applied in the middle of an engine step."""
    relists: int = 0
    failovers: int = 0
    races: float = 0.0
    """A failover, a relist or a user's change happens just as a bind or an eviction is sent."""
    churn: int = 0
    """Users change nodes, queues, pods or the configuration."""
    tampering: int = 0
    """A tenant edits the queue of running work, or forges a hold."""

    @classmethod
    def of(cls, rng: Rng) -> "FaultProfile":
        often = rng.choice((0.0, 0.3, 0.5, 0.8))

        def rate(most: float) -> float:
            return round(rng.uniform(most / 5, most), 2) if rng.chance(often) else 0.0

        def times(most: int) -> int:
            return rng.randint(1, most) if rng.chance(often) else 0

        return cls(
            lag=rate(0.3),
            disorder=rate(0.3),
            timeouts=rate(0.3),
            refusals=rate(0.2),
            rejections=rate(0.15),
            hangs=rate(0.2),
            pauses=rate(0.6),
            relists=times(3),
            failovers=times(3),
            races=rate(0.4),
            churn=times(8),
            tampering=times(6),
        )

    @property
    def has_no_delays(self) -> bool:
        """Whether every event and every request is delivered at once."""
        late = (
            self.lag,
            self.disorder,
            self.timeouts,
            self.pauses,
            self.relists,
            self.failovers,
            self.races,
        )
        return not any(late)

    def clear(self) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, 0)

    def delay(self, rng: Rng) -> float:
        return LONGEST_DELAY * rng.random() ** 3 if rng.chance(self.lag) else rng.uniform(0.001, 0.02)
