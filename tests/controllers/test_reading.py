"""Defaults, validation, and the objects that a Job is rendered to."""

import json
import random
import subprocess

import pytest

from muster.controllers import plugins, read_job, render
from muster.model.errors import InputError
from tests.controllers.builders import job, task
from tests.controllers.world import copy


def pods(body):
    return {pod["metadata"]["name"]: pod for pod in render(read_job(body))[1]}


def env(pod):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}


def test_defaults_are_those_of_the_webhook():
    partitions = {"totalPartitions": 3, "partitionSize": 2, "minPartitions": 2}
    tasks = (
        task("", 6, partitionPolicy=partitions),
        task("master", 3, pod={"hostNetwork": True}, policies=None),
    )
    spec = read_job(job(*tasks, plugins={"mpi": []}, maxRetry=0)).spec
    assert (spec.scheduler_name, spec.queue, spec.max_retry, spec.min_available) == (
        "volcano",
        "default",
        3,
        7,
    )
    assert [(each.name, each.min_available, each.max_retry) for each in spec.tasks] == [
        ("default0", 4, 3),
        ("master", 3, 3),
    ]
    assert (set(spec.plugins), spec.tasks[1].pod_spec["dnsPolicy"]) == (
        {"mpi", "svc", "ssh"},
        "ClusterFirstWithHostNet",
    )


def policy(**fields):
    return {"action": "AbortJob", **fields}


@pytest.mark.parametrize(
    ("body", "start"),
    [
        (job(tasks=[]), "spec.tasks: "),
        (
            job(task(replicas=2_000_000_000)),
            "spec.tasks[0].replicas: 2000000000 in all is past the limit of 20000",
        ),
        (job(task("a", 15_000), task("b", 15_000)), "spec.tasks[1].replicas"),
        (job(task(replicas="two")), "spec.tasks[0].replicas: expected int"),
        (job(task(), task()), "spec.tasks[0].name"),
        (job(task("a\nHost *")), "spec.tasks[0].name"),
        (job(task("a\n")), "spec.tasks[0].name"),
        (job(task("w" * 60)), "spec.tasks[0].name: the pod name"),
        (job(task(minAvailable=2)), "spec.tasks[0].minAvailable"),
        (job(task(cpu="lots")), "spec.tasks[0].template.spec: resources.requests.cpu"),
        (job(task(pod={"containers": []})), "spec.tasks[0].template.spec.containers"),
        (job(task(pod={"hostname": "$(reboot)"})), "spec.tasks[0].template.spec.hostname"),
        (job(task(pod={"subdomain": "a;b"})), "spec.tasks[0].template.spec.subdomain"),
        (job(task(dependsOn={"name": ["ghost"]})), "spec.tasks[0].dependsOn.name"),
        (
            job(task("a", dependsOn={"name": ["b"]}), task("b", dependsOn={"name": ["a"]})),
            "spec.tasks: dependsOn",
        ),
        (
            job(task(partitionPolicy={"totalPartitions": 2, "partitionSize": 2})),
            "spec.tasks[0].partitionPolicy",
        ),
        (job(task(policies=[policy()])), "spec.tasks[0].policies[0]: needs either"),
        (job(policies=[policy(event="PodFailed", exitCode=1)]), "spec.policies[0]: needs either"),
        (job(policies=[policy(exitCode=0)]), "spec.policies[0].exitCode"),
        (job(policies=[policy(event="OutOfSync")]), "spec.policies[0].event"),
        (job(policies=[policy(event="PodFailed")] * 2), "spec.policies[1]: PodFailed is a duplicate"),
        (job(policies=[policy(events=["*", "PodFailed"])]), "spec.policies: the event *"),
        (job(policies=[policy(event="PodPending", timeout="soon")]), "spec.policies[0].timeout"),
        (job(runningEstimate="1 day"), "spec.runningEstimate"),
        (job(networkTopology={"highestTierAllowed": 1, "highestTierName": "rack"}), "spec.networkTopology"),
        (job(volumes=[{"mountPath": "/a"}]), "spec.volumes[0]: needs either"),
        (job(volumes=[{"mountPath": "/a", "volumeClaimName": "../x"}]), "spec.volumes[0].volumeClaimName"),
        (job(volumes=[{"mountPath": "/a", "volumeClaim": {}}] * 2), "spec.volumes[1].mountPath"),
        (job(plugins={"shh": []}), "spec.plugins: 'shh' is not a job plugin"),
        (job(plugins={"mpi": []}), "spec.plugins.mpi: there is no task 'master'"),
        (job(plugins={"ssh": ["--ssh-port=22\nProxyCommand x"]}), "spec.plugins.ssh.ssh-port"),
        (job(plugins={"svc": []}, name="a.b"), "metadata.name"),
    ],
)
def test_an_error_names_its_field(body, start):
    with pytest.raises(InputError) as caught:
        read_job(body)
    assert str(caught.value).startswith(start)


def test_no_damage_to_a_job_raises_anything_but_an_input_error():
    pod = {
        "initContainers": [{"name": "i", "image": "i", "env": [], "ports": [{}]}],
        "volumes": [],
        "overhead": {},
    }
    tasks = task("master", pod=pod), task("head", dependsOn={"name": ["master"]}), task()
    whole = job(*tasks, plugins={name: [] for name in plugins.PLUGINS}, networkTopology={"mode": "soft"})
    choose = random.Random(1).choice
    refused = 0
    for _ in range(1500):
        holder = body = copy(whole)
        key = choose(["metadata", *["spec"] * 9])
        while isinstance(holder[key], dict | list) and holder[key] and choose(range(8)):
            holder = holder[key]
            key = choose(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = choose([None, "", "x y", -1, 1.5, True, [], [None], [1], {}, {"a": [1]}])
        try:
            render(read_job(body))
        except InputError:
            refused += 1
    assert 500 < refused < 1400


def test_a_pod_is_marked_as_volcano_marks_it():
    body = job(task(replicas=2, partitionPolicy={"totalPartitions": 2, "partitionSize": 1}), priorityClassName="high")
    body["metadata"] |= {"uid": "U", "annotations": {"volcano.sh/preemptable": "false", "other": "x"}}
    pod = pods(body)["train-worker-1"]
    both = {"job-name": "train", "task-spec": "worker", "task-index": "1", "queue-name": "default"}
    labels = both | {"job-namespace": "default", "partition-id": "1"}
    annotations = both | {
        "job-version": "0",
        "job-retry-count": "0",
        "template-uid": "train-worker",
        "preemptable": "false",
    }
    assert pod["metadata"]["labels"] == {f"volcano.sh/{key}": value for key, value in labels.items()}
    assert pod["metadata"]["annotations"].pop("scheduling.k8s.io/group-name") == "train-U"
    assert pod["metadata"]["annotations"] == {f"volcano.sh/{key}": value for key, value in annotations.items()}
    assert (pod["spec"]["schedulerName"], pod["spec"]["priorityClassName"]) == ("volcano", "high")


def test_the_group_carries_the_estimate_the_topology_and_the_partitions():
    partitions = {"totalPartitions": 2, "partitionSize": 2, "networkTopology": {"highestTierAllowed": 1}}
    body = job(task(replicas=4, partitionPolicy=partitions), runningEstimate="2h", networkTopology={"mode": "soft"})
    group, _ = render(read_job(body))
    assert group["metadata"]["annotations"] == {"muster/running-estimate": "2h", "muster/replaces-pods": "deleted"}
    assert (group["spec"]["networkTopology"], group["spec"]["minTaskMember"]) == (
        {"mode": "soft"},
        {"worker": 4},
    )
    (policy,) = group["spec"]["subGroupPolicy"]
    assert (policy["subGroupSize"], policy["matchLabelKeys"]) == (2, ["volcano.sh/partition-id"])
    assert policy["networkTopology"] == {"mode": "hard", "highestTierAllowed": 1}


@pytest.mark.parametrize(("least", "cpu"), [(1, "10"), (2, "11"), (3, "21"), (4, "22")])
def test_min_resources_takes_task_minimums_first_and_then_goes_by_priority(least, cpu):
    tasks = task("low", 2, minAvailable=1), task("high", 2, 10, {"priorityClassName": "high"}, minAvailable=1)
    group, _ = render(read_job(job(*tasks, minAvailable=least)), {"high": 5})
    assert group["spec"]["minResources"] == {
        "cpu": cpu,
        "requests.cpu": cpu,
        "pods": str(least),
        "count/pods": str(least),
    }


def test_a_gpu_that_is_only_a_limit_counts():
    container = {"name": "c", "image": "i", "resources": {"limits": {"nvidia.com/gpu": 8, "memory": "1Gi"}}}
    room = render(read_job(job(task(replicas=2, pod={"containers": [container]}))))[0]["spec"]["minResources"]
    assert (room["nvidia.com/gpu"], room["memory"], room["limits.memory"]) == ("16", "2Gi", "2Gi")


def test_svc_lists_hosts_by_task():
    read = read_job(job(task("ps-a", 2), task(replicas=2, pod={"hostname": "one"}), plugins={"svc": []}))
    files = next(iter(plugins.of(read)[0].plugin_objects(read))).body["data"]
    assert files["ps_a.host"] == "train-ps-a-0.train\ntrain-ps-a-1.train"
    assert (files["VC_PS_A_NUM"], files["VC_WORKER_HOSTS"]) == ("2", "one.train")


@pytest.mark.parametrize("flags", [["--port=99"], ["-port=99"], ["--port", "99"], ["--prot=1", "--port=99"]])
def test_pytorch_pods_know_their_rank(flags):
    body = job(task("master"), task(replicas=2), plugins={"pytorch": flags, "env": []})
    wanted = {"MASTER_ADDR": "train-master-0.train", "MASTER_PORT": "99", "WORLD_SIZE": "3", "RANK": "2"}
    assert env(pods(body)["train-worker-1"]).items() >= (wanted | {"VC_TASK_INDEX": "1"}).items()
    assert ("--prot" in "".join(read_job(body).warnings)) == ("--prot=1" in flags)


def test_the_wait_for_the_master_ends_with_its_timeout():
    body = job(task("master"), task(), plugins={"pytorch": ["--wait-master-enabled", "--wait-master-timeout=0"]})
    (waiter,) = pods(body)["train-worker-0"]["spec"]["initContainers"]
    *script, host, _, seconds = waiter["command"]
    ended = subprocess.run([*script, "127.0.0.1", "0", seconds], capture_output=True, text=True, timeout=10)
    assert (host, ended.returncode) == ("train-master-0.train", 1)
    assert "did not answer" in ended.stderr


def test_mpi_tells_only_the_master_of_the_workers():
    made = pods(job(task("boss"), task(replicas=2), plugins={"mpi": ["--master=boss"]}))
    assert env(made["train-boss-0"])["MPI_HOST"] == "train-worker-0.train,train-worker-1.train"
    assert "MPI_HOST" not in env(made["train-worker-0"])
    mounts = made["train-worker-0"]["spec"]["containers"][0]["volumeMounts"]
    assert [mount["mountPath"] for mount in mounts] == ["/etc/volcano", "/root/.ssh"]


def test_tensorflow_names_roles_and_not_tasks():
    made = pods(job(task("store"), task(replicas=2), plugins={"tensorflow": ["--ps=store"]}))
    cluster = {"ps": ["train-store-0.train:2222"], "worker": [f"train-worker-{i}.train:2222" for i in (0, 1)]}
    assert json.loads(env(made["train-store-0"])["TF_CONFIG"]) == {
        "cluster": cluster,
        "task": {"type": "ps", "index": 0},
    }
    assert "TF_CONFIG" not in env(pods(job(plugins={"tensorflow": []}))["train-worker-0"])


def test_ray_workers_join_the_head():
    made = pods(job(task("head"), task(), plugins={"ray": ["--headContainer=main", "--workerContainer=main"]}))
    head, worker = (pod["spec"]["containers"][0] for pod in made.values())
    assert [port["name"] for port in head["ports"]] == ["gcs", "dashboard", "client-server"]
    assert worker["command"] == ["sh", "-c", "ray start --block --address=train-head-0.train:6379"]


def test_hcclrank_numbers_masters_before_workers_unless_a_pod_states_its_rank():
    stated = task("other", pod={"containers": [{"name": "c", "image": "i", "env": [{"name": "RANK", "value": "9"}]}]})
    made = pods(job(task(replicas=2), task("master"), task("helper"), stated, plugins={"hcclrank": []}))
    assert {name: pod["metadata"]["annotations"].get("hccl/rankIndex") for name, pod in made.items()} == {
        "train-master-0": "0",
        "train-worker-0": "1",
        "train-worker-1": "2",
        "train-helper-0": None,
        "train-other-0": "9",
    }


def test_only_a_pod_that_opts_in_gets_the_queue_gate_and_it_keeps_its_own_gates():
    gate = "scheduling.volcano.sh/queue-allocation-gate"
    opting = task("in", pod={"schedulingGates": [{"name": "example.com/mine"}]})
    opting["template"]["metadata"] = {"annotations": {gate: "true"}}
    made = pods(job(opting, task("out")))
    assert made["train-in-0"]["spec"]["schedulingGates"] == [{"name": "example.com/mine"}, {"name": gate}]
    assert "schedulingGates" not in made["train-out-0"]["spec"]
