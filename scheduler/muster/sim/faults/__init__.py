"""Deterministic simulation: the real engine in a cluster that misbehaves, with its promises checked."""

from muster.sim.faults.objects import BrokenPromiseError
from muster.sim.faults.simulation import Simulation

__all__ = ["BrokenPromiseError", "Simulation"]
