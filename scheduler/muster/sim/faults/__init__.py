"""Deterministic simulation: the real engine in a cluster that misbehaves, with its promises checked."""

from muster.sim.faults.objects import InvariantError
from muster.sim.faults.simulation import Simulation

__all__ = ["InvariantError", "Simulation"]
