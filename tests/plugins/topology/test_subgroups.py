"""Each subgroup starts whole, within its own limit."""

from muster.sandbox.objects import gang, pod, priority_class
from tests.plugins.topology.builders import (
    fabric,
    hard,
    partitioned,
    racks,
    racks_by_pod,
    racks_of,
    spine,
)


def test_each_subgroup_gets_a_domain_of_its_own():
    world = fabric(racks(a=1, b=2, c=3), partitioned("g", "0101.", hard(1), size=2))
    assert racks_by_pod(world, "g")[:4] == "bcbc"
    assert world.bound("g") == 5


def test_subgroups_stay_within_the_limit_of_the_gang_too():
    cluster = [*racks(a=3, b=1, c=2, d=3), spine("ab"), spine("cd")]
    assert racks_by_pod(fabric(cluster, partitioned("g", "0011", hard(1), size=2, whole=hard(2))), "g") == "ccdd"


def test_none_starts_while_a_subgroup_of_the_minimum_has_no_domain():
    world = fabric(racks(a=3, b=1), partitioned("g", "0011", hard(1), size=2))
    assert world.bound("g") == 0
    assert "Subgroup part/1 must stay within one network domain of tier 1" in world.message("g")


def test_subgroups_above_the_minimum_start_whole_or_not_at_all():
    world = fabric(racks(a=5), partitioned("g", "012012", None, size=2, min_member=2))
    assert racks_by_pod(world, "g") == "aa.aa."


def test_min_sub_groups_raises_the_minimum():
    world = fabric(racks(a=2, b=1), partitioned("g", "001122", hard(1), size=2, least=2, min_member=1))
    assert world.bound("g") == 0
    assert racks_by_pod(world.add(racks(c=2)), "g") == "aacc.."


def test_a_subgroup_that_lacks_pods_waits_and_holds_no_other_back():
    world = fabric(racks(a=8), partitioned("g", "01122", None, size=2, min_member=2))
    assert racks_by_pod(world, "g") == ".aaaa"
    assert "1 of 2 pods of the subgroup part/0 exist" in world.message("g")
    assert world.add(pod("late", group="g", gpu=8, labels={"part": "0"})).bound("g") == 6


def test_too_few_whole_subgroups_hold_the_gang():
    world = fabric(racks(a=8), partitioned("g", "001", None, size=2, least=2, min_member=1))
    assert (world.bound("g"), world.reason("g")) == (0, "WaitingForGang")
    assert "1 of 2 subgroups" in world.message("g")


def test_each_replacement_joins_its_own_subgroup():
    world = fabric(racks(a=2, b=2, c=2), partitioned("g", "0011", hard(1), size=2, min_member=2))
    lost = world.get("Pod", "g-0")["spec"]["nodeName"]
    world.delete("g-0").delete("g-2").add(pod("squatter", node=lost, gpu=8))
    world.add([pod(f"new-{part}", group="g", gpu=8, labels={"part": part}) for part in "01"])
    assert racks_by_pod(world, "g") == "ab.b"


def test_gangs_that_differ_only_in_their_subgroups_do_not_share_a_line():
    world = fabric(racks(a=2, b=2), gang("full", 4, gpu=8))
    world.add(partitioned("large", "0000", hard(1), size=2)).wait()
    world.add(partitioned("small", "0011", hard(1), size=2))
    assert world.finish("full").bound("large", "small") == (0, 4)


def test_a_member_without_a_limit_keeps_the_only_node_that_suits_it():
    launcher = pod("launcher", group="g", gpu=8, spec={"nodeSelector": {"rack": "a"}})
    world = fabric(racks(a=2, b=3), partitioned("g", "00", hard(1), size=2, min_member=3), launcher)
    assert racks_by_pod(world, "g") == "bba"


def test_eviction_takes_a_whole_subgroup_and_keeps_min_sub_groups():
    for least, evicted in (1, 2), (2, 4):
        low = partitioned("low", "0011", hard(1), size=2, least=least, min_member=1)
        world = fabric(racks(a=2, b=2), priority_class("high", 9), low).wait()
        world.add(gang("urgent", 1, gpu=8, priority="high"))
        assert len(world.evicted()) == evicted
        assert len(set(racks_of(world, "low"))) == (4 - evicted) // 2
