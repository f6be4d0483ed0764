"""The default configuration keeps GPUs in usable blocks."""

from muster.sandbox.objects import gang, node, nodes, pod, pods
from tests.world import World, configuration


def test_small_pods_fill_one_node_before_they_open_another():
    world = World(nodes(4, gpu=8, cpu=64), pods("small", 5, gpu=1, cpu=1), gang("g", 3, gpu=1, cpu=1))
    assert len({*world.nodes_of("small"), *world.nodes_of("g")}) == 1


def test_a_pod_without_gpus_takes_the_node_with_the_fewest_free():
    world = World(node("whole", gpu=8), node("begun", gpu=8), pod("first", node="begun", gpu=1), pod("p", cpu=1))
    assert world.nodes_of("p") == ["begun"]
    assert world.add(node("plain", cpu=64), pod("q", cpu=1)).nodes_of("q") == ["plain"]


def test_a_tie_goes_to_the_node_where_no_gpu_is_stranded():
    cluster = [node("little-cpu", gpu=4, cpu=16), node("little-memory", gpu=4, cpu=32, memory="8Gi")]
    world = World(cluster, node("roomy", gpu=4, cpu=64), pod("p", gpu=1, cpu=12, memory="7Gi"))
    assert world.nodes_of("p") == ["roomy"]


def test_a_fraction_of_a_stranded_gpu_does_not_cost_the_largest_node():
    world = World(node("large", gpu=8, cpu=128), node("usual", gpu=8, cpu=96), pod("p", gpu=1, cpu=15))
    assert world.nodes_of("p") == ["usual"]


def test_a_preferred_affinity_comes_before_packing():
    term = {"weight": 1, "preference": {"matchExpressions": [{"key": "liked", "operator": "Exists"}]}}
    spec = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}
    world = World(node("tight", gpu=1), node("liked", gpu=8, labels={"liked": "y"}), pod("p", gpu=1, spec=spec))
    assert world.nodes_of("p") == ["liked"]


def test_among_nodes_without_gpus_the_other_scores_decide():
    config = configuration("", "proportion", "name: gpupack")
    assert len(set(World(nodes(3, cpu=16), pods("p", 3, cpu=2), config=config).nodes_of("p"))) == 3


def test_a_pod_that_would_leave_free_gpus_without_cpu_goes_elsewhere_if_it_can():
    world = World(node("tight", gpu=2, cpu=16), node("roomy", gpu=8, cpu=96), pod("p", gpu=1, cpu=15))
    assert world.nodes_of("p") == ["roomy"]
    assert World(node("tight", gpu=2, cpu=16), pod("p", gpu=1, cpu=15)).nodes_of("p") == ["tight"]


def test_a_node_that_has_run_out_already_is_filled_by_whatever_fits():
    cluster = [node("tight", gpu=4, cpu=32), node("roomy", gpu=8, cpu=96), pod("hog", node="tight", cpu=31)]
    assert World(cluster, pod("p", gpu=1, cpu="500m")).nodes_of("p") == ["tight"]
