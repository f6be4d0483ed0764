"""Which devices a claim gets, and what is written for it."""

import pytest

from muster.model.devices import DRA
from muster.sandbox.devices import (
    claim,
    claim_template,
    device,
    device_class,
    request,
    resource_slice,
    shared_device,
    using,
)
from muster.sandbox.objects import gang, manifest, node, nodes, pod
from tests.devices.world import DeviceWorld, results
from tests.world import configuration

ROOT = "resource.kubernetes.io/pcieRoot"
IS_HALF = "device.attributes['gpu.example.com'].half"
TAINT = {"key": "sick", "effect": "NoSchedule"}


def cluster(*devices_by_node, **options):
    slices = [resource_slice(f"node-{index}", each) for index, each in enumerate(devices_by_node)]
    return DeviceWorld(nodes(len(slices)), device_class(), slices, **options)


def with_claim(name, *requests, **more):
    return [claim(name, *requests, **more), pod(name, spec=using(name))]


def card_in_halves():
    def part(name, *counters):
        consumed = [{"counterSet": "card", "counters": {each: {"value": "1"} for each in counters}}]
        return device(name, {"half": len(counters) == 1}, consumesCounters=consumed)

    counters = [{"name": "card", "counters": {"left": {"value": "1"}, "right": {"value": "1"}}}]
    parts = [part("whole", "left", "right"), part("left", "left"), part("right", "right")]
    return DeviceWorld(nodes(1), device_class(), resource_slice("node-0", parts, sharedCounters=counters))


def test_a_gang_gets_all_its_devices_or_none():
    world = cluster(3, 3, 3).add(claim_template("two", request(count=2)), gang("g", 4, spec=using(template="two")))
    assert (world.bound("g"), world.devices_of("g"), world.reason("g")) == (0, [], "Unschedulable")
    assert "asks for 8 deviceclass/gpu.example.com" in world.message("g")
    world.add(node("node-3"), resource_slice("node-3", 2))
    assert (len(set(world.nodes_of("g"))), len(world.devices_of("g"))) == (4, 8)


def test_a_pod_waits_for_its_claim_and_for_its_class():
    world = cluster(1).add(pod("p", spec=using("mine")), pod("q", spec=using(template="gone")))
    assert (world.reason("p"), world.message("p")) == ("WaitingForDevice", 'resourceclaim "mine" not found.')
    assert "ResourceClaimTemplate may not exist" in world.message("q")
    assert "class later does not exist" in world.add(claim("mine", request(device_class="later"))).message("p")
    assert world.add(manifest(DRA, "DeviceClass", "later", spec={})).bound("p") == 1


def test_a_constraint_is_met_by_going_back():
    gpus = [device(f"gpu-{index}", {ROOT: root}) for index, root in enumerate("ababc")]
    nics = [device("nic-0", {ROOT: "c"}), device("nic-1", {ROOT: "b"})]
    world = cluster(gpus).add(device_class("nic.example.com"), resource_slice("node-0", nics, "nic.example.com"))
    asked = request(count=2), request("nic", device_class="nic.example.com")
    for name in "pq":
        world.add(with_claim(name, *asked, constraints=[{"matchAttribute": ROOT}]))
    assert (world.devices_of("p"), world.bound("q")) == (["node-0/gpu-1", "node-0/gpu-3", "node-0/nic-1"], 0)


def test_all_needs_every_match_to_be_free_but_admin_access_takes_nothing():
    world = cluster(2).add(with_claim("one")).add(with_claim("all", request(allocationMode="All")))
    world.add(with_claim("admin", request(allocationMode="All", adminAccess=True)))
    assert world.bound("one", "all", "admin") == (1, 0, 1)
    assert world.finish("one").devices_of("all") == ["node-0/gpu-0", "node-0/gpu-1"]


def test_the_node_that_has_the_preferred_option_wins():
    world = cluster(1, 2, 1).add(with_claim("p", [request("two", 2), request("one")]))
    assert [each["request"] for each in results(world.get("ResourceClaim", "p"))] == ["any-0/two"] * 2


def test_a_gang_forgoes_a_whole_card_if_only_halves_let_it_start():
    template = claim_template("t", [request("whole", select=f"!{IS_HALF}"), request("half", select=IS_HALF)])
    world = card_in_halves().add(template, gang("g", 2, spec=using(template="t")))
    assert world.devices_of("g") == ["node-0/left", "node-0/right"]


def test_partitions_draw_on_shared_counters():
    world = card_in_halves().add(with_claim("half")).add(with_claim("whole", request(select=f"!{IS_HALF}")))
    assert (world.devices_of("half"), world.bound("whole")) == (["node-0/left"], 0)
    assert world.finish("half").add(with_claim("more")).bound("whole", "more") == (1, 0)


def test_shared_capacity_is_rounded_up_by_its_policy():
    policy = {"default": "10Gi", "validRange": {"min": "5Gi", "step": "5Gi"}}
    world = cluster(
        [device("gpu", capacity={"memory": {"value": "40Gi", "requestPolicy": policy}}, allowMultipleAllocations=True)]
    )
    for name in "abc":
        world.add(with_claim(name, request(capacity={"requests": {"memory": "11Gi"}})))
    assert world.add(with_claim("plain")).bound("a", "b", "c", "plain") == (1, 1, 0, 1)
    shares = [each for name in ("a", "plain") for each in results(world.get("ResourceClaim", name))]
    assert [each["consumedCapacity"] for each in shares] == [{"memory": "15Gi"}, {"memory": "10Gi"}]
    assert len({each["shareID"] for each in shares}) == 2


def test_shares_fill_one_card_before_they_begin_another():
    world = cluster([shared_device("a", "16Gi"), shared_device("b", "16Gi")])
    world.add(
        claim_template("t", request(capacity={"requests": {"memory": "4Gi"}})), gang("g", 3, spec=using(template="t"))
    )
    assert world.add(with_claim("whole")).devices_of("whole") == ["node-0/b"]


@pytest.mark.parametrize("by_rule", [False, True])
def test_a_tainted_device_needs_a_toleration(by_rule):
    rule = manifest(DRA, "DeviceTaintRule", "r", spec={"taint": TAINT, "deviceSelector": {"pool": "node-0"}})
    world = cluster([device("gpu", taints=[TAINT] * (not by_rule))]).add([rule] * by_rule, with_claim("p"))
    assert (world.bound("p"), "too few suitable devices of class gpu.example.com" in world.message("p")) == (0, True)
    assert world.add(with_claim("q", request(tolerations=[{"operator": "Exists"}]))).bound("q") == 1


def test_only_a_complete_pool_of_the_latest_generation_counts():
    def part(name, device_name):
        pool = {"name": "node-0", "generation": 2, "resourceSliceCount": 2}
        return resource_slice("node-0", [device(device_name)], pool=pool) | {"metadata": {"name": name}}

    world = cluster(1).add(part("a", "new-0")).add(with_claim("p"))
    assert (world.bound("p"), world.add(part("b", "new-1")).devices_of("p")) == (0, ["node-0/new-0"])


def test_a_device_that_is_withdrawn_while_in_use_hides_no_other():
    world = cluster(2).add(with_claim("p"))
    world.patch("ResourceSlice", "node-0-gpu.example.com", {"spec": {"devices": [device("gpu-1")]}})
    assert world.add(with_claim("q")).devices_of("q") == ["node-0/gpu-1"]


def test_pods_that_share_a_local_device_go_on_a_node_that_holds_them_all():
    world = cluster(1, 1).add(pod("filler", node="node-0", cpu=2), claim("c"), gang("g", 3, cpu=1, spec=using("c")))
    assert (world.nodes_of("g"), world.devices_of("g")) == (["node-1"] * 3, ["node-1/gpu-0"])


def test_a_gang_of_more_pods_than_can_share_a_claim_is_told_so_before_any_write():
    everywhere = resource_slice("pool", 1, nodeName=None, allNodes=True)
    world = DeviceWorld(nodes(3), device_class(), everywhere, claim("c"), gang("g", 257, spec=using("c")))
    assert ("at most 256 pods" in world.message("g"), "finalizers" in world.get("ResourceClaim", "c")["metadata"]) == (
        True,
        False,
    )


def test_a_bad_selector_or_an_unknown_field_hurts_only_its_own_pod():
    world = cluster(2).add(
        with_claim("broken", request(select="device.attributes['gpu.example.com'].nonesuch == 1")),
        with_claim("newer", request(derivedAttributes=[{}])),
        with_claim("good"),
    )
    assert (world.bound("good"), world.reason("broken"), world.reason("newer")) == (1, "Invalid", "Unsupported")
    assert ("nonesuch" in world.message("broken"), "derivedAttributes" in world.message("newer")) == (True, True)


def test_a_device_with_an_unknown_field_is_reported_and_not_used():
    world = cluster([device("new", nodeAllocatableResourceMappings={}), device("old")]).add(
        with_claim("p"), with_claim("q")
    )
    assert sorted(world.devices_of("p") + world.devices_of("q")) == ["node-0/old"]
    assert "nodeAllocatableResourceMappings is not a field" in world.events("node-0-gpu.example.com")[0]


def test_a_class_serves_an_extended_resource_only_where_no_device_plugin_does():
    world = DeviceWorld(node("plugin", gpu=2), node("driver"), device_class(extendedResourceName="nvidia.com/gpu"))
    world.add(resource_slice("driver", 3), gang("g", 2, gpu=2))
    assert (world.nodes_of("g"), world.devices_of("g")) == (["driver", "plugin"], ["driver/gpu-0", "driver/gpu-1"])
    assert world.add(with_claim("two", request(count=2)), with_claim("one")).bound("two", "one") == (0, 1)
    world.clears_claims = False
    assert world.finish("g").bound("two") == 1


def test_with_allocation_turned_off_a_pod_with_a_claim_says_so():
    config = configuration().replace(
        "name: predicates", "name: predicates, arguments: {predicate.DynamicResourceAllocationEnable: false}"
    )
    assert cluster(1, config=config).add(with_claim("p")).reason("p") == "Unsupported"


def test_a_request_never_gets_two_shares_of_one_device():
    share = request(count=2, capacity={"requests": {"memory": "1Gi"}})
    cards = [device(f"gpu-{index}", {}, {"memory": {"value": "8Gi"}}, allowMultipleAllocations=True) for index in "ab"]
    assert cluster(cards[:1]).add(with_claim("p", share)).bound("p") == 0
    assert cluster(cards).add(with_claim("p", share)).devices_of("p") == ["node-0/gpu-a", "node-0/gpu-b"]


def test_no_other_option_is_tried_after_all_has_broken_a_constraint():
    options = [request("all", allocationMode="All"), request("one")]
    world = cluster([device(f"gpu-{root}", {ROOT: root}) for root in "ab"])
    assert world.add(with_claim("p", options, constraints=[{"matchAttribute": ROOT}])).bound("p") == 0


def test_pools_that_have_no_devices_do_not_disturb_the_others():
    world = cluster([], [], [device("a")])
    world.add(with_claim("first", request()), with_claim("second", request()))
    assert world.devices_of("first") + world.devices_of("second") == ["node-2/a"]
    assert world.delete("first").bound("second") == 1
