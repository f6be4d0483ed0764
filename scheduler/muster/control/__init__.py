"""Holds, releases, cancels and requeues work, with the rights of whoever asks."""
