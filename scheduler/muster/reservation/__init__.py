"""Keeps room for an overdue gang as running pods end, so that a large gang does not wait for ever."""
