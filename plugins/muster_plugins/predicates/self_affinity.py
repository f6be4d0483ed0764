"""Places gangs whose members have pod affinity to one another.

The first member to be placed decides the domain for the rest. If it picks one that is too small, the gang fails
although another domain would fit it. So the domains are tried one by one.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from muster.framework import Mask, Nodes, Placer, Scores, Slots, View
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal, RefusalKind, nearest
from muster.model.rules import PodTerm
from muster_plugins.predicates.inter_pod import no_pod_matches
from muster_plugins.shared.pod_counts import PRESENT, query_for

TRIES = 128
"""How many domains may fail in one attempt. Domains that clearly lack the room are skipped, and do not count."""

_COST_OF_A_LONG_SEARCH = 32
"""How many tries a domain counts for when the search inside it stopped at its own limit."""
_Terms = tuple[PodTerm, ...]


@dataclass(eq=False)
class AffinityGroup:
    """Members that pod affinity keeps in one domain, which no running pod has decided yet."""

    terms: _Terms
    batches: list[list[Pod]]
    """The members in placement order. The first batch needs no other pod; each later one needs an earlier one."""


def arrange(members: Sequence[Pod], within: Mask, placer: Placer, view: View) -> Refusal | None:
    groups = _affinity_groups(members, view)
    if not groups:
        return placer.place(members, within)
    grouped = {pod.uid for group in groups for batch in group.batches for pod in batch}
    start = placer.checkpoint()
    if rest := [pod for pod in members if pod.uid not in grouped]:
        # If the members without affinity do not fit, no choice of domain helps, so fail before trying any.
        if refusal := placer.place([pod for pod in rest if not pod.shape.rules.affinity], within):
            return refusal
        placer.undo(start)
        groups[-1].batches.append(rest)
    search = _DomainSearch(within, placer, view)
    if (refusal := search.place(groups)) is None:
        return None
    placer.undo(start)
    return refusal if placer.makes_room else replace(refusal, roomiest=view.nodes.pack(search.roomiest(groups[0])))


def _affinity_groups(members: Sequence[Pod], view: View) -> list[AffinityGroup]:
    """Finds the affinity groups among the members, largest first."""
    by_terms: dict[_Terms, list[Pod]] = {}
    for pod in members:
        if terms := pod.shape.rules.affinity:
            by_terms.setdefault(terms, []).append(pod)
    by_terms = {terms: pods for terms, pods in by_terms.items() if no_pod_matches(terms, view)}
    group_of: dict[str, AffinityGroup] = {}
    for terms, pods in list(by_terms.items()):
        query = query_for(terms, PRESENT, view)
        if first := list(filter(query.matches, pods)):
            others = [pod for pod in by_terms.pop(terms) if not query.matches(pod)]
            group = AffinityGroup(terms, [first, others] if others else [first])
            group_of |= {pod.uid: group for pod in pods}
    while _attach_followers(by_terms, members, group_of, view):
        pass
    return sorted(dict.fromkeys(group_of.values()), key=lambda group: -sum(map(len, group.batches)))


def _attach_followers(
    by_terms: dict[_Terms, list[Pod]], members: Sequence[Pod], group_of: dict[str, AffinityGroup], view: View
) -> bool:
    """Adds each set of pods to the group of a member that its terms match, and returns whether any was added."""
    waiting = len(by_terms)
    for terms in list(by_terms):
        wanted = filter(query_for(terms, PRESENT, view).matches, members)
        if leader := next((pod for pod in wanted if pod.shape.rules.affinity not in by_terms), None):
            group = group_of.setdefault(leader.uid, AffinityGroup(terms, [[leader]]))
            group.batches.append(by_terms.pop(terms))
            group_of |= {pod.uid: group for pod in group.batches[-1]}
    return len(by_terms) < waiting


class _DomainSearch:
    """Finds a domain for each affinity group by backtracking.

    When a group fits in no domain, the group before it moves on to its next domain.
    """

    def __init__(self, within: Mask, placer: Placer, view: View) -> None:
        self._within, self._placer, self._nodes = within, placer, view.nodes
        self._tries = TRIES
        self._refusals: list[Refusal] = []

    def place(self, groups: Sequence[AffinityGroup]) -> Refusal | None:
        path = [self._placements(groups[0])]
        while path and self._tries > 0:
            if not next(path[-1], False):
                path.pop()
            elif len(path) == len(groups):
                return None
            else:
                path.append(self._placements(groups[len(path)]))
        refusal = nearest(self._refusals[::-1])
        if self._tries > 0:
            return refusal
        return replace(refusal, note=f"The search for a domain stopped at its limit of {TRIES} tries.")

    def roomiest(self, group: AffinityGroup) -> Mask:
        """Returns the nodes of the domain that comes nearest to fitting the group."""
        codes = _codes(group.terms, self._nodes)
        copies = self._copies_per_domain(group, codes).min(axis=0)
        return self._within & (codes == copies.argmax() if copies.any() else codes >= 0)

    def _placements(self, group: AffinityGroup) -> Iterator[bool]:
        """Places the group in each domain in turn. It yields after each success, and undoes it when resumed."""
        first, *later = group.batches
        start = self._placer.checkpoint()
        for domain in self._domains(group):
            refusal = self._placer.place(first, domain)
            for batch in later:
                refusal = refusal or self._placer.place(batch, self._within)
            if refusal is None:
                yield True
            else:
                self._tries -= _COST_OF_A_LONG_SEARCH if refusal.note else 1
                # Drop the note of the last try. It covers all domains, so its search limit says nothing about one.
                self._refusals.append(_explained(refusal, group, refusal.note if domain is not self._within else ""))
            self._placer.undo(start)
            if self._tries <= 0:
                return

    def _domains(self, group: AffinityGroup) -> Iterator[Mask]:
        """Yields the sets of nodes to try for the group.

        The first is all domains that might fit it, so that the scores choose. Then comes each of them alone, the one
        with the most room first.
        """
        codes = _codes(group.terms, self._nodes)
        copies = self._copies_per_domain(group, codes)
        least = copies.min(axis=0)
        roomy = np.lexsort((-copies.sum(axis=0), -least))[: np.count_nonzero(least >= 1)]
        if len(roomy) > 1:
            yield self._within & np.isin(codes, roomy)
        for code in roomy:
            yield self._within & (codes == code)
        yield self._within  # The last try has every node, so that the refusal counts them all.

    def _copies_per_domain(self, group: AffinityGroup, codes: Slots) -> Scores:
        """Returns an upper bound on how many times the group fits in each domain, in one row for each pod shape."""
        alike: dict[Hashable, list[Pod]] = {}
        first, *later = group.batches
        followers = [pod for batch in later for pod in batch if pod.shape.rules.affinity == group.terms]
        for pod in first + followers:
            alike.setdefault((pod.shape, pod.volumes), []).append(pod)
        labelled = codes >= 0
        copies = np.zeros((len(alike), codes.max(initial=-1) + 1))
        for row, pods in enumerate(alike.values()):
            capacity = self._placer.capacity(pods[0], self._within)
            copies[row] = np.bincount(codes[labelled], capacity[labelled]) / len(pods)
        return copies


def _explained(refusal: Refusal, group: AffinityGroup, note: str) -> Refusal:
    if refusal.reason is not Reason.UNSCHEDULABLE or refusal.kind is RefusalKind.NO_NODE:
        return refusal
    keys = " and ".join(dict.fromkeys(term.topology_key for term in group.terms))
    return replace(refusal, text=f"Pod affinity keeps its members within one {keys}. {refusal.text}", note=note)


def _codes(terms: _Terms, nodes: Nodes) -> Slots:
    """Numbers the domains: nodes get the same number if they agree on every term's key, and -1 if they lack one."""
    keys = tuple(sorted({term.topology_key for term in terms}))

    def compute() -> Slots:
        columns = np.array([nodes.label(key).codes for key in keys])
        combined = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
        return np.where((columns >= 0).all(axis=0), combined, -1)

    return nodes.cached((_codes, keys), compute)
