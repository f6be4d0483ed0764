"""What has been released keeps working: see "What stays stable" in docs/architecture.md.

The expected values, here and in `released/`, were taken from the first release. Add to them, but never change or
remove one. `e2e/test_released_daemon.py` has the routes and the metrics, which need a running daemon.
"""

import importlib
import inspect
import json
import re
import sys
from pathlib import Path

import pytest
import yaml

import muster.framework
from muster.cli.main import main
from muster.profile import grammar
from muster.sandbox.objects import gang, manifest, node, nodes, pod, pod_group, pods, priority_class, queue
from tests.explain.builders import on_nodes, snapshot
from tests.world import World, configuration

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/released"
RELEASED = yaml.safe_load((DATA / "surface.yaml").read_text())
FORMAT_1 = ROOT / "tests/explain/snapshot-format-1.json"


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `muster` in this process with no cluster to reach, and returns what it printed."""
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["muster", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed.out

    return run


@pytest.fixture
def ask(command, tmp_path):
    """Runs a command on a snapshot of some objects, and returns its JSON."""

    def run(words, bodies, status=0, **options):
        snapshot(*bodies, **options).save(tmp_path / "snapshot")
        return json.loads(command(*words, "--snapshot", tmp_path / "snapshot", "-o", "json", status=status))

    return run


# The plugin API


@pytest.fixture
def installed_plugins(tmp_path, monkeypatch):
    """Publishes the plugins of `released/` under the entry-point group, as installing a package would."""
    package = tmp_path / "released-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: released\nVersion: 1.0\n")
    points = "[muster.plugins]\ntenancy = released_tenancy:Tenancy\nprobe = released_probe:Probe\n"
    (package / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(DATA)
    grammar.installed.cache_clear()
    yield
    grammar.installed.cache_clear()


@pytest.fixture
def probe(installed_plugins):
    """The probe's module, after the engine has admitted, placed, preempted and refused with it."""
    module = importlib.reload(importlib.import_module("released_probe"))
    world = World(nodes(3), priority_class("high", 9), queue("other"), config=configuration("preempt", "probe"))
    world.add(gang("first", 2, cpu=3, group_spec={"minResources": {"cpu": 6}}), gang("second", 1, queue="other", cpu=3))
    world.add(gang("urgent", 2, cpu=3, priority="high")).reap().wait()
    assert world.bound("first", "second", "urgent") == (0, 1, 2)
    return module


def assert_has(value, member):
    """`member` is a name, or a call such as `get(kind, name)`, which must work by position and by keyword."""
    name, called, listed = member.rstrip(")").partition("(")
    assert hasattr(value, name), f"{value} has lost {name}"
    if called:
        parameters, signature = re.findall(r"\w+", listed), inspect.signature(getattr(value, name))
        assert signature.bind(*parameters).arguments == {each: each for each in parameters}, member


@pytest.mark.parametrize("module", RELEASED["modules"])
def test_a_plugin_can_import_and_call_what_it_could(module):
    for member in RELEASED["modules"][module]:
        assert_has(importlib.import_module(module), member)


def test_the_framework_still_exports_each_name():
    assert {each.partition("(")[0] for each in RELEASED["modules"]["muster.framework"]} <= {*muster.framework.__all__}


@pytest.mark.parametrize("path", RELEASED["classes"])
def test_a_class_keeps_its_members(path):
    module, _, name = path.rpartition(".")
    for member in RELEASED["classes"][path]:
        assert_has(getattr(importlib.import_module(module), name), member)


def test_the_engine_calls_every_extension_point_by_its_released_method(probe):
    assert {name for name in vars(probe.Probe) if not name.startswith("_")} == probe.CALLED


def test_the_values_that_a_plugin_is_given_keep_their_members(probe):
    for kind, members in RELEASED["given"].items():
        assert isinstance(probe.GIVEN[kind], object if kind == "Placer" else getattr(muster.framework, kind, object))
        for member in members:
            assert_has(probe.GIVEN[kind], member)


def test_the_example_plugin_as_it_was_released_rules_placement_and_eviction(installed_plugins):
    config = configuration("preempt", "proportion", "name: tenancy, arguments: {tenancy.exempt: shared}")
    world = World(nodes(2), priority_class("high", 9), pod("first", namespace="a", cpu=1), config=config)
    world.add(gang("second", 2, namespace="b", cpu=1), pod("third", namespace="c", cpu=1))
    assert not {*world.nodes_of("first")} & {*world.nodes_of("second")}
    assert "2 node(s) served another namespace" in world.message("third")
    assert world.add(pod("urgent", namespace="c", cpu=1, priority="high")).evicted() == ["first"]
    assert world.reap().add(pod("guest", namespace="shared", cpu=1)).bound("urgent", "third", "guest") == (1, 1, 1)


# The commands


@pytest.mark.parametrize("name", RELEASED["flags"])
def test_a_command_keeps_its_flags(command, name):
    listed = " ".join(re.findall(r"^  (-.*?)(?:  |$)", command(name, "--help"), re.MULTILINE))
    assert set(RELEASED["flags"][name]) <= set(re.findall(r"-[\w-]+", listed))


def test_run_still_takes_volcanos_flags(command):
    assert "Usage" in command("run", *RELEASED["volcano flags"], "--help")
    command("run", "--no-such-flag", "--help", status=2)


def fields(value, path=""):
    """The paths in a JSON document, with the type of each leaf, such as `shortage.holders[].amount: str`."""
    if isinstance(value, dict):
        return {each for key, item in value.items() for each in fields(item, f"{path}.{key}".lstrip("."))}
    if isinstance(value, list):
        return {f"{path}=list"} | {each for item in value for each in fields(item, f"{path}[]")}
    return {path if value is None else f"{path}={'number' if type(value) in (int, float) else type(value).__name__}"}


def full_node(**options):
    return [node("node-0", gpu=8), on_nodes(gang("old", 1, gpu=8, **options), "node-0")]


def test_the_json_of_each_command_keeps_its_fields_and_their_types(ask, command, tmp_path):
    cluster = [*full_node(spec={"activeDeadlineSeconds": 9000}), gang("train", 1, gpu=8)]
    limited = [*cluster, queue("q", capability={"nvidia.com/gpu": 9}, guarantee={"resource": {"cpu": 99}})]
    (tmp_path / "queue.json").write_text(json.dumps(queue("q", capabilty={})))
    outputs = {
        "why": ask(["why", "train"], cluster, age=600),
        "queues": ask(["queues"], limited),
        "check": ask(["check", "-f", tmp_path / "queue.json"], cluster, status=1),
        "simulate": json.loads(command("simulate", DATA / "workload.yaml", "-o", "json")),
    }
    for name, output in outputs.items():
        assert set(RELEASED["json"][name]) - fields(output) == set(), name


# Rules and reasons


def train(size=1, **options):
    return gang("train", size, **({"gpu": 8} | options))


def in_queue(*queues):
    return [node("node-0", gpu=8), *queues, train(queue="q")]


def with_spec(**spec):
    return [node("node-0", gpu=8), train(spec=spec)]


def admitted(name, gpus):
    group = pod_group(name, minResources={"nvidia.com/gpu": gpus})
    return group | {"status": {"phase": "Inqueue"}}


def hold(kind):
    return {"muster/hold": json.dumps({"kind": kind, "nodes": ["node-0"]})}


def labelled_node(key, value):
    return node("node-0", gpu=8, labels={key: value})


GPUS = {"nvidia.com/gpu": 4}
TREE = configuration("", "capacity, enableHierarchy: true")
QUEUE_GATE = {"schedulingGates": [{"name": "scheduling.volcano.sh/queue-allocation-gate"}]}
QUOTA = manifest("v1", "ResourceQuota", "quota", {"namespace": "default"}, status={"hard": {"cpu": "1"}})
GROUP_LIMIT = queue(
    "q",
    {"volcano.sh/nodegroup-resource-limits": json.dumps({"a": GPUS})},
    affinity={"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["a"]}},
)
TERMINATING = pod("old", node="node-0", gpu=8)
TERMINATING["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:10Z"

WAITS = {
    ("nodes", "Unschedulable"): [*full_node(), train()],
    ("too-large", "Unschedulable"): [node("node-0", gpu=8), train(2)],
    ("no-node", "Unschedulable"): [node("node-0", gpu=4), train()],
    ("executors", "Unschedulable"): [
        node("node-0", gpu=8),
        admitted("old", 6),
        pod("driver", group="old", node="node-0", gpu=1),
        admitted("train", 6),
        pod("train-0", group="train", gpu=1),
    ],
    ("capability", "WaitingForQueue"): in_queue(queue("q", capability=GPUS)),
    ("guarantee", "WaitingForQueue"): in_queue(queue("q"), queue("other", guarantee={"resource": GPUS})),
    ("no-queue", "WaitingForQueue"): in_queue(),
    ("closed-queue", "WaitingForQueue"): in_queue(queue("q") | {"status": {"state": "Closed"}}),
    ("namespace", "WaitingForQueue"): in_queue(queue("q", {"muster/allowed-namespaces": "other"})),
    ("broken-queue", "WaitingForQueue"): in_queue(queue("q", parent="missing")),
    ("inner-queue", "WaitingForQueue"): in_queue(queue("q"), queue("child", parent="q")),
    ("node-group-limit", "WaitingForQueue"): [
        labelled_node("volcano.sh/nodegroup-name", "a"),
        GROUP_LIMIT,
        train(queue="q"),
    ],
    ("held", "WaitingForQueue"): [
        node("node-0", gpu=8),
        pod("old", node="node-0", gpu=4),
        pod("large", gpu=8, annotations={"volcano.sh/sla-waiting-time": "1s", **hold("reservation")}),
        train(gpu=4),
    ],
    ("members", "WaitingForGang"): [node("node-0", gpu=8), train(min_member=2)],
    ("no-group", "WaitingForGang"): [nodes(1), pod("train", group="missing", cpu=1)],
    ("gated", "WaitingForGang"): with_spec(schedulingGates=[{"name": "example.com/gate"}]),
    ("queue-gate", "WaitingForGang"): with_spec(**QUEUE_GATE),
    ("overcommit", "WaitingForAdmission"): [
        node("node-0", gpu=8),
        admitted("old", 8),
        pods("old", 1, group="old", gpu=8),
        admitted("next", 8),
        pods("next", 1, group="next", gpu=8),
        pod_group("train", minResources=GPUS),
    ],
    ("resourcequota", "WaitingForAdmission"): [nodes(1), QUOTA, pod_group("train", minResources={"cpu": 2})],
    ("volume", "WaitingForVolume"): with_spec(volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]),
    ("eviction", "WaitingForEviction"): [
        node("node-0", gpu=8),
        TERMINATING,
        pod("train", gpu=8, annotations=hold("eviction")),
    ],
    ("unsupported", "Unsupported"): [nodes(1), train(group_spec={"networkTopology": {"highestTierAllowed": 1}})],
    ("no-backfill", "Unsupported"): [nodes(1), gang("train", 1)],
    ("invalid", "Invalid"): [nodes(1), train(annotations={"volcano.sh/cooldown-time": "soon"})],
    ("topology", "Invalid"): [
        labelled_node("rack", "a"),
        train(group_spec={"networkTopology": {"highestTierName": "missing"}}),
    ],
}
CONFIGURATIONS = {
    "broken-queue": TREE,
    "inner-queue": TREE,
    "eviction": configuration("preempt"),
    "no-backfill": configuration().replace(", backfill", ""),
    "node-group-limit": configuration("", "proportion", "name: nodegroup"),
    "resourcequota": configuration("", "proportion", "name: resourcequota"),
    "topology": configuration("", "proportion", "name: network-topology-aware, arguments: {hypernode.labels: rack}"),
}


@pytest.mark.parametrize(("rule", "reason"), WAITS)
def test_a_wait_keeps_its_rule_and_its_reason(ask, rule, reason):
    answer = ask(["why", "train"], WAITS[rule, reason], config=CONFIGURATIONS.get(rule, ""))
    assert (answer["rule"], answer["reason"]) == (rule, reason), answer["message"]


def test_the_reasons_keep_their_names_and_their_words():
    reasons = importlib.import_module("muster.model.refusals").Reason
    assert RELEASED["reasons"].items() <= {name: str(each) for name, each in reasons.__members__.items()}.items()


# Snapshots. `explain/test_snapshot.py` checks that the file of version 1 can be read.


def test_a_snapshot_of_version_1_loses_no_field_when_it_is_taken_again():
    old = json.loads(FORMAT_1.read_text())
    bodies = [
        item | {key: kind[key] for key in ("apiVersion", "kind")} for kind in old["objects"] for item in kind["items"]
    ]
    new = json.loads(snapshot(bodies, config=old["configuration"]).encode())
    assert fields(old) - fields(new) == set()


def test_a_snapshot_keeps_each_annotation_that_scheduling_reads():
    saved = snapshot(pod("annotated", annotations=dict.fromkeys(RELEASED["annotations"], "1"))).encode().decode()
    assert [key for key in RELEASED["annotations"] if f'"{key}"' not in saved] == []
