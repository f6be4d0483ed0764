"""Where a pod may go, and what ends its wait. e2e/test_differential.py holds the rules to kube-scheduler's."""

import pytest

from muster.sandbox.objects import gang, namespace, node, nodes, pod, pods
from tests.plugins.builders import apart, near, only, port, spread, term, zones
from tests.world import World

TAINTED = {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}


def test_a_refusal_counts_each_node_for_its_first_cause():
    world = World(
        nodes(2, "cordoned", spec=TAINTED | {"unschedulable": True}),
        nodes(3, "tainted", spec=TAINTED),
        nodes(4, "other"),
        nodes(5, "small", cpu=1, labels={"pool": "a"}),
        pod("p", cpu=2, spec={"nodeSelector": {"pool": "a"}}),
    )
    assert world.message("p").startswith(
        "0/14 nodes are available: 2 node(s) were unschedulable, 3 node(s) had untolerated taint, "
        "4 node(s) didn't match Pod's node affinity/selector, 5 Insufficient cpu."
    )


def test_a_host_port_is_taken_until_its_pod_has_gone():
    world = World(node("n"), port(pod("old", node="n")), port(pod("new")))
    assert "free ports" in world.terminate("old").message("new")
    assert world.reap().bound("new") == 1


def test_a_pod_follows_the_pod_that_it_waited_for():
    world = World(nodes(3), pod("client", spec=near(term(app="server"))))
    assert "didn't match pod affinity rules" in world.message("client")
    assert world.add(pod("server", node="node-2")).nodes_of("client") == ["node-2"]


def test_relabelling_a_running_pod_ends_an_anti_affinity():
    world = World(node("n"), pod("old", node="n", labels={"role": "db"}), pod("new", spec=apart(term(role="db"))))
    assert world.bound("new") == 0
    assert world.patch("Pod", "old", {"metadata": {"labels": {"role": "retired"}}}).bound("new") == 1


def test_relabelling_a_namespace_ends_a_running_pods_anti_affinity():
    guard = apart(term(more={"namespaceSelector": {"matchLabels": {"noisy": "yes"}}}))
    world = World(
        namespace("default", labels={"noisy": "yes"}),
        node("n"),
        pod("guard", namespace="quiet", node="n", spec=guard),
        pod("p"),
    )
    assert "existing pods anti-affinity" in world.message("p")
    assert world.patch("Namespace", "default", {"metadata": {"labels": {"noisy": "no"}}}).bound("p") == 1


def test_a_spread_stops_counting_a_pod_once_it_terminates():
    labels = {"tier": "web"}
    world = World(
        node("a", labels={"zone": "a"}),
        node("b", labels={"zone": "b"}, spec=TAINTED),
        pod("old", node="a", labels=labels),
        pod("new", labels=labels, spec=spread(term("zone", **labels))),
    )
    assert "topology spread constraints" in world.message("new")
    assert world.terminate("old").nodes_of("new") == ["a"]


def test_nodes_outside_the_node_selector_take_no_pod_and_form_no_spread_domain():
    members = gang("g", 4, cpu=1, spec=spread(term("zone", app="g")))
    world = World(zones(a=1, b=1, c=1), members, node_selector=(("zone", "a"), ("zone", "b")))
    assert world.nodes_of("g") == ["a-0", "a-0", "b-0", "b-0"]


@pytest.mark.parametrize(
    ("switch", "node_spec", "pod_spec"),
    [
        ("NodeAffinity", {}, {"nodeSelector": {"pool": "none"}}),
        ("TaintToleration", TAINTED, {}),
        ("NodePorts", {}, port(pod(""))["spec"]),
        ("PodAffinity", {}, apart(term(app="p"))),
        ("PodTopologySpread", {}, spread(term("zone", app="p"))),
    ],
)
def test_each_rule_can_be_switched_off(switch, node_spec, pod_spec):
    world = World(node("n", spec=node_spec), pods("p", 2, spec=pod_spec))
    assert world.bound("p") < 2
    world.configure(only("predicates", {f"predicate.{switch}Enable": False}))
    assert world.bound("p") == 2


def test_a_pod_with_a_device_claim_is_told_why_it_waits():
    world = World(node("n"), pod("p", spec={"resourceClaims": [{"name": "gpu", "resourceClaimName": "c"}]}))
    assert 'resourceclaim "c" not found' in world.message("p")
