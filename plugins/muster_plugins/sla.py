"""Gangs that have a waiting time go in the order of their deadlines, and are admitted once those pass."""

import math

from muster.framework import Arguments, Gang, Plugin, Rank, View, Vote


class Sla(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._waiting_time = arguments.duration("sla-waiting-time")

    def patience(self, gang: Gang) -> float | None:
        subject = gang.group or gang.only_pod
        return self._waiting_time if subject is None or subject.patience is None else subject.patience

    def gang_rank(self, gang: Gang, view: View) -> Rank:
        patience = self.patience(gang)
        return math.inf if patience is None else gang.created + patience

    def admit(self, gang: Gang, view: View) -> Vote | None:
        patience = self.patience(gang)
        return Vote.PERMIT if patience is not None and view.now >= gang.created + patience else None
