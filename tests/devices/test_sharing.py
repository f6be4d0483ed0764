"""Quotas, eviction and reservations count devices as they do any resource."""

import pytest

from muster.sandbox.devices import claim, claim_template, request, shared_device, using
from muster.sandbox.objects import gang, queue
from tests.devices.test_allocation import cluster
from tests.eviction.test_eviction import CLASSES, PREEMPT
from tests.world import configuration

COUNT, MEMORY = "deviceclass/gpu.example.com", "memory.deviceclass/gpu.example.com"
TEMPLATES = [claim_template("one"), claim_template("two", request(count=2))]


def asking(template, name, size=1, **options):
    return gang(name, size, cpu="100m", spec=using(template=template), **options)


def test_a_capability_counts_a_shared_claim_once_for_as_long_as_any_pod_has_it():
    world = cluster(8).add(TEMPLATES, queue("team", capability={COUNT: 3}), claim("shared", request(count=2)))
    for name in "first", "second":
        world.add(gang(name, 1, queue="team", spec=using("shared")))
    world.add(asking("one", "a", queue="team")).add(asking("one", "b", queue="team"))
    assert world.finish("first").bound("second", "a", "b") == (1, 1, 0)
    assert (world.reason("b"), world.get("Queue", "team")["status"]["allocated"][COUNT]) == ("WaitingForQueue", "3")
    assert world.finish("second").bound("b") == 1


@pytest.mark.parametrize("asked", [request(allocationMode="All"), [request("many", 8), request("one")]])
def test_a_request_of_no_fixed_size_does_not_get_round_a_capability(asked):
    world = cluster(8).add(
        queue("team", capability={COUNT: 4}), claim_template("t", asked), asking("t", "g", queue="team")
    )
    assert (world.devices_of("g"), world.reason("g")) == ([], "WaitingForQueue")


def test_a_share_that_names_no_amount_is_charged_what_it_consumes():
    world = cluster([shared_device("a", "16Gi")]).add(TEMPLATES, queue("team", capability={MEMORY: "8Gi"}))
    assert "asks for 16Gi" in world.add(asking("one", "g", queue="team")).message("g")


def test_a_victims_devices_are_awaited_until_its_claim_is_cleared_and_nobody_else_is_evicted():
    world = cluster(2, 2, config=PREEMPT).add(CLASSES, TEMPLATES, gang("bystander", 1, cpu=1))
    world.add(asking("two", "old")).wait(600).add(asking("two", "young"))
    assert world.add(asking("two", "hopeless", 3, priority="high")).evicted() == []
    world.clears_claims = False
    world.add(asking("two", "urgent", priority="high")).reap().wait(20).add(asking("one", "small"))
    assert (world.evicted(), world.reason("urgent")) == (["young-0"], "WaitingForEviction")
    world.clears_claims = True
    assert world.settle().bound("urgent", "small") == (1, 0)


def test_a_share_of_devices_is_reclaimed():
    queues = [queue(name, deserved={COUNT: 2}) for name in "ab"]
    world = cluster(2, 2, config=configuration("reclaim", "capacity")).add(TEMPLATES, queues)
    world.add(asking("one", "hog", 4, min_member=1, queue="a")).add(asking("two", "mine", queue="b"))
    assert world.reap().bound("hog", "mine") == (2, 1)


def test_devices_are_reserved_for_a_large_gang_as_they_free_up():
    world = (
        cluster(2, 2).add(TEMPLATES, asking("two", "a"), asking("two", "b")).add(asking("two", "large", 2)).wait(301)
    )
    assert world.finish("a").add(asking("one", "small")).bound("small") == 0
    assert world.finish("b").bound("large", "small") == (2, 0)


def test_small_claims_are_packed_so_that_whole_nodes_stay_free():
    world = cluster(4, 4, 4).add(TEMPLATES)
    for name in "abcd":
        world.add(asking("one", name))
    assert len({node for name in "abcd" for node in world.nodes_of(name)}) == 1
