"""Kubernetes' own PodGroups, and the other fields that are newer than 1.34."""

import pytest

from muster.codec.requests import effective_requests
from muster.sandbox.devices import claim, device_class, resource_slice
from muster.sandbox.objects import manifest, node, nodes, pod, pods, priority_class, queue
from tests.world import World, configuration

BETA, ALPHA = "scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha2"
IN_GROUP = {"schedulingGroup": {"podGroupName": "g"}}


def native(least=None, version=BETA, annotations=None, **spec):
    policy = {"gang": {"minCount": least}} if least else {"basic": {}}
    metadata = {"namespace": "default", "annotations": annotations or {}}
    return manifest(version, "PodGroup", "g", metadata, spec={"schedulingPolicy": policy} | spec)


def members(count, spec=None, **requests):
    return pods("g", count, spec=IN_GROUP | (spec or {}), **requests)


def condition(world):
    (only,) = world.get("PodGroup", "g")["status"]["conditions"]
    return only["type"], only["status"], only["reason"]


@pytest.mark.parametrize(("version", "kind"), [(BETA, "PodGroupInitiallyScheduled"), (ALPHA, "PodGroupScheduled")])
def test_a_gang_starts_whole_and_its_condition_then_stays_true(version, kind):
    world = World(node("a", cpu=3), native(4, version), members(4, cpu=1)).wait()
    assert (world.bound("g"), condition(world)) == (0, (kind, "False", "Unschedulable"))
    assert (world.add(node("b", cpu=1)).wait().bound("g"), condition(world)) == (4, (kind, "True", "Scheduled"))
    assert condition(world.terminate("g-0").reap().wait()) == (kind, "True", "Scheduled")


def test_pods_wait_for_their_group_and_start_one_by_one_under_the_basic_policy():
    world = World(node("a", cpu=2), members(3, cpu=1)).wait()
    assert "PodGroup g does not exist" in world.message("g-0")
    assert world.add(native()).bound("g") == 2


def test_a_group_with_no_pod_of_ours_is_left_alone():
    world = World(nodes(1), native(2), pods("g", 2, spec=IN_GROUP, scheduler="default-scheduler")).wait(400)
    assert (world.get("PodGroup", "g").get("status"), world.events("g")) == (None, [])


def test_a_gang_stays_on_one_value_of_its_topology_key():
    racks = [node("a", cpu=8, labels={"rack": "a"}), *nodes(2, "b", labels={"rack": "b"}), node("unlabelled", cpu=12)]
    world = World(racks, native(3, schedulingConstraints={"topology": [{"key": "rack"}]}), members(3, cpu=4)).wait()
    assert "one value of the label rack" in world.message("g-0")
    assert sorted(world.add(node("b-2", labels={"rack": "b"})).nodes_of("g")) == ["b-0", "b-1", "b-2"]


def test_the_annotation_names_the_queue():
    group = native(2, annotations={"scheduling.volcano.sh/queue-name": "small"})
    world = World(nodes(1), queue("small", capability={"cpu": 1}), group, members(2, cpu=1)).wait()
    assert (world.bound("g"), "small" in world.message("g-0")) == (0, True)


@pytest.mark.parametrize(("mode", "evicted"), [({"single": {}}, 1), ({"all": {}}, 4), ("PodGroup", 4)])
def test_the_disruption_mode_says_whether_members_go_together(mode, evicted):
    world = World(nodes(1), native(2, disruptionMode=mode), members(4, cpu=1), config=configuration("preempt")).wait()
    world.add(priority_class("high", 9), pod("urgent", cpu=1, spec={"priority": 9}))
    assert len(world.evicted()) == evicted


def test_members_share_the_claim_that_was_made_for_their_group():
    shared = claim("g-gpu")
    shared["metadata"]["ownerReferences"] = [{"kind": "PodGroup", "name": "g", "uid": "g", "controller": True}]
    users = members(2, {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}, cpu=1)
    for each in users:
        each["status"] = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "g-gpu"}]}
    assert World(node("n"), device_class(), resource_slice("n", 1), native(2), shared, users).wait().bound("g") == 2


@pytest.mark.parametrize(
    ("bodies", "said"),
    [
        ([pod("g-0", spec={"workloadRef": {"name": "w", "podGroup": "g"}})], "a Workload of Kubernetes 1.35"),
        ([pod("g-0", spec={"schedulingGroup": {"newKind": "g"}})], "a kind of scheduling group"),
        ([native(1, parentCompositePodGroupName="all"), members(1, cpu=1)], "CompositePodGroup all"),
    ],
)
def test_a_pod_in_a_kind_of_group_that_is_not_served_waits_and_says_so(bodies, said):
    assert said in World(nodes(1), *bodies).wait().message("g-0")


def test_a_pod_goes_only_to_a_node_that_declares_the_features_that_it_needs():
    needy, newer = pod("p", cpu=1), node("new")
    needy["spec"]["containers"][0]["restartPolicyRules"] = [{"action": "RestartAllContainers"}]
    newer["status"]["declaredFeatures"] = ["RestartAllContainersOnContainerExits"]
    world = World(node("old"), needy).wait()
    assert "didn't match Pod's required features" in world.message("p")
    assert world.add(newer).nodes_of("p") == ["new"]


@pytest.mark.parametrize(
    ("operator", "value", "bound"), [("Gt", "950", 1), ("Gt", "900", 0), ("Lt", "99", 1), ("Lt", "099", 0)]
)
def test_a_toleration_compares_numbers(operator, value, bound):
    tainted = node("n", spec={"taints": [{"key": "sla", "value": value, "effect": "NoSchedule"}]})
    toleration = {"key": "sla", "operator": operator, "value": "900"}
    assert World(tainted, pod("p", cpu=1, spec={"tolerations": [toleration]})).bound("p") == bound


def test_a_pod_that_is_being_resized_as_a_whole_takes_the_larger_amount():
    spec = {"containers": [{"name": "main"}], "resources": {"requests": {"cpu": "1", "memory": "2Ki"}}}
    status = {"resources": {"requests": {"cpu": "3", "memory": "1Ki"}}}
    assert dict(effective_requests(spec, status)) == {"cpu": 3000, "memory": 2048, "pods": 1}
