"""Dominant resource fairness among gangs: the one that has the least of the cluster goes first."""

from muster.framework import Gang, Plugin, Rank, View


class DominantShare(Plugin):
    def gang_rank(self, gang: Gang, view: View) -> Rank:
        return view.size(gang.used)

    def victim_tie_rank(self, gang: Gang, view: View) -> float:
        return -view.size(gang.used)
