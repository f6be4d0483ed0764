"""Volumes. The tests play the volume controller and the provisioner."""

import pytest

from muster.framework.intents import Patch
from muster.model.storage import SELECTED_NODE
from muster.sandbox.objects import gang, manifest, node, nodes, pod, pod_group
from tests.plugins.builders import STORAGE, claim, ephemeral, mounts, only, storage_class, volume
from tests.world import World

PROVISIONED = storage_class(driver="example.com")


def bind(world, name, to):
    bound = claim(name, bound_to=to)
    return world.patch("PersistentVolumeClaim", name, {"metadata": bound["metadata"], "spec": {"volumeName": to}})


def chosen(world):
    volumes = (each for each in world.objects.values() if "claimRef" in each.get("spec", {}))
    return {each["spec"]["claimRef"]["name"]: each["metadata"]["name"] for each in volumes}


def selected(world, name):
    return world.get("PersistentVolumeClaim", name)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def members(*claims):
    own = [pod(f"g-{name}", group="g", cpu=1, spec=mounts(name)) for name in claims]
    return [*map(claim, claims), pod_group("g", len(claims)), *own]


def test_a_missing_claim_is_named_and_its_arrival_ends_the_wait():
    world = World(nodes(2), volume("disk", on="node-1"), pod("p", spec=mounts("data")))
    assert (world.reason("p"), world.message("p")) == (
        "WaitingForVolume",
        'persistentvolumeclaim "data" not found.',
    )
    assert world.add(claim("data", bound_to="disk")).nodes_of("p") == ["node-1"]


def test_an_ephemeral_claim_must_belong_to_the_pod():
    world = World(node("n"), volume("disk"), claim("p-tmp", bound_to="disk"), pod("p", spec=ephemeral("tmp")))
    assert "was not created for pod p" in world.message("p")


def test_members_get_different_volumes_and_are_bound_only_when_all_are_ready():
    disks = [volume("x", on="node-0"), volume("y", on="node-2")]
    world = World(nodes(3), storage_class(), disks, members("a", "b"))
    volumes = chosen(world)
    assert sorted(volumes.values()) == ["x", "y"]
    assert bind(world, "a", volumes["a"]).bound("g") == 0
    assert 'persistentvolumeclaim "b"' in world.message("g")
    assert bind(world, "b", volumes["b"]).nodes_of("g") == ["node-0", "node-2"]


def test_a_gang_that_lacks_one_volume_takes_none():
    world = World(nodes(2), storage_class(), volume("x"), members("a", "b"))
    assert "didn't find available persistent volumes to bind (claim b)" in world.message("g")
    assert not chosen(world)


def test_each_claim_of_a_pod_gets_the_smallest_volume_left():
    disks = [volume(f"size-{size}", f"{size}Gi") for size in (9, 1, 3, 2)]
    world = World(
        node("n"),
        storage_class(),
        disks,
        claim("a", "2Gi"),
        claim("b", "2Gi"),
        pod("p", spec=mounts("a", "b")),
    )
    assert chosen(world) == {"a": "size-2", "b": "size-3"}


def test_a_volume_that_is_kept_for_a_claim_decides_the_node():
    disks = [volume("free"), volume("kept", "9Gi", on="node-1", kept_for="a")]
    world = World(nodes(2), storage_class(), disks, members("a"))
    assert bind(world, "a", "kept").nodes_of("g") == ["node-1"]
    assert chosen(world) == {"a": "kept"}


def test_a_volume_that_another_claim_won_is_replaced():
    world = World(node("n"), storage_class(), volume("x"), volume("y", "2Gi"), members("a"))
    world.patch("PersistentVolume", "x", {"spec": {"claimRef": {"name": "rival", "uid": "other"}}})
    assert chosen(world.wait(60)) == {"rival": "x", "a": "y"}


def test_a_provisioner_that_gives_a_node_up_is_asked_again():
    world = World(node("n"), PROVISIONED, members("a"))
    world.patch("PersistentVolumeClaim", "a", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    assert selected(world.wait(60), "a") == "n"


def test_a_new_leader_keeps_to_the_node_that_is_being_provisioned_for():
    world = World(node("small"), PROVISIONED, members("a")).add(node("large", cpu=64))
    world.restart()
    world.add(volume("made", kept_for="a"))
    assert bind(world, "a", "made").nodes_of("g") == ["small"]


@pytest.mark.parametrize(("reach", "placed"), [(None, ["node-0", "node-1"]), ("node-0", [])])
def test_a_gang_shares_one_new_volume_across_the_nodes_that_can_reach_it(reach, placed):
    shared = claim("data", mode="ReadWriteMany")
    world = World(nodes(2), PROVISIONED, shared, gang("g", 2, cpu=4, spec=mounts("data")))
    assert sum(isinstance(each, Patch) for each in world.intents) == 1
    world.add(volume("made", on=reach, kept_for="data"))
    assert bind(world, "data", "made").nodes_of("g") == placed


def test_a_read_write_once_pod_claim_passes_from_pod_to_pod():
    single = claim("data", mode="ReadWriteOncePod", bound_to="disk")
    world = World(nodes(2), volume("disk"), single, pod("a", spec=mounts("data")), pod("b", spec=mounts("data")))
    assert "in use by another pod" in world.message("b")
    assert world.finish("a").bound("b") == 1


def test_siblings_count_against_a_nodes_attach_limit():
    limit = manifest(STORAGE, "CSINode", "n", spec={"drivers": [{"name": "example.com", "allocatable": {"count": 1}}]})
    world = World(node("n"), limit, PROVISIONED, members("a", "b"))
    assert "exceed max volume count" in world.message("g")
    world.configure(only("predicates", {"predicate.NodeVolumeLimitsEnable": False}))
    assert selected(world, "a") == selected(world, "b") == "n"


@pytest.mark.parametrize(("switch", "reach", "zone"), [("VolumeBinding", "elsewhere", "a"), ("VolumeZone", None, "b")])
def test_a_volumes_reach_can_be_switched_off(switch, reach, zone):
    disk = volume("disk", on=reach)
    disk["metadata"]["labels"] = {"topology.kubernetes.io/zone": zone}
    host = node("n", labels={"topology.kubernetes.io/zone": "a"})
    world = World(host, disk, claim("data", bound_to="disk"), pod("p", spec=mounts("data")))
    assert world.bound("p") == 0
    world.configure(only("predicates", {f"predicate.{switch}Enable": False}))
    assert world.bound("p") == 1


def patches(world):
    return [each.target.name for each in world.intents if isinstance(each, Patch)]


def test_a_refused_write_gives_the_whole_placement_up_until_a_back_off_ends():
    world = World(node("n", cpu=2), PROVISIONED)
    world.refuse = lambda intent: (
        (403, "not allowed") if isinstance(intent, Patch) and intent.target.name == "b" else None
    )
    world.add(members("a", "b"))
    assert (world.reason("g-a"), patches(world)) == ("WaitingForVolume", ["a", "b"])
    assert "PersistentVolumeClaim b could not be prepared: not allowed" in world.message("g-a")
    assert world.add(pod("other", cpu=2)).bound("other") == 1
    world.refuse = lambda intent: None
    assert selected(world.finish("other").wait(60), "b") == "n"


def test_a_write_that_conflicts_is_not_repeated_until_its_object_has_changed():
    world = World(node("n"), PROVISIONED)
    world.refuse = lambda intent: (409, "modified") if isinstance(intent, Patch) else None
    assert patches(world.add(members("a")).wait(60)) == ["a"]
    world.refuse = lambda intent: None
    world.patch("PersistentVolumeClaim", "a", {"metadata": {"labels": {"edited": "yes"}}})
    assert selected(world.wait(60), "a") == "n"
    assert bind(world.add(volume("made", kept_for="a")), "a", "made").bound("g") == 1
