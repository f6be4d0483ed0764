"""task-topology, resource-strategy-fit and hierarchical drf, and the warnings for what has no effect."""

import pytest

from muster.sandbox.objects import gang, node, nodes, pod, pod_group, pods, queue
from tests.world import World

TYPE, WEIGHTS = "volcano.sh/resource-strategy-scoring-type", "volcano.sh/resource-strategy-weight"


def only(plugin):
    return f"{{actions: allocate, tiers: [{{plugins: [{{name: gang}}, {{name: predicates}}, {{name: {plugin}}}]}}]}}"


def training():
    group = pod_group("train", 6)
    group["metadata"]["annotations"] = {
        "volcano.sh/task-topology-affinity": "ps,worker",
        "volcano.sh/task-topology-anti-affinity": "ps",
    }
    tasks = [
        pods(task, count, group="train", cpu=1, annotations={"volcano.sh/task-spec": task})
        for task, count in [("ps", 2), ("worker", 4)]
    ]
    return group, *tasks


def test_tasks_are_kept_together_and_apart():
    world = World(nodes(4), *training(), config=only("task-topology"))
    servers = {*world.nodes_of("ps-0"), *world.nodes_of("ps-1")}
    assert len(servers) == 2
    assert set(world.nodes_of("train")) == servers


@pytest.mark.parametrize(
    ("arguments", "annotations", "chosen"),
    [
        ("{}", {}, "idle"),
        ("{resources: {nvidia.com/*: {type: MostAllocated, weight: 5}, cpu: {type: LeastAllocated}}}", {}, "busy"),
        ("{}", {TYPE: "MostAllocated", WEIGHTS: '{"cpu": 2}'}, "busy"),
    ],
)
def test_each_resource_is_packed_or_spread_as_configured_or_as_the_pod_asks(arguments, annotations, chosen):
    running = pod("running", cpu=2, gpu=4, spec={"nodeName": "busy"})
    config = only(f"resource-strategy-fit, arguments: {arguments}")
    world = World(node("busy", gpu=8), node("idle", gpu=8), running, config=config)
    assert world.add(pod("p", cpu=1, gpu=1, annotations=annotations)).nodes_of("p") == [chosen]


def test_hierarchical_drf_divides_each_level_by_weight():
    levels = {"sci": ("root/sci", "1/1"), "dev": ("root/eng/dev", "1/1/1"), "prod": ("root/eng/prod", "1/1/3")}
    queues = [
        queue(name, {"volcano.sh/hierarchy": path, "volcano.sh/hierarchy-weights": weights})
        for name, (path, weights) in levels.items()
    ]
    work = [gang(name, 16, min_member=1, queue=name, cpu=1) for name in levels]
    world = World(nodes(4), queues, *work, config=only("drf, enableHierarchy: true"))
    assert world.bound(*levels) == (8, 2, 6)


@pytest.mark.parametrize(
    ("bodies", "name", "said"),
    [
        ([pod("p", cpu=1, annotations={"volcano.sh/numa-topology-policy": "best-effort"})], "p", "NUMA node"),
        ([pod("p", cpu=1, annotations={TYPE: "MostAllocated"})], "p", "resource-strategy-fit plugin"),
        (training(), "train", "task-topology plugin"),
    ],
)
def test_a_wish_that_has_no_effect_gets_one_event(bodies, name, said):
    assert [said in str(each) for each in World(nodes(2), *bodies).wait(60).events(name)].count(True) == 1
