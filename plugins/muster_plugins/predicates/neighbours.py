"""Topology spread, pod affinity and pod anti-affinity: the checks on which pods are near a node."""

from collections.abc import Iterator, Sequence

from muster.framework import Check, Entry, View
from muster.model.cluster import Namespace
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure
from muster.model.rules import PodTerm
from muster_plugins.shared import masks
from muster_plugins.shared.pod_counts import EXPECTED, PRESENT, about
from muster_plugins.shared.spread import distributions
from muster_plugins.shared.terms import Terms

_SPREAD = "node(s) didn't match pod topology spread constraints"
_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"
_DEPARTURES: frozenset[Cure] = frozenset({Node, Namespace, Change.ROOM})
_MOVES = _DEPARTURES | {Change.PODS}


class AntiAffinityIndex(Terms):
    def terms_of(self, entry: Entry) -> Sequence[PodTerm]:
        return entry.pod.shape.rules.anti_affinity


def spread_checks(pod: Pod, view: View) -> Iterator[Check]:
    for constraint, column, counts, eligible in distributions(pod, pod.shape.rules.spread, view):
        least = counts[eligible].min() if len(eligible) >= constraint.min_domains else 0
        counts_itself = constraint.selector.matches(pod.labels)
        even = counts + counts_itself - least <= constraint.max_skew
        yield Check(f"{_SPREAD} (missing required label)", column.codes >= 0, late=True)
        yield Check(_SPREAD, even[column.codes], _MOVES, late=True, domains=column.codes)


def affinity_checks(pod: Pod, view: View) -> Iterator[Check]:
    """As in kube-scheduler, only a pod that matches all of the terms satisfies any of them."""
    terms = pod.shape.rules.affinity
    question = about(terms, PRESENT, view)
    goes_first, counts = question.matches(pod) and unmet(terms, view), question.counts(view)
    for key in dict.fromkeys(term.topology_key for term in terms):
        column = view.nodes.label(key)
        passes = column.codes >= 0 if goes_first else ~masks.apart_from(column, counts > 0)
        yield Check(_AFFINITY, passes, _MOVES, late=True, domains=column.codes)


def unmet(terms: Sequence[PodTerm], view: View) -> bool:
    """No pod that matches these terms is in any of their domains."""
    slots = about(terms, PRESENT, view).counts(view).nonzero()[0]
    return all((view.nodes.label(term.topology_key).codes[slots] < 0).all() for term in terms)


def anti_affinity_checks(pod: Pod, view: View) -> Iterator[Check]:
    for term in pod.shape.rules.anti_affinity:
        question, column = about((term,), EXPECTED, view), view.nodes.label(term.topology_key)
        passes, alone = masks.apart_from(column, question.counts(view) > 0), question.matches(pod)
        yield Check(_ANTI_AFFINITY, passes, _DEPARTURES, late=True, domains=column.codes, exclusive=alone)


def repelled_checks(pod: Pod, view: View) -> Iterator[Check]:
    repellers = view.index(AntiAffinityIndex)
    occupied: dict[str, list[int]] = {}
    for term in repellers.matching(pod, view):
        occupied.setdefault(term.topology_key, []).extend(repellers.carriers[term])
    for key, slots in occupied.items():
        yield Check(_REPELLED, masks.apart_from(view.nodes.label(key), slots), _DEPARTURES, late=True)
