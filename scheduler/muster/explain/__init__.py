"""Runs the engine on a copy of a cluster, to say what it would do and why. Nothing here writes to a cluster."""
