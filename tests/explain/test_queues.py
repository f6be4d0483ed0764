import json

from muster.sandbox.objects import gang, nodes, pod_group, queue
from tests.explain.builders import on_nodes, snapshot
from tests.world import configuration

CLUSTER = (
    nodes(2, cpu=10),
    queue("research", capability={"cpu": 15}),
    queue("vision", parent="research", deserved={"cpu": 4}, guarantee={"resource": {"cpu": 2}}),
    queue("greedy", guarantee={"resource": {"cpu": 99}}),
    on_nodes(gang("runs", 1, queue="vision", cpu=6), "node-0"),
    gang("fits", 1, queue="vision", cpu=1),
    pod_group("podless", queue="vision", minResources={"cpu": "3"}),
)


def queues(muster, tmp_path, *words):
    snapshot(*CLUSTER, config=configuration("", "capacity, enableHierarchy: true")).save(tmp_path / "snapshot")
    return muster("queues", "--snapshot", tmp_path / "snapshot", *words).out


def test_use_is_what_the_cluster_has_bound_and_work_without_pods_waits_too(muster, tmp_path):
    report = json.loads(queues(muster, tmp_path, "-o", "json"))
    rows = {each["name"]: each for each in report["queues"]}
    assert list(rows) == ["root", "default", "greedy", "research", "vision"]
    assert report["cluster"]["cpu"] == "20"
    vision = {"guarantee": "2", "share": "4", "capability": None, "used": "6", "waiting": "4"}
    assert rows["vision"]["resources"]["cpu"] == vision
    assert (rows["research"]["runningGangs"], rows["research"]["waitingGangs"]) == (1, 2)
    assert "99 cpu" in rows["greedy"]["problems"][0]


def test_a_bar_is_to_the_scale_of_the_cluster(muster, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    [line] = [each for each in queues(muster, tmp_path).splitlines() if "  └ vision" in each]
    assert line.endswith("▇" * 6 + "▓" * 3 + "░" * 6 + "·" * 15)
