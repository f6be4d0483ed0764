"""Replays a workload through the real engine, on a simulated clock, and measures what came of it."""
