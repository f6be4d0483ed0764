"""A gang finds the arrangement that its members' rules allow."""

import itertools
import random

import pytest

from muster.sandbox.objects import gang, node, nodes, pod, pod_group, pods
from muster_plugins.predicates.self_affinity import TRIES
from tests.plugins.builders import apart, near, spread, term, zones
from tests.world import World


def test_self_affinity_passes_over_the_best_node_for_the_zone_that_holds_the_gang():
    world = World(zones(cpu=64, a=1), zones(cpu=32, b=3), gang("g", 3, cpu=30, spec=near(term("zone", app="g"))))
    assert world.nodes_of("g") == ["b-0", "b-1", "b-2"]


def test_self_affinity_says_that_no_domain_holds_the_gang_and_starts_when_one_does():
    world = World(zones(a=2, b=3), pod("old", node="b-0", cpu=4))
    world.add(gang("g", 3, cpu=4, spec=near(term("zone", app="g"))))
    assert "within one zone" in world.message("g")
    assert world.finish("old").nodes_of("g") == ["b-0", "b-1", "b-2"]


def test_a_launcher_goes_where_the_workers_that_want_it_fit():
    workers = pods("worker", 3, group="g", cpu=30, spec=near(term("zone", role="launcher")))
    launcher = pod("launcher", group="g", cpu=1, labels={"role": "launcher"})
    world = World(zones(cpu=64, a=1), zones(cpu=32, b=3), pod_group("g", 4), workers, launcher)
    assert [name[0] for name in world.nodes_of("g")] == ["b"] * 4


def test_each_replica_of_a_gang_gets_a_zone_of_its_own_size():
    replicas = [
        pods(name, size, group="g", cpu=4, labels={"replica": name}, spec=near(term("zone", replica=name)))
        for name, size in (("small", 2), ("large", 3))
    ]
    world = World(zones(a=3, b=2), pod_group("g", 5), *replicas)
    assert world.nodes_of("small-0") + world.nodes_of("small-1") == ["b-0", "b-1"]


def test_a_members_anti_affinity_binds_the_siblings_that_it_names_and_no_others():
    chief = pod("chief", group="g", cpu=2, spec=apart(term(role="noisy")))
    others = [pod(role, group="g", cpu=1, labels={"role": role}) for role in ("quiet", "noisy")]
    world = World(node("large", cpu=64), node("small", cpu=1), pod_group("g", 3), chief, others)
    assert (world.nodes_of("chief"), world.nodes_of("noisy")) == (["large"], ["small"])


def test_a_gang_with_anti_affinity_waits_whole_for_enough_nodes():
    world = World(nodes(2), gang("g", 3, cpu=1, spec=apart(term(app="g"))))
    assert "2 node(s) didn't match pod anti-affinity rules" in world.message("g")
    assert "limit" not in world.message("g")
    assert world.add(node("third")).nodes_of("g") == ["node-0", "node-1", "third"]


def test_members_count_for_one_anothers_spread():
    world = World(zones(cpu=64, a=4), zones(b=1), gang("g", 6, cpu=1, spec=spread(term("zone", app="g"))))
    assert world.nodes_of("g").count("b-0") == 3


@pytest.mark.parametrize("seed", range(4))
def test_a_small_gang_starts_exactly_when_some_arrangement_exists(seed):
    for case in range(50 * seed, 50 * (seed + 1)):
        rng = random.Random(case)
        hosts = [(f"n{index}", rng.randint(1, 5), rng.choice("ab")) for index in range(rng.randint(2, 4))]
        members = [(f"p{index}", rng.randint(1, 3), rng.choice("xy")) for index in range(rng.randint(2, 4))]
        rules = {role: rng.choice([None, ("apart", "x"), ("apart", "y"), ("near", role)]) for role in "xy"}
        world = World(
            [node(name, cpu=cpu, labels={"zone": zone}) for name, cpu, zone in hosts],
            pod_group("g", len(members)),
            [
                pod(name, group="g", cpu=cpu, labels={"role": role}, spec=spec_of(rules[role]))
                for name, cpu, role in members
            ],
        )
        arrangements = itertools.product(hosts, repeat=len(members))
        legal = {tuple(name for name, _, _ in each) for each in arrangements if is_legal(members, each, rules)}
        found = tuple(host for name, _, _ in members for host in world.nodes_of(name))
        assert found in legal if legal else not found, (case, hosts, members, rules)


def spec_of(rule):
    if rule is None:
        return {}
    return apart(term(role=rule[1])) if rule[0] == "apart" else near(term("zone", role=rule[1]))


def is_legal(members, hosts, rules):
    placed = list(zip(members, hosts, strict=True))
    for ((_, _, role), host), ((_, _, other), other_host) in itertools.permutations(placed, 2):
        if rules[role] == ("apart", other) and host == other_host:
            return False
        if rules[role] == ("near", other) and host[2] != other_host[2]:
            return False
    return all(sum(cpu for (_, cpu, _), at in placed if at == host) <= host[1] for host in hosts)


def test_a_gang_that_fails_in_too_many_domains_says_so():
    follower = pod("follower", group="g", cpu=4, spec=near(term(role="leader")))
    leader = pod("leader", group="g", cpu=1, labels={"role": "leader"})
    world = World(nodes(TRIES + 1, cpu=4), pod_group("g", 2), follower, leader)
    assert f"stopped at its limit of {TRIES} tries" in world.message("g")
    assert world.add(node("large", cpu=5)).nodes_of("g") == ["large", "large"]
