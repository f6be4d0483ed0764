"""Volcano's name for honouring disruption budgets."""

from muster.framework import Plugin


class DisruptionBudgets(Plugin):
    """It adds nothing. The Eviction API enforces budgets whatever the configuration, so they are always counted."""
