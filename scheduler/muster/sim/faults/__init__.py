"""Deterministic simulation: runs the real engine in a cluster that misbehaves, and checks its invariants."""

from muster.sim.faults.objects import InvariantError
from muster.sim.faults.simulation import Simulation
from muster.sim.faults.workloads import Size

__all__ = ["InvariantError", "Simulation", "Size"]
