"""Replays whose figures can be worked out by hand."""

import pytest

from muster.codec.kinds import BY_NAME
from muster.model.resources import GPU
from muster.profile import parse
from muster.sandbox.objects import gang, nodes, pod, priority_class
from muster.sim.replay import workload_file
from muster.sim.replay.capture import capture
from muster.sim.replay.results import measure
from muster.sim.replay.simulated_cluster import SimulatedCluster
from muster.sim.replay.tables import format_duration
from muster.state.settings import Settings
from tests.world import World, configuration

HOUR = 3600


def job(name, gpus, cpu=1, **fields):
    return {"name": name, "requests": {GPU: gpus, "cpu": cpu}, **fields}


def workload(*jobs, count=1, **more):
    machines = [{"name": "node", "count": count, "resources": {GPU: 8, "cpu": 16}}]
    return workload_file.build({"nodes": machines, "jobs": list(jobs), **more})


def run(work, config="", **settings):
    cluster = SimulatedCluster(work, parse(config), Settings(**settings))
    progress = list(cluster.run())
    assert progress == sorted(progress)
    assert not [difference for found in cluster.engine.audit() for difference in found]
    return measure("test", cluster)


def test_a_job_waits_until_the_one_before_it_ends():
    figures = run(workload(job("first", 8, runs="1h"), job("second", 2, pods=2, at="10m", runs="1h")))
    assert (figures.seconds, figures.finished) == (2 * HOUR, 2)
    gpus = figures.utilisation[GPU]
    assert (gpus.mean, gpus.while_arriving, gpus.peak) == (0.75, 1, 1)
    assert {size: each.worst for size, each in figures.waits_by_gang_size.items()} == {"1": 0, "2-7": 3000}


def test_a_capability_makes_only_its_own_queue_wait():
    jobs = job("a", 2, count=2, queue="capped", runs="1h"), job("b", 2, count=2, runs="1h")
    figures = run(workload(*jobs, queues=[{"name": "capped", "capability": {GPU: 2}}]))
    assert {name: each.worst for name, each in figures.waits_by_queue.items()} == {
        "capped": HOUR,
        "default": 0,
    }


def test_evicted_work_comes_back_and_runs_again_from_the_beginning():
    work = workload(job("low", 4, pods=2, runs="2h"), job("high", 8, priority=10, at="1h", runs="1h"))
    figures = run(work, configuration("preempt"))
    evictions, grace = figures.evictions, 30
    assert (evictions.pods, evictions.jobs, evictions.lost_gpu_hours) == (2, 1, 8)
    assert (figures.finished, figures.seconds, figures.first_waits.worst) == (2, 4 * HOUR + grace, grace)


def test_the_wait_after_each_eviction_counts():
    urgent = job("high", 8, count=2, priority=10, at="1h", every="2h", runs="1h")
    figures = run(workload(job("low", 4, pods=2, runs="2h"), urgent), configuration("preempt"))
    (victim,), waited = figures.evictions.by_job, 2 * (HOUR + 30)
    assert (victim.name, victim.pods, victim.stops, victim.waited) == ("default/low-0", 4, 2, waited)
    assert (figures.waits.worst, figures.waits_by_gang_size["2-7"].worst) == (waited, waited)
    assert (figures.evictions.most_stops, figures.evictions.never_restarted) == (2, 0)


def test_an_evicted_job_that_never_starts_again_waits_until_the_end():
    jobs = job("low", 4, runs="2h"), job("service", 5, priority=10, at="1h"), job("last", 1, at="2h", runs="1h")
    figures = run(workload(*jobs), configuration("preempt"))
    assert (figures.waits.worst, figures.waits.never_started, figures.evictions.never_restarted) == (2 * HOUR, 0, 1)


def test_a_job_that_keeps_its_minimum_loses_nothing_to_an_eviction():
    work = workload(job("low", 4, pods=2, minimum=1, runs="2h"), job("high", 4, priority=10, at="1h", runs="10m"))
    figures = run(work, configuration("preempt"))
    assert (figures.evictions.pods, figures.evictions.lost_gpu_hours, figures.seconds) == (1, 0, 2 * HOUR)


def test_a_job_that_can_never_start_is_counted_and_the_replay_ends():
    figures = run(workload(job("service", 4), job("blocked", 8, at="1m", runs="1h"), job("huge", 9)))
    assert (figures.waits.started, figures.waits.never_started, figures.finished) == (1, 2, 0)


def test_gpus_are_stranded_where_the_cpu_has_run_out():
    figures = run(workload(job("hungry", 1, cpu=8, count=2, runs="1h"), count=2))
    assert (figures.stranded_gpus.mean, figures.stranded_gpus.peak) == (6, 6)


def test_a_reservation_ends_the_starvation_of_a_large_gang_and_backfill_uses_its_room():
    small = job("small", 2, count=30, every="15m", runs="40m", estimate="1x")
    short = job("short", 1, at="67m", runs="5m", estimate="1x", queue="short")
    work = workload(small, short, job("large", 4, pods=2, at="1h1m", runs="10m"), queues=[{"name": "short"}])
    starved, reserved = run(work, reserve=False), run(work)
    assert starved.waits_by_gang_size["2-7"].worst > 6 * HOUR
    assert reserved.waits_by_gang_size["2-7"].worst == 39 * 60
    assert reserved.waits_by_queue["short"].worst == 0


def test_without_departures_the_cluster_fills():
    figures = run(workload(job("a", 3, count=4, every="1h", runs="1m")).endless())
    assert (figures.utilisation[GPU].peak, figures.waits.never_started) == (0.75, 2)


def test_a_seed_decides_the_workload_and_one_stream_does_not_disturb_another():
    def times(*more, seed=1):
        work = workload(*more, job("a", 1, count=5, every="0..1h", runs="1m..1h"), seed=seed)
        return [(each.arrives, each.runs) for each in work.jobs[-5:]]

    assert times() == times(job("b", 1, every="0..1h")) != times(seed=2)


def captured(world):
    objects = [BY_NAME[body["apiVersion"], body["kind"]].decode(body) for body in world.objects.values()]
    return capture(objects, world.now)


def test_a_captured_cluster_shows_what_another_configuration_would_evict():
    world = World(nodes(2, cpu=4), priority_class("high", 10), gang("low", 2, cpu=4))
    work = captured(world.add(gang("urgent", 2, cpu=4, priority="high")).wait())
    as_it_is, evicting = run(work), run(work, configuration("preempt"))
    assert (as_it_is.waits.started, as_it_is.waits.never_started, as_it_is.evictions.pods) == (0, 1, 0)
    assert (evicting.waits.started, evicting.waits.worst, evicting.evictions.pods) == (1, 30, 2)


def test_captured_pods_end_at_their_deadlines_and_other_schedulers_pods_stay():
    world = World(nodes(1, cpu=4), pod("foreign", cpu=1, scheduler="other", node="node-0"))
    world.add(pod("timed", cpu=2, spec={"activeDeadlineSeconds": 1000}), pod("leaving", cpu=1)).wait(400)
    figures = run(captured(world.terminate("leaving").add(pod("next", cpu=3))))
    assert (figures.waits.worst, figures.finished, figures.utilisation["cpu"].peak) == (600, 1, 1)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (59.6, "1m"), (3725, "1h2m"), (86460, "1d"), (None, "-")])
def test_times_are_given_in_two_units(seconds, text):
    assert format_duration(seconds) == text


def test_a_time_limit_ends_a_job_for_good_even_if_it_would_run_for_ever():
    limits = {"muster/max-run-time": "10h", "muster/max-grace-period": "5s", "muster/max-priority": 7}
    jobs = job("endless", 8), job("next", 8, at="1s", runs="1h")
    figures = run(workload(*jobs, queues=[{"name": "root", "annotations": limits}]))
    assert (figures.finished, figures.timed_out, figures.evictions.pods) == (2, 1, 0)
    assert figures.waits.worst == 10 * HOUR + 4


def test_taints_and_network_limits_keep_jobs_off_nodes():
    def rack(name, **more):
        return {"name": name, "count": 2, "resources": {GPU: 8, "cpu": 16}, "labels": {"rack": name}, **more}

    jobs = [
        job(
            "wide",
            8,
            pods=3,
            queue="wide",
            tolerations=[{"operator": "Exists"}],
            networkTopology={"highestTierAllowed": 1},
        ),
        job("plain", 8, pods=3, queue="plain"),
        job("tolerant", 8, pods=3, tolerations=[{"key": "sick", "operator": "Exists"}]),
    ]
    queues = [{"name": "wide"}, {"name": "plain"}]
    work = workload_file.build(
        {"nodes": [rack("a"), rack("b", taints=[{"key": "sick"}])], "jobs": jobs, "queues": queues}
    )
    figures = run(
        work, configuration("", "proportion", "name: network-topology-aware, arguments: {hypernode.labels: rack}")
    )
    assert {name: each.started for name, each in figures.waits_by_queue.items()} == {
        "default": 1,
        "plain": 0,
        "wide": 0,
    }
