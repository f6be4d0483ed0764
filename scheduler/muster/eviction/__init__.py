"""Chooses the running pods that must go so that a waiting gang can start."""
