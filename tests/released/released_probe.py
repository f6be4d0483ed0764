"""A plugin with the method of every released extension point. It changes nothing, and keeps what it is given."""

import numpy as np

from muster.framework import Plugin, Survey

CALLED = set()
GIVEN = {}


def record(method, **values):
    CALLED.add(method)
    GIVEN.update(values)


class Probe(Plugin):
    def __init__(self, arguments):
        GIVEN["Arguments"] = arguments

    def queue_rank(self, queue, view):
        record("queue_rank", Branch=view.queues.get(queue), Account=view.account(queue), QueueTree=view.queues)
        return 0

    def gang_rank(self, gang, view):
        record("gang_rank", shares=view.shares, Gang=gang, View=view, Nodes=view.nodes, Catalog=view.catalog)
        return 0

    def member_rank(self, pod):
        record("member_rank")
        return 0

    def shares(self, view):
        record("shares")
        return {}

    def admit(self, gang, view):
        record("admit")

    def patience(self, gang):
        record("patience")

    def quorum(self, gang, chosen, others, view):
        record("quorum")
        return chosen

    def limit(self, gang, asked, view):
        record("limit")

    def keep(self, gang, asked, view):
        record("keep")

    def checks(self, pod, gang, view):
        record("checks", LabelColumn=view.nodes.label("zone"))
        return ()

    def particular(self, pod, gang, view):
        record("particular")
        return True

    def preferences(self, pod, gang, feasible, view):
        record("preferences")
        return ()

    def load_scores(self, shape, load):
        record("load_scores", Load=load)

    def packs(self, feasible, view):
        """Only once `load_scores` has been called, since packing takes its place."""
        record("packs")
        return "load_scores" in CALLED

    def packing(self, shape, load):
        record("packing")
        return np.zeros_like(load.fraction("cpu"))

    def arrange(self, gang, members, within, placer, view):
        record("arrange", Placer=placer, Survey=Survey(members[0], gang, within, view))
        return placer.place(members, within)

    def grant(self, pod, slot, view):
        record("grant")
        return "granted"

    def prepare(self, entry, view):
        record("prepare", Entry=entry)
        return ()

    def unready(self, entry, view):
        record("unready")

    def protect(self, victim, view):
        record("protect")

    def victim_rank(self, gang, view):
        record("victim_rank")
        return 0

    def inspect(self, view):
        record("inspect")
        return ()
