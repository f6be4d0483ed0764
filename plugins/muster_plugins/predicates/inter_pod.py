"""The checks that depend on other pods: topology spread, pod affinity and pod anti-affinity."""

from collections.abc import Iterator, Sequence

from muster.framework import Check, Entry, View, masks
from muster.model.cluster import Namespace
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure
from muster.model.rules import PodTerm
from muster_plugins.shared.pod_counts import EXPECTED, PRESENT, query_for
from muster_plugins.shared.spread import distributions
from muster_plugins.shared.term_index import TermIndex

_SPREAD = "node(s) didn't match pod topology spread constraints"
_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_EXISTING_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"
_CURED_BY_REMOVAL: frozenset[Cure] = frozenset({Node, Namespace, Change.ROOM})
_CURED_BY_ANY_POD = _CURED_BY_REMOVAL | {Change.PODS}


class AntiAffinityIndex(TermIndex):
    """The required anti-affinity terms of the pods on nodes, which keep matching pods away."""

    def terms_of(self, entry: Entry) -> Sequence[PodTerm]:
        return entry.pod.shape.rules.anti_affinity


def spread_checks(pod: Pod, view: View) -> Iterator[Check]:
    for constraint, column, counts, eligible in distributions(pod, pod.shape.rules.spread, view):
        least = counts[eligible].min() if len(eligible) >= constraint.min_domains else 0
        counts_itself = constraint.selector.matches(pod.labels)
        even = counts + counts_itself - least <= constraint.max_skew
        yield Check(f"{_SPREAD} (missing required label)", column.codes >= 0, late=True)
        yield Check(_SPREAD, even[column.codes], _CURED_BY_ANY_POD, late=True, domains=column.codes)


def affinity_checks(pod: Pod, view: View) -> Iterator[Check]:
    """Requires a domain that has a matching pod. As in kube-scheduler, that pod must match all of the terms.

    If no such pod exists and this pod matches its own terms, it may go to any domain.
    """
    terms = pod.shape.rules.affinity
    query = query_for(terms, PRESENT, view)
    goes_first, counts = query.matches(pod) and no_pod_matches(terms, view), query.counts(view)
    for key in dict.fromkeys(term.topology_key for term in terms):
        column = view.nodes.label(key)
        passes = column.codes >= 0 if goes_first else ~masks.apart_from(column, counts > 0)
        yield Check(_AFFINITY, passes, _CURED_BY_ANY_POD, late=True, domains=column.codes)


def no_pod_matches(terms: Sequence[PodTerm], view: View) -> bool:
    """Returns whether none of the terms' domains has a pod that matches all of the terms."""
    slots = query_for(terms, PRESENT, view).counts(view).nonzero()[0]
    return all((view.nodes.label(term.topology_key).codes[slots] < 0).all() for term in terms)


def anti_affinity_checks(pod: Pod, view: View) -> Iterator[Check]:
    for term in pod.shape.rules.anti_affinity:
        query, column = query_for((term,), EXPECTED, view), view.nodes.label(term.topology_key)
        passes, alone = masks.apart_from(column, query.counts(view) > 0), query.matches(pod)
        yield Check(_ANTI_AFFINITY, passes, _CURED_BY_REMOVAL, late=True, domains=column.codes, exclusive=alone)


def existing_anti_affinity_checks(pod: Pod, view: View) -> Iterator[Check]:
    """Rules out the domains where another pod has an anti-affinity term that matches this pod."""
    index = view.index(AntiAffinityIndex)
    occupied: dict[str, list[int]] = {}
    for term in index.matching(pod, view):
        occupied.setdefault(term.topology_key, []).extend(index.pods_with[term])
    for key, slots in occupied.items():
        yield Check(
            _EXISTING_ANTI_AFFINITY, masks.apart_from(view.nodes.label(key), slots), _CURED_BY_REMOVAL, late=True
        )
