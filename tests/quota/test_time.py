"""Fair share over time, and smallest-first."""

from collections import Counter

import pytest

from muster.engine.events import UsageRestored
from muster.profile import parse
from muster.sandbox.objects import gang, nodes, pod, pod_group, queue
from muster.sim.replay import workload_file
from muster.sim.replay.simulated_cluster import SimulatedCluster
from tests.world import World, configuration

HOUR = 3600
GPU = "nvidia.com/gpu"


def over_time(plugin="proportion", actions="", half_life="1h"):
    return configuration(actions, f"{plugin}, arguments: {{usage-half-life: {half_life}}}")


@pytest.mark.parametrize(
    ("weights", "actions", "plugin"),
    [((1, 1), "", "capacity"), ((3, 1), "preempt, reclaim", "capacity"), ((5, 2, 1), "preempt, reclaim", "proportion")],
)
def test_queues_that_each_need_the_whole_cluster_get_their_weights_part(weights, actions, plugin):
    queues = [
        {"name": f"q{n}", "weight": each, "deserved": {GPU: 16 * each // sum(weights)}}
        for n, each in enumerate(weights)
    ]
    jobs = [
        {"name": each["name"], "queue": each["name"], "count": 80, "pods": 2, "requests": {GPU: 8}, "runs": "30m"}
        for each in queues
    ]
    work = workload_file.build(
        {"nodes": [{"name": "n", "count": 2, "resources": {GPU: 8}}], "queues": queues, "jobs": jobs}
    )
    cluster = SimulatedCluster(work, parse(over_time(plugin, actions, "4h")))
    for _ in cluster.run():
        if cluster.now >= cluster.start + 40 * HOUR:
            break
    finished = Counter(run.job.queue for run in cluster.job_runs if run.finished)
    parts = [finished[each["name"]] / 80 for each in queues]
    assert parts == pytest.approx([each / sum(weights) for each in weights], abs=0.05)
    assert sum(run.evicted for run in cluster.job_runs) == 0


@pytest.mark.parametrize(("config", "reclaimed"), [(configuration("reclaim"), 4), (over_time(actions="reclaim"), 6)])
def test_a_queue_that_has_gone_without_reclaims_more_than_its_weights_part(config, reclaimed):
    world = World(nodes(8), queue("a"), queue("b"), gang("hog", 8, min_member=1, queue="a", cpu=4), config=config)
    world.wait(10 * HOUR).add(gang("mine", 8, min_member=1, queue="b", cpu=4))
    for _ in range(8):
        world.reap()
    assert world.bound("mine") == reclaimed


def test_a_new_leader_knows_which_queue_has_had_its_turn():
    world = World(nodes(1), queue("a"), queue("b"), gang("first", 1, queue="a", cpu=4), config=over_time()).wait(HOUR)
    world.add(gang("again", 1, queue="a", cpu=4)).wait().add(gang("other", 1, queue="b", cpu=4))
    record = world.engine.usage.record(world.now)
    world.restart(settle=False)
    world.engine.apply(UsageRestored(record), world.now)
    assert world.finish("first").bound("again", "other") == (0, 1)


def lasting(name, cpu, seconds):
    return pod(name, cpu=cpu, spec={"activeDeadlineSeconds": seconds})


@pytest.mark.parametrize(("waited", "first"), [(HOUR, "small"), (13 * HOUR, "large")])
def test_the_least_size_times_length_goes_first_until_a_gang_has_waited_twelve_hours(waited, first):
    world = World(
        nodes(1), lasting("running", 4, 20 * HOUR), config=configuration("", "proportion", "name: smallest-first")
    )
    world.add(lasting("large", 4, 4 * HOUR)).wait(waited).add(lasting("small", 3, HOUR))
    assert world.finish("running").bound(first) == 1


@pytest.mark.parametrize(("needed", "starts"), [(3, 1), (4, 0)])
def test_longer_work_borrows_reserved_room_only_if_the_holder_keeps_enough(needed, starts):
    world = World(nodes(1), lasting("running", 2, 2 * HOUR)).add(lasting("holder", needed, HOUR)).wait(600)
    assert world.add(lasting("long", 1, 9 * HOUR)).bound("long") == starts
    assert world.add(lasting("second", 1, 9 * HOUR)).bound("second") == 0
    assert world.finish("running").bound("holder") == 1


def test_a_held_gang_gives_up_its_reservation_and_keeps_its_age():
    world = World(nodes(1), pod("running", cpu=2)).add(gang("old", 1, cpu=4)).wait(600).add(pod("small", cpu=2))
    assert world.bound("small") == 0
    world.patch("PodGroup", "old", {"metadata": {"annotations": {"muster/held": "true"}}}).wait()
    assert (world.bound("small"), world.reason("old-0")) == (1, "Held")
    world.add(gang("young", 1, cpu=4)).wait(600)
    world.patch("PodGroup", "old", {"metadata": {"annotations": {"muster/held": None}}}).wait()
    assert world.finish("running").finish("small").bound("old", "young") == (1, 0)


def test_a_held_group_is_owed_no_room():
    world = World(nodes(1), pod_group("held", 1, minResources={"cpu": 4})).wait()
    world.patch("PodGroup", "held", {"metadata": {"annotations": {"muster/held": "true"}}})
    assert world.add(pod_group("next", 1, minResources={"cpu": 4})).wait().phase("next") == "Inqueue"
