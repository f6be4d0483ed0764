"""`muster jobs`, and the expected starts that it shares with `why` and the page."""

import json

import pytest

from muster.cli.jobs import _changes
from muster.codec.fields import parse_time
from muster.explain.job_list import job_list
from muster.explain.loading import load_engine
from muster.explain.snapshot import Snapshot
from muster.explain.starts import find_starts
from muster.sandbox.objects import gang, nodes, pod, pod_group, queue
from muster.ui.page_data import page_data
from tests.explain.builders import NOW, job, snapshot
from tests.world import World, configuration

HOUR = 3600
TREE = configuration("", "capacity, enableHierarchy: true")


def lasting(name, hours, **options):
    return pod(name, gpu=8, spec={"activeDeadlineSeconds": hours * HOUR}, **options)


LINE = nodes(1, gpu=8), lasting("first", 1, node="node-0"), lasting("second", 2), lasting("third", 2)


@pytest.fixture
def jobs(muster, tmp_path):
    def run(cluster, *words):
        cluster.save(tmp_path / "snapshot")
        return muster("jobs", *words, "--snapshot", tmp_path / "snapshot")

    return run


def rows(printed):
    return {row["name"]: row for row in json.loads(printed.out)["jobs"]}


def test_each_gang_in_line_waits_for_the_stated_lengths_before_it(jobs):
    lines = jobs(snapshot(*LINE, age=0), "-n", "default").out.splitlines()
    assert [" ".join(line.split()) for line in lines[:4]] == [
        "NAME STATE QUEUE PODS SIZE WAITED START REASON",
        "first running default 1 8 nvidia.com/gpu 0s 0s ago",
        "second waiting default 1 8 nvidia.com/gpu 0s in 1h Unschedulable",
        "third waiting default 1 8 nvidia.com/gpu 0s in 3h Unschedulable",
    ]


def test_why_and_the_page_have_the_same_start(answer):
    said, loaded = answer(LINE, "third")["expectedStart"], load_engine(snapshot(*LINE))
    shown = page_data(loaded, NOW, find_starts(loaded.engine, NOW, budget=60)[0])["gangs"][-1]["expected"]
    assert said == {"time": shown.time, "basis": "stated"}
    assert parse_time(shown.time) == NOW + 3 * HOUR - 119


def test_a_start_is_predicted_from_runs_that_a_snapshot_keeps(jobs):
    world = World(nodes(1, gpu=8), pod("earlier", gpu=8)).wait(2 * HOUR).finish("earlier")
    world.add(pod("runs", gpu=8)).wait(HOUR).add(pod("waits", gpu=8))
    cluster = Snapshot.of(world.objects.values(), world.now)
    assert rows(jobs(cluster, "-o", "json"))["waits"]["expectedStart"] is None
    cluster.usage = world.engine.usage.record(world.now)
    assert "in 1h (predicted)" in jobs(cluster).out


def test_a_group_without_pods_gets_a_start_and_one_that_can_never_fit_gets_none(jobs):
    groups = (pod_group(name, 2, minResources={"nvidia.com/gpu": gpus}) for name, gpus in (("fits", 8), ("never", 16)))
    listed = rows(jobs(snapshot(*LINE[:2], *groups, age=0), "-o", "json"))
    assert parse_time(listed["fits"]["expectedStart"]["time"]) == NOW + HOUR
    assert listed["never"]["expectedStart"] is None


def test_gated_pods_and_suspended_jobs_are_held(jobs):
    suspended = job("paused", 3) | {"status": {"state": {"phase": "Aborted"}}}
    gated = pod("gated", cpu=1, spec={"schedulingGates": [{"name": "example.com/review"}]})
    listed = rows(jobs(snapshot(nodes(1), suspended, gated), "-o", "json"))
    assert {name: (row["state"], row["pods"]) for name, row in listed.items()} == {
        "paused": ("held", 3),
        "gated": ("held", 1),
    }


@pytest.mark.parametrize(
    ("words", "names"), [(["-A"], "xyz"), (["-n", "ml"], "y"), (["--queue", "top"], "xy"), (["--queue", "a"], "x")]
)
def test_work_is_chosen_by_namespace_and_by_branch(jobs, words, names):
    queues = queue("top"), queue("a", parent="top"), queue("b", parent="top")
    gangs = gang("x", 1, queue="a", cpu=1), gang("y", 1, queue="b", namespace="ml", cpu=1), gang("z", 1, cpu=1)
    assert sorted(rows(jobs(snapshot(nodes(1), *queues, *gangs, config=TREE), "-o", "json", *words))) == list(names)


def test_watch_lists_again_only_after_a_change(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    clusters = snapshot(*LINE[:3], age=0), snapshot(*LINE[:3], age=60), snapshot(*LINE)
    changes = _changes((job_list(each, load_engine(each), None, None) for each in clusters).__next__)
    assert [len(next(changes).jobs), len(next(changes).jobs)] == [2, 3]


def test_one_run_of_other_work_does_not_overrule_a_stated_length():
    world = World(nodes(1, gpu=8), pod("probe", cpu=1)).finish("probe").add(lasting("runs", 1), lasting("waits", 1))
    start = find_starts(world.engine, world.now, budget=60)[0].popitem()[1]
    assert (parse_time(start.time) - world.now, start.basis) == (pytest.approx(HOUR, abs=10), "stated")
