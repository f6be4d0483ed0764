"""Opening and closing Queues, and automatic PodGroups."""

import pytest

from muster.controllers.api import owner_reference, ref_of
from muster.sandbox.objects import manifest, pod, pod_group, queue
from tests.controllers.builders import job
from tests.controllers.world import World, running

MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
QUEUE = "scheduling.volcano.sh/queue-name"
DESIRED = "deployment.kubernetes.io/desired-replicas"
GROUP = "scheduling.k8s.io/group-name"


def states(world):
    return [body.get("status", {}).get("state", "Open") for body in world.settle().all("Queue").values()]


def tree():
    return queue("team"), queue("a", parent="team"), queue("b", parent="team"), queue("deep", parent="a")


def test_a_new_queue_is_opened_unless_it_was_closed_meanwhile():
    world = World()
    _, late = world.create(queue("new")), world.create(queue("late"))
    world.deliver()
    world.patch(late, {"status": {"state": "Closed"}})
    while requests := world.controllers.step(world.now):
        for request in requests:
            world.send(request)
    assert [body["status"]["state"] for body in world.settle().all("Queue").values()] == ["Open", "Closed"]


def test_a_queue_is_closing_while_it_has_groups():
    world = running(queue("q"), pod_group("g", queue="q"))
    assert states(world.command("CloseQueue", "q")) == ["Closing"]
    world.delete(world.get("PodGroup", "g"))
    assert states(world) == ["Closed"]
    assert states(world.command("OpenQueue", "q")) == ["Open"]


def test_reopening_reopens_only_what_the_parent_closed():
    world = running(*tree())
    assert states(world.command("CloseQueue", "b").command("CloseQueue", "team")) == ["Closed"] * 4
    world.restart()
    assert states(world.command("OpenQueue", "a")) == ["Closed"] * 4
    assert "its parent team is closed" in world.said()
    assert states(world.command("OpenQueue", "team")) == ["Open", "Open", "Closed", "Open"]


def test_commands_are_carried_out_in_order():
    world = running(*tree()).command("CloseQueue", "deep").command("CloseQueue", "team")
    assert states(world.command("OpenQueue", "team").command("OpenQueue", "deep")) == ["Open"] * 4


def test_a_cycle_of_parents_comes_to_rest():
    world = running(queue("a", parent="b"), queue("b", parent="a"))
    assert states(world.command("CloseQueue", "a")) == ["Closed"] * 2


@pytest.mark.parametrize(("name", "namespace", "words"), [("root", "default", "cannot"), ("q", "tenant", "only in")])
def test_neither_root_nor_a_tenant_closes(name, namespace, words):
    world = running(queue(name)).command("CloseQueue", name, namespace)
    assert (states(world), world.all("Command")) == (["Open"], {})
    assert words in world.said()


def test_a_job_waits_for_a_queue_that_can_take_it():
    world = running(job(queue="q"))
    assert world.state()["message"] == "spec.queue: the queue q does not exist"
    world.create(queue("q") | {"status": {"state": "Closed"}})
    assert "is closed" in world.settle(0).state()["message"]
    child = world.create(queue("child", parent="q"))
    assert "not a leaf" in world.command("OpenQueue", "q").settle().state()["message"]
    world.delete(child)
    assert world.settle(0).phase() == "Running"


def test_a_job_that_names_no_queue_is_of_the_default_queue():
    world = World(default_queue="shared")
    for body in queue("default") | {"status": {"state": "Closed"}}, queue("shared"), job(queue="default"):
        world.create(body)
    assert world.settle().phase() == "Running"
    assert states(world.command("CloseQueue", "shared")) == ["Closed", "Closing"]


def owned(on_owner, kind="ReplicaSet", owner_spec=None, **options):
    metadata = {"namespace": "default", "annotations": on_owner}
    world = running(manifest("batch/v1" if kind == "Job" else "apps/v1", kind, "web", metadata, spec=owner_spec))
    owner = world.get(kind, "web")
    for index in range(2):
        body = pod(f"web-{index}", cpu=2, **options)
        body["metadata"]["ownerReferences"] = [owner_reference(ref_of(owner))]
        world.create(body)
    return world.settle(), owner


def test_an_owner_with_a_minimum_gets_a_group_that_follows_it():
    marks = {"scheduling.volcano.sh/queue-name": "q", "volcano.sh/network-topology-highest-tier": "2"}
    world, owner = owned({MIN_MEMBER: "2", "volcano.sh/preemptable": "false"}, priority="high", annotations=marks)
    name = f"podgroup-{owner['metadata']['uid']}"
    group = world.get("PodGroup", name)
    assert group["spec"].pop("minResources")["cpu"] == "4"
    topology = {"mode": "hard", "highestTierAllowed": 2}
    assert group["spec"] == {
        "minMember": 2,
        "queue": "q",
        "priorityClassName": "high",
        "networkTopology": topology,
    }
    assert group["metadata"]["annotations"] == {"volcano.sh/preemptable": "false"}
    assert [each["metadata"]["annotations"][GROUP] for each in world.all("Pod").values()] == [name] * 2
    world.patch(owner, {"metadata": {"annotations": {MIN_MEMBER: "3"}}})
    assert world.settle().get("PodGroup", name)["spec"]["minMember"] == 3
    world.patch(owner, {"spec": {"replicas": 0}})
    assert not world.settle().all("PodGroup")


@pytest.mark.parametrize(
    ("annotations", "options"),
    [
        ({}, {}),
        ({MIN_MEMBER: "2"}, {"scheduler": "default-scheduler"}),
        ({MIN_MEMBER: "2"}, {"group": "own"}),
    ],
)
def test_other_pods_are_left_alone(annotations, options):
    assert owned(annotations, **options)[0].requests == []


def test_a_queue_on_the_owner_is_used_unless_the_pods_name_one():
    for own, used in ({}, "q"), ({QUEUE: "own"}, "own"):
        world, _ = owned({MIN_MEMBER: "2", QUEUE: "q"}, annotations=own)
        assert [group["spec"]["queue"] for group in world.all("PodGroup").values()] == [used]


def test_a_replicaset_in_a_rolling_update_needs_only_the_pods_that_it_has():
    world, owner = owned({MIN_MEMBER: "3", DESIRED: "4"}, owner_spec={"replicas": 1})
    for replicas, least in (1, 1), (2, 2), (4, 3):
        world.patch(owner, {"spec": {"replicas": replicas}})
        assert [group["spec"]["minMember"] for group in world.settle().all("PodGroup").values()] == [least]
    assert not world.said()


@pytest.mark.parametrize(("with_surge", "minimums"), [("4", [3, 1, 2, 3]), ("6", [3, 3, 3, 3])])
def test_old_pods_on_nodes_count_for_a_new_replicaset_unless_it_is_made_whole(with_surge, minimums):
    marks = {MIN_MEMBER: "3", DESIRED: "3", "deployment.kubernetes.io/max-replicas": with_surge}
    world, old = owned(marks, owner_spec={"replicas": 2})
    world.create(manifest("apps/v1", "ReplicaSet", "new", {"namespace": "default", "annotations": marks}))
    new = world.get("ReplicaSet", "new")
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "d", "controller": True}
    world.patch(old, {"metadata": {"ownerReferences": [deployment]}})
    world.patch(new, {"metadata": {"ownerReferences": [deployment]}, "spec": {"replicas": 3}})
    member = pod("new-0")
    member["metadata"]["ownerReferences"] = [owner_reference(ref_of(new))]
    world.create(member)

    def minimum():
        return world.settle().get("PodGroup", f"podgroup-{new['metadata']['uid']}")["spec"]["minMember"]

    seen = [minimum()]
    for name in "web-0", "web-1":
        world.patch(world.get("Pod", name), {"spec": {"nodeName": "n"}})
    seen.append(minimum())
    for name in "web-0", "web-1":
        world.delete(world.get("Pod", name))
        seen.append(minimum())
    assert seen == minimums


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("StatefulSet", {"replicas": 3, "podManagementPolicy": "OrderedReady"}, "podManagementPolicy: Parallel"),
        ("StatefulSet", {"replicas": 3, "podManagementPolicy": "Parallel"}, ""),
        ("ReplicaSet", {"replicas": 2}, "only 2 at a time"),
        ("Job", {"parallelism": 2}, "only 2 at a time"),
    ],
)
def test_an_owner_that_will_never_make_its_minimum_is_warned_of(kind, spec, words):
    world, _ = owned({MIN_MEMBER: "3"}, kind, spec)
    assert [group["spec"]["minMember"] for group in world.all("PodGroup").values()] == [3]
    warned = [each["involvedObject"]["kind"] for each in world.all("Event").values() if words in each["message"]]
    assert warned == ([kind, "Pod"] if words else [])


def test_a_minimum_that_is_no_number_is_reported_and_not_guessed():
    world, _ = owned({MIN_MEMBER: "four"})
    assert not world.all("PodGroup")
    assert world.said().startswith(f"{MIN_MEMBER}: 'four'")
