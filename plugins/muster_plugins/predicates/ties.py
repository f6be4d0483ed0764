"""Gangs whose members have affinity to one another. The first one placed settles the domain for all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from muster.framework import Mask, Nodes, Placer, Slots, View
from muster.model.pods import Pod
from muster.model.refusals import NO_NODE, NO_ROOM, Reason, Refusal, nearest
from muster.model.rules import PodTerm
from muster_plugins.predicates.neighbours import unmet
from muster_plugins.shared.census import PRESENT, about

RETREATS = 32
"""How often a set of members may give up a domain that holds it, for the sake of a later set."""

_EXHAUSTED = Refusal(rule=NO_ROOM, reason=Reason.UNSCHEDULABLE, text="Every domain has been tried.")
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
    refusal = _settle(ties, within, placer, view)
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


def _settle(ties: Sequence[Tie], within: Mask, placer: Placer, view: View) -> Refusal | None:
    """When a tie finds no domain, the one before it moves on to its next."""
    path = [_placements(ties[0], within, placer, view)]
    refusals: list[Refusal] = []
    while path:
        if refusal := next(path[-1]):
            refusals.append(refusal)
            path.pop()
            if len(refusals) > RETREATS:
                stop = f"The search for domains stopped at its limit of {RETREATS} steps back."
                return replace(refusals[0], note=stop)
        elif len(path) == len(ties):
            return None
        else:
            path.append(_placements(ties[len(path)], within, placer, view))
    return replace(refusals[0], cured_by=nearest(refusals).cured_by)


def _placements(tie: Tie, within: Mask, placer: Placer, view: View) -> Iterator[Refusal | None]:
    """Pauses with None each time that the tie is placed, and ends with why it cannot be."""
    first, *later = tie.waves
    start, refusals = placer.checkpoint(), []
    for domain in _domains(first, _codes(tie.terms, view.nodes), within, placer):
        refusal = placer.place(first, domain)
        for wave in later:
            refusal = refusal or placer.place(wave, within)
        if refusal:
            refusals.append(refusal)
        else:
            yield None
        placer.undo(start)
    yield _explained(refusals, tie) if refusals else _EXHAUSTED


def _explained(refusals: list[Refusal], tie: Tie) -> Refusal:
    refusal = nearest(refusals[::-1])
    if refusal.reason is not Reason.UNSCHEDULABLE or refusal.rule == NO_NODE:
        return refusal
    keys = " and ".join(dict.fromkeys(term.topology_key for term in tie.terms))
    text = f"Pod affinity keeps its members within one {keys}, and none holds them. {refusal.text}"
    # The last try spans the domains, so whether its search ran out says nothing of them.
    return replace(refusal, text=text, note=next((each.note for each in refusals[:-1] if each.note), ""))


def _domains(pods: Sequence[Pod], codes: Slots, within: Mask, placer: Placer) -> Iterator[Mask]:
    """First every domain that might hold the pods, so that scores choose; then each one, roomiest first."""
    sample = pods[0]
    alike = sum(pod.shape == sample.shape for pod in pods) if not sample.volumes else 1
    labelled = within & (codes >= 0)
    room = np.bincount(codes[labelled], placer.capacity(sample, within)[labelled])
    roomy = [code for code in np.argsort(-room, kind="stable").tolist() if room[code] >= alike]
    if len(roomy) > 1:
        yield within & np.isin(codes, roomy)
    for code in roomy:
        yield within & (codes == code)
    yield within  # So that a refusal accounts for every node.


def _codes(terms: _Terms, nodes: Nodes) -> Slots:
    """Nodes have one code if they agree on the key of every term, and -1 if they lack one."""
    keys = tuple(sorted({term.topology_key for term in terms}))

    def compute() -> Slots:
        columns = np.array([nodes.label(key).codes for key in keys])
        combined = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
        return np.where((columns >= 0).all(axis=0), combined, -1)

    return nodes.cached((_codes, keys), compute)
