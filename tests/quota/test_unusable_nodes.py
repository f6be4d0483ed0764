import pytest

from muster.engine import overview
from muster.sandbox.objects import gang, node, pod, pod_group, queue
from tests.quota.test_queues import CAPACITY, TREE, crowd, guaranteed
from tests.world import World


def tainted(key):
    return {"taints": [{"key": key, "effect": "NoSchedule"}]}


OUT_OF_SERVICE = [{"unschedulable": True}, *(tainted(f"node.kubernetes.io/{x}") for x in ("not-ready", "unreachable"))]
UNUSABLE = [*OUT_OF_SERVICE, tainted("dedicated")]
TOLERANT = {"tolerations": [{"operator": "Exists"}]}


def shares(world, *names):
    queues = overview.queues(world.engine, world.engine.view(world.now))
    found = {each.queue.name: each.share["cpu"] // 1000 for each in queues}
    return tuple(found[name] for name in names)


def contended(*more):
    return World(queue("a"), queue("b"), crowd("a"), crowd("b"), node("n", cpu=8), *more)


@pytest.mark.parametrize("spec", UNUSABLE, ids=str)
def test_a_node_that_no_pod_could_use_is_in_nobody_s_share(spec):
    assert shares(contended(node("idle", cpu=8, spec=spec)), "a", "b") == (4, 4)


def test_a_tainted_node_is_shared_for_as_long_as_some_pod_tolerates_it():
    world = contended(node("pool", cpu=8, spec=tainted("dedicated"))).add(pod("p", group="a", cpu=1, spec=TOLERANT))
    assert shares(world, "a", "b") == (8, 8)
    assert shares(world.finish("p"), "a", "b") == (4, 4)


@pytest.mark.parametrize("spec", OUT_OF_SERVICE, ids=str)
def test_of_a_node_out_of_service_only_what_our_pods_take_is_shared(spec):
    running = pod("p", group="a", cpu=2, node="old", spec=TOLERANT)
    assert shares(contended(node("old", cpu=8, spec=spec), running), "a", "b") == (5, 5)


def test_work_that_cannot_start_in_its_queue_takes_no_share():
    closed = queue("closed") | {"status": {"state": "Closed"}}
    world = contended(closed, queue("root"), crowd("closed"), crowd("missing"), crowd("root"))
    assert shares(world, "a", "b") == (4, 4)


def test_work_in_a_queue_that_has_gained_children_takes_no_share():
    queues = queue("org", deserved={"cpu": 8}), queue("a", parent="org"), queue("b", parent="org")
    world = World(*queues, crowd("a"), crowd("b"), node("n", cpu=8), config=TREE)
    assert shares(world.add(queue("below", parent="b")), "a", "b") == (8, 0)


def test_groups_that_wait_for_admission_count_towards_their_queue_s_share():
    backlog = [pod_group(f"b{i}", queue="b", minResources={"cpu": "1"}) for i in range(8)]
    world = World(queue("a"), queue("b"), crowd("a"), node("n", cpu=8)).add(backlog)
    assert (world.phase("b7"), shares(world, "a", "b")) == ("Pending", (4, 4))


@pytest.mark.parametrize("config", ["", CAPACITY])
@pytest.mark.parametrize("spec", UNUSABLE, ids=str)
def test_a_guarantee_is_not_kept_on_a_node_that_no_pod_could_use(spec, config):
    cluster = node("n", cpu=8), node("idle", cpu=8, spec=spec), guaranteed("vip", 3), queue("rest")
    world = World(*cluster, crowd("rest"), config=config)
    assert (world.bound("rest"), world.add(crowd("vip")).bound("vip")) == (5, 3)


def test_a_guarantee_is_kept_on_tainted_nodes_that_its_queue_s_work_could_use():
    cluster = node("n", cpu=8), node("pool", cpu=8, labels={"pool": "vip"}, spec=tainted("vip"))
    serving = gang("serving", 1, queue="vip", cpu=1, spec=TOLERANT | {"nodeSelector": {"pool": "vip"}})
    assert World(*cluster, guaranteed("vip", 4), queue("rest"), serving).add(crowd("rest")).bound("rest") == 8


def test_a_gang_that_is_confined_to_a_pool_may_fill_it_while_other_nodes_cover_a_guarantee():
    cluster = node("n", cpu=8), node("pool", labels={"pool": "small"}), guaranteed("vip", 4), queue("rest")
    assert World(*cluster, crowd("rest", spec={"nodeSelector": {"pool": "small"}})).bound("rest") == 4


def test_a_guarantee_is_cut_to_the_nodes_in_service_and_not_dropped():
    world = World(node("n"), node("down", spec=OUT_OF_SERVICE[0]), guaranteed("vip", 6), pod("p", cpu=1))
    assert (world.bound("p"), world.events("vip")[0][:36]) == (0, "The guarantee of 6 cpu is cut to 4, ")


@pytest.mark.parametrize("spec", UNUSABLE, ids=str)
def test_no_group_is_admitted_for_a_node_that_no_pod_could_use(spec):
    world = World(node("n"), node("idle", cpu=64, spec=spec), pod_group("first", minResources={"cpu": "4"})).wait()
    assert world.add(pod_group("second", minResources={"cpu": "4"})).phase("second") == "Pending"
