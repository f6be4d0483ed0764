"""The affinity indexes say what a walk over every pod would, however pods come and go."""

import random
from types import SimpleNamespace

import pytest

from muster.model.objects import Labels
from muster.model.pods import Pod, Shape
from muster.model.resources import NOTHING
from muster.model.rules import PodTerm, Rules
from muster.model.selectors import Operator, Requirement, Selector
from muster.state.audit import audit
from muster.state.catalog import Catalog
from muster.state.entries import Entry
from muster.state.ledger import Ledger
from muster.state.nodes import Nodes
from muster_plugins.predicates.inter_pod import AntiAffinityIndex
from muster_plugins.shared.pod_counts import EXPECTED, PRESENT, STAYING, PodCountIndex, PodQuery

KEYS = [f"key-{index}" for index in range(40)]  # More than PodCountIndex keeps.


def some_key(rng):
    return rng.choice(rng.choice([KEYS[:3], KEYS]))


def some_selector(rng):
    operators = rng.choices(
        [Operator.IN, Operator.NOT_IN, Operator.EXISTS, Operator.DOES_NOT_EXIST], k=rng.randrange(3)
    )
    values = (frozenset(rng.choices("xyz", k=2) if "In" in each else ()) for each in operators)
    return Selector(tuple(Requirement(some_key(rng), *each) for each in zip(operators, values, strict=True)))


def some_pod(rng, uid=""):
    term = PodTerm(some_selector(rng), "zone", frozenset(rng.choices("ab", k=2)))
    labels = Labels({some_key(rng): rng.choice("xyz") for _ in range(4)})
    shape = Shape(NOTHING, Rules(anti_affinity=(term,)))
    return Pod(name=uid, uid=uid, namespace=rng.choice("ab"), labels=labels, shape=shape)


def churn(rng, ledger):
    uid = str(rng.randrange(40))
    entry = Entry(some_pod(rng, uid), rng.choice(sorted(EXPECTED)), str(rng.randrange(12)))
    ledger.put(uid, entry if rng.random() < 0.8 else None)


@pytest.mark.parametrize("seed", range(3))
def test_the_pod_counts_agree_with_a_walk_and_with_its_audit(seed):
    rng, ledger, asked = random.Random(seed), Ledger(Nodes()), []
    nodes = ledger.nodes
    for _ in range(500):
        churn(rng, ledger)
        asked.append(PodQuery(some_selector(rng), rng.choice([None, frozenset("a")]), rng.choice([STAYING, PRESENT])))
        for query in asked[-1], rng.choice(asked):
            walked = [
                sum(each.state in query.states and query.matches(each.pod) for each in nodes.entries(slot))
                for slot in range(nodes.width)
            ]
            assert ledger.index(PodCountIndex).counts_for(query, nodes).tolist() == walked
    for difference in audit(ledger):
        assert difference is None
        churn(rng, ledger)


@pytest.mark.parametrize("seed", range(3))
def test_the_terms_that_match_a_pod_are_all_found_and_leave_nothing_behind(seed):
    rng, ledger, view = random.Random(seed), Ledger(Nodes()), SimpleNamespace(catalog=Catalog())
    for _ in range(300):
        churn(rng, ledger)
        pod = some_pod(rng)
        terms = {entry.pod.shape.rules.anti_affinity[0] for entry in ledger.entries.values()}
        walked = {each for each in terms if pod.namespace in each.namespaces and each.selector.matches(pod.labels)}
        found = ledger.index(AntiAffinityIndex).matching(pod, view)
        assert (set(found), len(found)) == (walked, len(walked))
    for uid in list(ledger.entries):
        ledger.put(uid, None)
    assert ledger.index(AntiAffinityIndex).agrees_with(AntiAffinityIndex())
