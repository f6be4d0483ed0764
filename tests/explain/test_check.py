import io
import json
import sys
from pathlib import Path

import pytest
import yaml

from muster.sandbox.devices import claim, device_class, request, resource_slice
from muster.sandbox.objects import gang, manifest, nodes, pod, pod_group, priority_class, queue
from tests.explain.builders import job, on_nodes, snapshot
from tests.world import configuration

TREE = configuration("", "capacity, enableHierarchy: true")
CLUSTER = nodes(4, cpu=41), queue("vision", capability={"cpu": 100}), priority_class("urgent", 9)


def guaranteed(name, cpu, **spec):
    return queue(name, guarantee={"resource": {"cpu": cpu}}, **spec)


def configmap(**data):
    return manifest("v1", "ConfigMap", "volcano-scheduler-configmap", data=data)


@pytest.fixture
def check(muster, tmp_path):
    """The findings, as `level: message`."""

    def run(*bodies, cluster=CLUSTER, content=None):
        words = ["--offline"]
        if cluster is not None:
            snapshot(*cluster, config=TREE).save(tmp_path / "snapshot")
            words = ["--snapshot", tmp_path / "snapshot"]
        if bodies or content:
            (tmp_path / "file").write_bytes(content or yaml.safe_dump_all(bodies).encode())
            words += ["-f", tmp_path / "file"]
        result = muster("check", *words, "-o", "json")
        report = json.loads(result.out)
        found = [f"{each['level']}: {each['message']}" for each in report["findings"]]
        assert result.status == (not report["ok"]) == any(each.startswith("fault") for each in found)
        return found

    return run


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (guaranteed("greedy", 10000), "10000 cpu is ignored: the cluster has 164"),
        (queue("q", capabilty={"cpu": 1}), "Did you mean capability?"),
        (queue("q", capability={"memory": "16GB"}), "spec.capability.memory: '16GB' is not a quantity"),
        (queue("q", capability={"cpu": 0.5}), "put it in quotes"),
        (queue("q", weight=0), "spec.weight: 0 is less than 1"),
        (queue("q", weight="2"), "spec.weight: must be a whole number"),
        (queue("q", parent="visoin"), "Did you mean vision?"),
        (queue("Not_A_Name"), "metadata.name"),
        (queue("q") | {"kind": "Queeu"}, "Did you mean scheduling.volcano.sh/v1beta1 Queue?"),
        (queue("q") | {"metadata": {"name": "q", "anotations": {}}}, "Did you mean annotations?"),
        ({"kind": "Queue", "metadata": {"name": "q"}}, "apiVersion: is required"),
        (pod_group("g", queue="visoin"), "Did you mean vision?"),
        (pod_group("g", minResources={"cpu": 500}), "the cluster has 164"),
        (pod_group("g", networkTopology={"mode": "hrad"}), "Did you mean hard?"),
        (pod("p", group="nobody"), "PodGroup nobody does not exist"),
        (job("j", 2, minAvailable=3), "more than the 2 replicas"),
        (job("j", 101, queue="vision"), "queue vision has a capability of 100"),
        (job("j", 5, cpu=40), "even if they were empty"),
        (job("j", cpu=42), "One pod asks for 42 cpu"),
        (job("j", priorityClassName="urgnet"), "Did you mean urgent?"),
        (
            job("j", tasks=[{"template": {"spec": pod("p", spec={"nodeSelecter": {}})["spec"]}}]),
            "nodeSelector?",
        ),
        (manifest("shard.volcano.sh/v1alpha1", "NodeShard", "f"), "does not implement"),
        (
            manifest(
                "batch.volcano.sh/v1alpha1",
                "CronJob",
                "c",
                spec={"schedule": "61 * * * *", "jobTemplate": {"spec": job("j")["spec"]}},
            ),
            "spec.schedule",
        ),
        ({"actions": "enqueue, alocate"}, "Did you mean allocate?"),
        (configmap(**{"volcano-scheduler.conf": TREE.replace("gang", "gnag")}), "Did you mean gang?"),
        (configmap(**{"custom.conf": TREE.replace("gang", "gnag")}), "Did you mean gang?"),
        (configmap(**{"volcano-scheduler.yaml": TREE, "notes": ""}), "has no key volcano-scheduler.conf"),
        ("some words", "neither a Kubernetes object"),
    ],
)
def test_an_error_is_named_once(check, body, said):
    [found] = check(body)
    assert found.startswith("fault")
    assert said in found


@pytest.mark.parametrize(
    ("least", "spec", "said"),
    [
        ("2", {"replicas": 2}, "podManagementPolicy: Parallel"),
        ("two", {}, "'two'"),
        ("2", {"replicas": "2"}, "replicas"),
    ],
)
def test_a_statefulset_that_would_never_start_is_pointed_out(check, least, spec, said):
    metadata = {"annotations": {"scheduling.volcano.sh/group-min-member": least}}
    [found] = check(manifest("apps/v1", "StatefulSet", "db", metadata, spec=spec))
    assert said in found


def test_work_that_only_has_to_wait_is_no_error(check):
    busy = on_nodes(gang("busy", 4, cpu=41), *(f"node-{i}" for i in range(4)))
    assert check(queue("new"), job("j", 4, queue="new", cpu=41), *gang("g", 2, cpu=1), cluster=(*CLUSTER, busy)) == []


def test_an_edit_replaces_its_object_and_answers_for_what_it_does_to_others(check):
    cluster = nodes(1, cpu=10), guaranteed("old", 4), guaranteed("young", 5), guaranteed("broken", 99)
    assert check(guaranteed("old", 5), cluster=cluster) == []
    [found] = check(guaranteed("old", 8), cluster=cluster)
    assert "Once this is applied: The guarantee of 5 cpu is cut to 2" in found


def test_with_no_file_the_cluster_is_checked(check):
    work = gang("typo", 1, queue="visoin"), gang("large", 9, cpu=41), job("j", minAvailable=2)
    found = check(cluster=(*CLUSTER, guaranteed("greedy", 999), *work))
    assert [each.partition(":")[0] for each in found] == ["fault", "fault", "fault", "warning"]
    assert check() == []


def test_offline_only_what_the_files_prove_is_an_error(check):
    assert check(guaranteed("q", 10000, parent="elsewhere"), job("j", 999, queue="other"), cluster=None) == []
    assert "cycle" in check(queue("a", parent="b"), queue("b", parent="a"), cluster=None)[0]
    assert "queue a has 2" in check(queue("a", capability={"cpu": 2}), guaranteed("b", 3, parent="a"), cluster=None)[0]
    assert check(queue("vision"), job("j", queue="visoin"), cluster=None) == [
        "warning: Queue visoin is not in these files. Did you mean vision?"
    ]


def test_what_is_not_implemented_or_looks_misspelt_is_a_warning(check):
    config = configmap(**{"volcano-scheduler.conf": configuration("shuffle")})
    found = check(config, queue("q", {"muster/allowed-namespace": "a"}, capability={"nvidia.com/gpus": 1}))
    assert [each.split()[0] for each in found] == ["warning:"] * 3


BAD = queue("q", weight=0)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(BAD, indent="\t").encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [BAD]}).encode(),
        json.dumps(BAD | {"kind": "QueueList", "items": [{"metadata": {"name": "q"}, "spec": BAD["spec"]}]}).encode(),
        f"---\n# nothing\n---\n{yaml.safe_dump(BAD)}---\n".replace("\n", "\r\n").encode("utf-8-sig"),
        yaml.safe_dump(BAD).encode("utf-16"),
        yaml.safe_dump(BAD).replace("weight: 0", "weight: 0.0").encode(),
        yaml.safe_dump(BAD).replace("  name: q", "  name: q\n  creationTimestamp: 2027-01-01T00:00:00Z").encode(),
        yaml.safe_dump(BAD).replace("  weight: 0", "  <<: {weight: 1}\n  weight: 0").encode(),
    ],
)
def test_a_file_is_read_however_it_was_saved(check, content):
    assert check(content=content, cluster=None) == ["fault: spec.weight: 0 is less than 1."]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "nothing to check"),
        ("a: 1\n b: 2", "line 2"),
        ("spec: {}\nspec: {}", "line 2: spec is there twice"),
        ("spec:\n\tweight: 1", "line 2 is indented with a tab"),
        ("kind:\N{NO-BREAK SPACE}Queue\nspec: {}", "line 1 has a no-break space"),
        ("```yaml\nkind: Queue\n```", "line 1 is the fence of a Markdown code block"),
        ("[" * 10_000, "nesting"),
        (
            "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "past the limit",
        ),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_read_gets_one_line(muster, monkeypatch, content, said):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    result = muster("check", "--offline", "-f", "-")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert said in result.err


@pytest.mark.parametrize(
    ("name", "said"),
    [("/dev/zero", "it is past the limit of 16,777,216 bytes"), ("x" * 5000, "cannot read it")],
    ids=range(2),
)
def test_an_endless_file_or_an_impossible_name_gets_one_line(muster, name, said):
    result = muster("check", "--offline", "-f", name)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert said in result.err


def test_the_largest_tensorflow_job_is_checked_with_all_its_pods(check):
    """Each of its real pods lists all the others in `TF_CONFIG`, which would come to gigabytes."""
    (finding,) = check(job("j", 20_000, plugins={"tensorflow": [], "svc": []}))
    assert "The gang asks for 20000 cpu" in finding


def test_jobs_with_too_many_pods_in_all_get_one_line(muster, monkeypatch, tmp_path):
    monkeypatch.setattr("muster.explain.check.proposal.MAX_POD_BYTES", 100_000)
    (tmp_path / "file").write_text(yaml.safe_dump_all([job("small", 10), job("large", 1000)]))
    result = muster("check", "--offline", "-f", tmp_path / "file")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "with the Job large, the Jobs' pods are past the limit of 100,000 bytes" in result.err


def test_json_with_escaped_emoji_and_whole_numbers_with_a_point_is_clean(muster, tmp_path):
    (tmp_path / "queue.json").write_text(json.dumps(queue("q", {"note": "🙂"}, weight=2.0)))
    assert muster("check", "--offline", "-f", tmp_path).out == "Checked 1 object offline: no faults.\n"


def test_no_value_of_any_field_crashes_it(muster, tmp_path):
    def damaged(value):
        yield from (None, -1, "x", [], [1], {"a": [1]}, True)
        for place in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            for each in damaged(value[place]):
                yield (
                    value | {place: each} if isinstance(value, dict) else [*value[:place], each, *value[place + 1 :]]
                )

    bodies = (
        guaranteed("q", 1),
        job("j"),
        *gang("g", 1, cpu=1),
        *nodes(1),
        configmap(**{"volcano-scheduler.conf": ""}),
    )
    (tmp_path / "file").write_text(json.dumps([each for body in bodies for each in damaged(body)]))
    result = muster("check", "--offline", "-f", tmp_path / "file")
    assert (result.status, result.err) == (1, "")


def test_the_examples_and_manifests_have_no_findings(muster):
    top = Path(__file__).parents[2]
    result = muster("check", "--offline", "-f", top / "examples", "-f", top / "manifests", "-o", "json")
    assert json.loads(result.out)["findings"] == []


def test_with_no_cluster_it_says_how_to_do_without_one(muster):
    result = muster("check", "-f", Path(__file__).parents[2] / "examples")
    assert result.status == 2
    assert "--offline" in result.err


def test_a_bad_policy_is_a_fault(check):
    assert check(queue("q", {"muster/max-run-time": "soon"}))[0].startswith("fault: muster/max-run-time: ")


@pytest.mark.parametrize(("protect", "warnings"), [(None, 1), ("within-share", 0), ("always", 0)])
def test_reclaim_without_a_stated_protection_gets_a_warning(check, protect, warnings):
    root = queue("root", {"muster/protect": protect} if protect else {})
    found = check(configmap(**{"volcano-scheduler.conf": configuration("reclaim")}), root)
    assert sum("no muster/protect applies to queue default, vision" in each for each in found) == warnings


@pytest.mark.parametrize(("size", "gpus", "can_start"), [(2, 8, True), (3, 8, False), (6, 4, True), (1, 13, False)])
def test_a_gang_that_no_mix_of_capped_models_could_hold_is_a_fault(check, size, gpus, can_start):
    machines = [nodes(4, model.lower(), gpu=16, labels={"nvidia.com/gpu.product": model}) for model in ("A", "H")]
    team = queue("team", capability={"nvidia.com/gpu@A": 12, "nvidia.com/gpu@H": 12})
    found = check(*gang("g", size, queue="team", gpu=gpus), cluster=[*machines, team])
    assert [each.endswith("only 12 nvidia.com/gpu@A and 12 nvidia.com/gpu@H.") for each in found] == [True] * (
        not can_start
    )


def test_running_work_whose_queue_is_gone_is_found(check):
    [found] = check(cluster=[*CLUSTER, on_nodes(gang("g", 1, queue="gone", cpu=1), "node-0")])
    assert found.startswith("warning: It runs in queue gone, which does not exist.")


@pytest.mark.parametrize(("count", "faults"), [(2, 0), (3, 1)])
def test_claims_are_made_from_the_templates_in_the_files(check, count, faults):
    template = manifest("resource.k8s.io/v1", "ResourceClaimTemplate", "gpus")
    template["spec"] = {"spec": claim("c", request(count=count))["spec"]}
    user = pod("p", spec={"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]})
    found = check(template, user, cluster=(*CLUSTER, device_class(), resource_slice("node-0", 2)))
    assert [each.startswith("fault") for each in found] == [True] * faults, found
