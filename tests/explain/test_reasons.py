"""`muster why` blames the right resource and the right gangs, and suggests only what would really help."""

import pytest

from muster.codec.fields import format_time
from muster.sandbox.objects import gang, node, nodes, pod
from tests.explain.builders import NOW, job, on_nodes, owned
from tests.plugins.topology.builders import close, hard, hypernode, labelled, matching, named, partitioned, racks
from tests.world import configuration

GPU = "nvidia.com/gpu"
TOPOLOGY = configuration("", "proportion", "name: network-topology-aware")
UNREACHABLE = {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}


def running(name, *where, **asks):
    return on_nodes(gang(name, len(where), **asks), *where)


def blamed(said):
    return said["shortage"]["resource"], [each["name"] for each in said["shortage"]["holders"]]


def suggested(said):
    return [[(each["type"], each["target"], each["value"]) for each in one["changes"]] for one in said["suggestions"]]


@pytest.mark.parametrize(
    "others",
    [
        [node("b", cpu=32, gpu=8), running("trainer", "b", cpu=1, gpu=8)],
        [nodes(3, "b", cpu=32, gpu=8), running("trainer", "b-0", "b-1", "b-2", cpu=1, gpu=4)],
        [nodes(3, "b", cpu=32), running("web", "b-0", "b-1", "b-2", cpu=8)],
    ],
    ids=["full", "half full", "without GPUs"],
)
def test_a_gang_that_lacks_cpu_beside_free_gpus_is_told_who_has_that_cpu(answer, others):
    cluster = [node("a", cpu=32, gpu=8), running("cruncher", "a", cpu=32), *others]
    said = answer([*cluster, gang("train", 1, cpu=1, gpu=8)], "train")
    assert blamed(said) == ("cpu", ["cruncher"])
    assert said["shortage"]["free"] == "0"
    assert "in pieces" not in said["message"]


def test_gpus_that_really_are_in_pieces_are_blamed_though_a_node_lacks_cpu_too(answer):
    halves = running("halves", "node-0", "node-1", "node-2", gpu=4)
    said = answer([nodes(3, gpu=8), halves, running("cruncher", "node-0", cpu=4), gang("t", 1, cpu=1, gpu=8)], "t")
    assert blamed(said) == (GPU, ["halves"])
    assert "12 free, in pieces that do not suit pods of 8" in said["message"]


@pytest.mark.parametrize(
    ("plugins", "types"),
    [
        ({"pytorch": []}, ["nodes"]),
        ({"mpi": ["--master=worker"]}, ["nodes"]),
        ({"tensorflow": None}, ["nodes"]),
        ({"env": []}, ["nodes", "minimum"]),
    ],
)
def test_a_job_whose_ranks_wait_for_one_another_is_not_told_to_lower_its_minimum(answer, plugins, types):
    group, *pods = gang("bert-1", 3, gpu=8)
    owner = job("bert", uid="uid-bert", plugins=plugins)
    cluster = [nodes(2, gpu=8), owner, owned(group, owner["apiVersion"], "Job", "bert"), pods]
    for name in "bert", "pg/bert-1", "pod/bert-1-0":
        assert [each[0][0] for each in suggested(answer(cluster, name))] == types


def test_nor_is_a_kubeflow_job(answer):
    group, *pods = gang("bert", 3, gpu=8)
    cluster = [nodes(2, gpu=8), owned(group, "kubeflow.org/v1", "PyTorchJob", "bert"), pods]
    assert suggested(answer(cluster, "bert")) == [[("nodes", "node-0", "1")]]


def rack_nodes(**sizes):
    return [each for name, size in sizes.items() for each in nodes(size, name, gpu=8, labels={"rack": name})]


def filled(name, rack, size):
    return running(name, *(f"{rack}-{index}" for index in range(size)), gpu=8)


@pytest.mark.parametrize(
    "members",
    [
        lambda rack, size: [matching(rf"^{rack}-\d+$")],
        lambda rack, size: [labelled(rack=rack)],
        lambda rack, size: [named(f"{rack}-{index}", "Node") for index in range(size)],
    ],
    ids=["pattern", "label", "names"],
)
def test_new_nodes_go_to_the_rack_that_needs_fewest_and_holders_are_those_of_one_rack(answer, members):
    sizes = {"a": 32, "b": 22, "c": 8}
    network = [hypernode(rack, 1, *members(rack, size)) for rack, size in sizes.items()]
    cluster = [rack_nodes(**sizes), network, filled("in-a", "a", 32), filled("in-c", "c", 8)]
    said = answer([*cluster, close("train", 32, hard(1))], "train", config=TOPOLOGY)
    assert suggested(said)[0] == [("nodes", "b-0", "10")]
    assert blamed(said) == (GPU, ["in-a"])


def test_each_subgroup_gets_new_nodes_in_a_rack_of_its_own(answer):
    work = partitioned("train", "xxxxyyyy", hard(1), size=4)
    said = answer([racks(a=3, b=3), work], "train", config=TOPOLOGY)
    assert sorted(suggested(said)[0]) == [("nodes", "a-0", "1"), ("nodes", "b-0", "1")]


@pytest.mark.parametrize("bound", [0, 1])
def test_new_nodes_go_to_the_zone_that_pod_affinity_needs(answer, bound):
    term = {"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "train"}}}
    affinity = {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    work = gang("train", 4, gpu=8, spec=affinity)
    on_nodes(work[: bound + 1], "b-0")
    assert suggested(answer([rack_nodes(a=1, b=3), work], "train"))[0] == [("nodes", "b-0", "1")]


def drained(cluster, *names):
    for each in cluster:
        if each["metadata"]["name"] in names:
            each["spec"] = {"unschedulable": True}
    return cluster


def test_a_started_gang_whose_rack_is_drained_is_told_to_uncordon_or_to_move(answer):
    work = close("train", 3, hard(1))
    on_nodes(work[:3], "a-0", "a-1")
    cluster = drained(racks(a=3, b=3, c=1), "a-0", "a-1", "a-2", "c-0")
    said = answer([cluster, work], "train", config=TOPOLOGY)
    assert said["message"].startswith(
        "The gang has started, but has only 2 of the 3 members that it needs. Waiting will"
    )
    assert suggested(said) == [[("uncordon", "a-2", "1")], [("restart", "train", "")]]
    assert said["suggestions"][1]["text"].endswith("it then fits on b-0, b-1 and b-2.")
    assert said["gang"]["bound"] == 2


def test_a_restart_is_not_suggested_if_the_gang_would_then_fit_nowhere(answer):
    work = close("train", 3, hard(1))
    on_nodes(work[:3], "a-0", "a-1")
    said = answer([drained(racks(a=3, b=2), "a-2"), work], "train", config=TOPOLOGY)
    assert suggested(said) == [[("nodes", "a-0", "1")], [("uncordon", "a-2", "1")]]


@pytest.mark.parametrize("terminating", [False, True])
def test_a_member_on_an_unreachable_node_is_lost(why, answer, terminating):
    work = running("train", "up", "down", cpu=1)
    if terminating:
        work[2]["metadata"]["deletionTimestamp"] = format_time(NOW - 60)
    cluster = [node("up"), node("down", spec=UNREACHABLE), work]
    said = answer(cluster, "train")
    assert said["state"] == "short"
    assert "only 1 of the 2 members that it needs. Pod train-1 is on down, which is unreachable." in said["message"]
    assert "kubectl taint node down node.kubernetes.io/out-of-service" in why(cluster, "train").out
    assert "unreachable" in answer(cluster, "pod/train-0")["message"]


def test_a_failed_member_that_nothing_replaces_is_named(answer):
    work = running("train", "node-0", "node-0", cpu=1)
    work[2]["status"] = {"phase": "Failed"}
    said = answer([nodes(1), work], "train")
    assert (said["state"], suggested(said)) == ("short", [[("restart", "train", "")]])
    assert "train-1 has failed" in said["message"]


def test_a_gang_that_can_spare_the_member_or_can_place_its_replacement_is_not_short(answer):
    cluster = [node("up"), node("down", spec=UNREACHABLE)]
    spare = answer([*cluster, running("train", "up", "down", min_member=1)], "train")
    assert (spare["state"], spare["suggestions"]) == ("placed", [])
    replaced = answer([*cluster, running("train", "up", min_member=2), pod("new", group="train", cpu=1)], "train")
    assert (replaced["state"], replaced["suggestions"]) == ("would-be-placed", [])
