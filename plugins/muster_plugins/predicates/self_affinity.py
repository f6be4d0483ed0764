"""Gangs whose members have affinity to one another. The first one placed settles the domain for all."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from muster.framework import Mask, Nodes, Placer, Scores, Slots, View
from muster.model.pods import Pod
from muster.model.refusals import NO_NODE, Reason, Refusal, nearest
from muster.model.rules import PodTerm
from muster_plugins.predicates.neighbours import unmet
from muster_plugins.shared.pod_counts import PRESENT, about

TRIES = 128
"""How many domains may fail in one attempt. Those that plainly lack the room are not tried."""

_COST_OF_A_LONG_SEARCH = 32
_Terms = tuple[PodTerm, ...]


@dataclass(eq=False)
class Tie:
    terms: _Terms
    waves: list[list[Pod]]
    """The first can start on its own. Each later one needs a member of an earlier one."""


def arrange(members: Sequence[Pod], within: Mask, placer: Placer, view: View) -> Refusal | None:
    ties = _ties(members, view)
    if not ties:
        return placer.place(members, within)
    tied = {pod.uid for tie in ties for wave in tie.waves for pod in wave}
    start = placer.checkpoint()
    if rest := [pod for pod in members if pod.uid not in tied]:
        # No domain helps these, so don't try every one to learn that.
        if refusal := placer.place([pod for pod in rest if not pod.shape.rules.affinity], within):
            return refusal
        placer.undo(start)
        ties[-1].waves.append(rest)
    refusal = _Settler(within, placer, view).settle(ties)
    if refusal:
        placer.undo(start)
    return refusal


def _ties(members: Sequence[Pod], view: View) -> list[Tie]:
    groups: dict[_Terms, list[Pod]] = {}
    for pod in members:
        if terms := pod.shape.rules.affinity:
            groups.setdefault(terms, []).append(pod)
    groups = {terms: pods for terms, pods in groups.items() if unmet(terms, view)}
    tie_of: dict[str, Tie] = {}
    for terms, pods in list(groups.items()):
        question = about(terms, PRESENT, view)
        if first := list(filter(question.matches, pods)):
            others = [pod for pod in groups.pop(terms) if not question.matches(pod)]
            tie = Tie(terms, [first, others] if others else [first])
            tie_of |= {pod.uid: tie for pod in pods}
    while _attach_followers(groups, members, tie_of, view):
        pass
    return sorted(dict.fromkeys(tie_of.values()), key=lambda tie: -sum(map(len, tie.waves)))


def _attach_followers(
    groups: dict[_Terms, list[Pod]], members: Sequence[Pod], tie_of: dict[str, Tie], view: View
) -> bool:
    """Puts each group behind a member that it wants to be near, and says whether any found one."""
    waiting = len(groups)
    for terms in list(groups):
        wanted = filter(about(terms, PRESENT, view).matches, members)
        if leader := next((pod for pod in wanted if pod.shape.rules.affinity not in groups), None):
            tie = tie_of.setdefault(leader.uid, Tie(terms, [[leader]]))
            tie.waves.append(groups.pop(terms))
            tie_of |= {pod.uid: tie for pod in tie.waves[-1]}
    return len(groups) < waiting


class _Settler:
    """Tries each tie in each domain. When a tie finds none, the one before it moves on to its next."""

    def __init__(self, within: Mask, placer: Placer, view: View) -> None:
        self._within, self._placer, self._nodes = within, placer, view.nodes
        self._tries = TRIES
        self._refusals: list[Refusal] = []

    def settle(self, ties: Sequence[Tie]) -> Refusal | None:
        path = [self._placements(ties[0])]
        while path and self._tries > 0:
            if not next(path[-1], False):
                path.pop()
            elif len(path) == len(ties):
                return None
            else:
                path.append(self._placements(ties[len(path)]))
        refusal = nearest(self._refusals[::-1])
        if self._tries > 0:
            return refusal
        return replace(refusal, note=f"The search for a domain stopped at its limit of {TRIES} tries.")

    def _placements(self, tie: Tie) -> Iterator[bool]:
        """Pauses each time that the tie is placed."""
        first, *later = tie.waves
        start = self._placer.checkpoint()
        for domain in self._domains(tie):
            refusal = self._placer.place(first, domain)
            for wave in later:
                refusal = refusal or self._placer.place(wave, self._within)
            if refusal is None:
                yield True
            else:
                self._tries -= _COST_OF_A_LONG_SEARCH if refusal.note else 1
                # The last try spans the domains, so that its search ran out says nothing of any one.
                self._refusals.append(_explained(refusal, tie, refusal.note if domain is not self._within else ""))
            self._placer.undo(start)
            if self._tries <= 0:
                return

    def _domains(self, tie: Tie) -> Iterator[Mask]:
        """First all that might hold the tie, so that scores choose; then each one, roomiest first."""
        codes = _codes(tie.terms, self._nodes)
        times = self._times_over(tie, codes)
        least = times.min(axis=0)
        roomy = np.lexsort((-times.sum(axis=0), -least))[: np.count_nonzero(least >= 1)]
        if len(roomy) > 1:
            yield self._within & np.isin(codes, roomy)
        for code in roomy:
            yield self._within & (codes == code)
        yield self._within  # So that a refusal accounts for every node.

    def _times_over(self, tie: Tie, codes: Slots) -> Scores:
        """At most how many times each domain could hold each kind of the members that must be in it."""
        alike: dict[Hashable, list[Pod]] = {}
        first, *later = tie.waves
        followers = [pod for wave in later for pod in wave if pod.shape.rules.affinity == tie.terms]
        for pod in first + followers:
            alike.setdefault((pod.shape, pod.volumes), []).append(pod)
        labelled = codes >= 0
        times = np.zeros((len(alike), codes.max(initial=-1) + 1))
        for row, pods in enumerate(alike.values()):
            capacity = self._placer.capacity(pods[0], self._within)
            times[row] = np.bincount(codes[labelled], capacity[labelled]) / len(pods)
        return times


def _explained(refusal: Refusal, tie: Tie, note: str) -> Refusal:
    if refusal.reason is not Reason.UNSCHEDULABLE or refusal.rule == NO_NODE:
        return refusal
    keys = " and ".join(dict.fromkeys(term.topology_key for term in tie.terms))
    return replace(refusal, text=f"Pod affinity keeps its members within one {keys}. {refusal.text}", note=note)


def _codes(terms: _Terms, nodes: Nodes) -> Slots:
    """Nodes have one code if they agree on the key of every term, and -1 if they lack one."""
    keys = tuple(sorted({term.topology_key for term in terms}))

    def compute() -> Slots:
        columns = np.array([nodes.label(key).codes for key in keys])
        combined = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
        return np.where((columns >= 0).all(axis=0), combined, -1)

    return nodes.cached((_codes, keys), compute)
