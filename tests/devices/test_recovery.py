"""What was written for a gang that cannot go on is taken back."""

import pytest

from muster.framework.intents import Bind, Patch
from muster.sandbox.devices import claim, claim_template, device, request, using
from muster.sandbox.objects import gang
from tests.devices.test_allocation import cluster, with_claim

ATTACHED = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}


def two_members(world):
    return world.add(claim_template("one"), gang("g", 2, cpu=1, spec=using(template="one")))


def is_allocation(sent, pod=""):
    return (
        isinstance(sent, Patch)
        and bool(sent.body.get("status", {}).get("allocation"))
        and sent.target.name.startswith(pod)
    )


def report(world, name, condition):
    status = {
        "driver": "gpu.example.com",
        "pool": "node-0",
        "device": "gpu",
        "conditions": [{"type": condition, "status": "True"}],
    }
    return world.patch("ResourceClaim", name, {"status": {"devices": [status]}})


@pytest.mark.parametrize("refused", [lambda sent: is_allocation(sent, "g-1"), lambda sent: isinstance(sent, Bind)])
def test_a_refused_write_frees_the_whole_gang_which_tries_again(refused):
    world = cluster(2)
    world.refuse = lambda sent: refused(sent) and (403, "no")
    assert (two_members(world).bound("g"), world.devices_of("g")) == (0, [])
    world.refuse = lambda sent: None
    assert world.wait(10).bound("g") == 2


def test_a_device_whose_write_may_yet_land_is_given_to_nobody_else_until_it_cannot():
    world = cluster(1)
    world.refuse = lambda sent: is_allocation(sent, "p") and (0, "timed out")
    assert world.add(with_claim("p")).delete("p").add(with_claim("q")).wait(50).bound("q") == 0
    assert world.wait(11).bound("q") == 1


def test_a_claim_that_someone_else_allocates_first_is_used_as_it_is():
    world = cluster(2)
    theirs = {
        "devices": {"results": [{"request": "gpu", "driver": "gpu.example.com", "pool": "node-0", "device": "gpu-1"}]}
    }

    def race(sent):
        if is_allocation(sent):
            other = {"apiGroup": "example.com", "resource": "sessions", "name": "s", "uid": "s"}
            world._write(world.get("ResourceClaim", "p"), {"status": {"allocation": theirs, "reservedFor": [other]}})

    world.refuse = race
    assert (world.add(with_claim("p")).wait(10).bound("p"), world.devices_of("p")) == (1, ["node-0/gpu-1"])


@pytest.mark.parametrize("still_fits", [True, False])
def test_a_new_leader_finishes_or_frees_what_the_last_one_allocated(still_fits):
    world = cluster(1, 1)
    world._carry_out = lambda sent, carry=world._carry_out: isinstance(sent, Bind) or carry(sent)
    assert len(two_members(world).devices_of("g")) == 2
    del world._carry_out
    world._write(world.get("Node", "node-1"), {"spec": {"unschedulable": not still_fits}})
    world.restart()
    assert (world.bound("g"), len(world.devices_of("g"))) == (2 * still_fits, 2 * still_fits)


def test_a_bind_waits_for_the_binding_conditions():
    world = cluster([device("gpu", **ATTACHED)]).add(with_claim("p"))
    assert (world.bound("p"), world.message("p").endswith("to report Attached.")) == (0, True)
    assert report(world, "p", "Attached").bound("p") == 1


@pytest.mark.parametrize("give_up", [lambda world: report(world, "p", "Failed"), lambda world: world.wait(601)])
def test_a_device_that_fails_or_never_gets_ready_is_given_back(give_up):
    assert give_up(cluster([device("gpu", **ATTACHED)]).add(with_claim("p"))).devices_of("p") == []


def test_a_device_that_needs_no_wait_is_preferred():
    world = cluster([device("slow", **ATTACHED), device("ready")])
    assert world.add(with_claim("p")).devices_of("p") == ["node-0/ready"]


def test_a_claim_that_only_others_use_is_left_alone_and_named():
    result = {"request": "gpu", "driver": "gpu.example.com", "pool": "node-0", "device": "gpu-0"}
    here = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-0"]}]}]}
    theirs = claim("theirs", request()) | {
        "status": {"allocation": {"devices": {"results": [result]}, "nodeSelector": here}}
    }
    world = cluster(1).add(theirs, with_claim("p")).wait(600)
    assert world.message("p").endswith("is held by claim theirs (1).")
