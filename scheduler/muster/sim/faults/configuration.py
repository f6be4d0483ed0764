"""The scheduler's configuration in a run: as the checks read it, and as the engine does."""

import functools
from typing import NamedTuple

from muster.framework.profile import Profile
from muster.profile import parse
from muster.sim.faults.clock import Rng

PROPORTION, CAPACITY, TREE = "proportion", "capacity", "capacity, enableHierarchy: true"

_EVICTIONS = ((), ("preempt",), ("reclaim",), ("preempt", "reclaim"), ("preempt", "reclaim"), ("reclaim", "preempt"))
_TOPOLOGY = "{name: network-topology-aware, arguments: {hypernode.labels: 'zone, rack'}}"


class Configuration(NamedTuple):
    evictions: tuple[str, ...] = ()
    """The actions that evict."""
    shares: str = PROPORTION
    topology: bool = False
    devices: bool = False
    """Whether GPUs are had through claims."""

    @classmethod
    def of(cls, rng: Rng) -> "Configuration":
        shares = rng.choice((PROPORTION, PROPORTION, CAPACITY, TREE))
        return cls(shares=shares, topology=rng.chance(0.3), devices=rng.chance(0.15)).edited(rng)

    def edited(self, rng: Rng) -> "Configuration":
        """Returns a copy with other actions. The plugins stay, since the queues and the jobs were made for them."""
        return self._replace(evictions=rng.choice(_EVICTIONS))

    def profile(self) -> Profile:
        return _profile(self)


@functools.cache
def _profile(configuration: Configuration) -> Profile:
    if configuration == Configuration():
        return parse("")
    evictions, shares, topology, _ = configuration
    return parse(f"""
actions: {", ".join(("enqueue", "allocate", *evictions, "backfill"))}
tiers:
- plugins: [{{name: priority}}, {{name: gang}}, {{name: conformance}}]
- plugins: [{{name: overcommit}}, {{name: drf}}, {{name: predicates}}, {{name: {shares}}}, {{name: nodeorder}},
    {_TOPOLOGY * topology}]
""")
