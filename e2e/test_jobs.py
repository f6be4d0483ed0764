"""Volcano Jobs, Commands and automatic PodGroups, under the daemon's own ServiceAccount."""

import yaml

from muster.sandbox.objects import REJECT, deployment, gang, namespace, node, nodes, priority_class, queue
from muster.sandbox.waiting import consistently, eventually
from tests.controllers.builders import command, job, task
from tests.world import configuration

RESTART = [{"events": ["PodFailed", "PodEvicted"], "action": "RestartJob"}]


async def until_status(cluster, phase, name="train", **counts):
    async def reached():
        status = (await cluster.get("Job", name))["status"]
        assert status["state"]["phase"] == phase, status
        assert status.items() >= counts.items(), status
        return status

    return await eventually(reached)


def pods_of(cluster, name="train"):
    pods = cluster.kubelets.pods.values()
    own = [pod for pod in pods if pod["metadata"].get("labels", {}).get("volcano.sh/job-name") == name]
    return {pod["metadata"]["name"]: pod for pod in own}


async def kubectl(cluster, *words, body=None):
    done = await cluster.run("kubectl", *words, stdin=yaml.safe_dump(body))
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_a_job_from_kubectl_starts_whole_scales_completes_and_expires(cluster, muster):
    def train(workers):
        return job(task("master"), task(replicas=workers), plugins={"pytorch": []}, ttlSecondsAfterFinished=2)

    await cluster.create(node("a", cpu=2))
    await kubectl(cluster, "apply", "-f", "-", body=train(2))
    await until_status(cluster, "Pending", pending=3)
    await consistently(lambda: not cluster.kubelets.ever_bound, seconds=0.3)
    await cluster.create(node("b", cpu=2))
    await until_status(cluster, "Running", running=3)
    assert (await kubectl(cluster, "get", "vcjob")).split()[5:9] == ["train", "Running", "3", "3"]

    await kubectl(cluster, "apply", "-f", "-", body=train(3))
    await until_status(cluster, "Running", running=4)
    assert (await cluster.get("ConfigMap", "train-svc"))["data"]["VC_WORKER_NUM"] == "3"

    for name in pods_of(cluster):
        await cluster.finish(name)
    await until_status(cluster, "Completed", succeeded=4)

    async def gone():
        return not await cluster.items("Job") and not await cluster.items("PodGroup")

    await eventually(gone)


async def test_the_api_server_takes_what_every_plugin_makes_and_a_stop_clears_it(cluster, muster):
    plugins = {name: [] for name in ("env", "mpi", "tensorflow")}
    plugins |= {"pytorch": ["--wait-master-enabled"], "ray": ["--head=master", "--headContainer=main"]}
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    workers = task(replicas=2, partitionPolicy={"totalPartitions": 2, "partitionSize": 1})
    volumes = [{"mountPath": "/data", "volumeClaim": claim}]
    await cluster.create(nodes(1), job(task("master"), workers, plugins=plugins, volumes=volumes))
    await until_status(cluster, "Pending", pending=3)

    async def owned():
        kinds = "Service", "NetworkPolicy", "ConfigMap", "Secret", "PodGroup", "PersistentVolumeClaim"
        found = [(kind, each) for kind in kinds for each in await cluster.items(kind, "default")]
        return [kind for kind, each in found if each["metadata"].get("ownerReferences")]

    async def cleared():
        return await owned() == ["PersistentVolumeClaim"]

    assert len(await owned()) == 7
    assert (await cluster.get("Secret", "train-ssh"))["data"].keys() >= {
        "id_rsa",
        "authorized_keys",
        "config",
    }
    await cluster.create(command("TerminateJob"))
    await until_status(cluster, "Terminated")
    await eventually(cleared)


async def test_a_job_restarts_is_suspended_and_resumes(cluster, muster):
    await cluster.create(nodes(1), job(task(replicas=2), policies=RESTART, maxRetry=5))
    await until_status(cluster, "Running", running=2)
    await cluster.finish("train-worker-1", exit_code=1)
    await until_status(cluster, "Running", running=2, retryCount=1)
    await cluster.delete("Pod", "train-worker-0")
    await until_status(cluster, "Running", running=2, retryCount=2)
    await cluster.create(command("AbortJob"))
    await until_status(cluster, "Aborted")
    await cluster.create(command("ResumeJob"))
    await until_status(cluster, "Running", running=2, retryCount=2)
    await eventually(lambda: cluster.kubelets.ever_bound.total() == 8)


async def test_a_job_keeps_its_nodes_through_a_restart_and_its_retries_through_a_preemption(cluster):
    await cluster.configure(configuration("preempt"))
    await cluster.start_muster()
    await cluster.create(nodes(2), priority_class("high", 9), job(task(replicas=2, cpu=4), policies=RESTART))
    await until_status(cluster, "Running", running=2)
    await cluster.create(gang("young", 1, cpu=4))
    await cluster.finish("train-worker-1", exit_code=1)
    await until_status(cluster, "Running", running=2, retryCount=1)
    await cluster.create(gang("urgent", 2, cpu=4, priority="high"))
    await cluster.until_said("train", "urgent", "preempt")
    await cluster.until_said("train", "Insufficient cpu")
    await eventually(lambda: cluster.running("urgent") == 2)
    assert cluster.ever_bound("young") == 0
    await cluster.delete("Pod", "young-0")  # It could take the first node that is freed, before the second one is.
    await cluster.finish("urgent")
    await until_status(cluster, "Running", running=2, retryCount=1)


async def test_a_job_whose_pod_is_always_rejected_fails_with_the_cause(cluster, muster):
    unlucky = task("unlucky")
    unlucky["template"]["metadata"] = {"annotations": {REJECT: "TopologyAffinityError"}}
    await cluster.create(nodes(1), job(task(), unlucky))
    status = await until_status(cluster, "Failed", retryCount=3)
    assert "TopologyAffinityError" in status["state"]["message"]


async def test_a_daemon_killed_in_the_middle_of_a_restart_leaves_no_duplicate(cluster):
    first = await cluster.start_muster("--leader-elect=false", "--kube-api-qps=100", "--kube-api-burst=10")
    await cluster.create(nodes(1, cpu=30), job(task(replicas=30), policies=RESTART, plugins={"svc": []}))
    await until_status(cluster, "Running", running=30)
    await cluster.finish("train-worker-7", exit_code=1)
    await eventually(lambda: len(pods_of(cluster)) < 30)
    first.process.kill()
    await cluster.start_muster("--leader-elect=false")
    await until_status(cluster, "Running", running=30, retryCount=1)
    versions = [pod["metadata"]["annotations"]["volcano.sh/job-version"] for pod in await cluster.items("Pod")]
    assert (versions, len(await cluster.items("PodGroup"))) == (["1"] * 30, 1)


async def test_a_bad_job_names_its_field_and_hurts_only_itself(cluster, muster):
    bad = {
        "spec.tasks[0].replicas": job(task(replicas=2_000_000_000), name="vast"),
        "spec.tasks[1].template": job(task("a"), task(pod={"restartPolicy": "Sometimes"}), name="odd"),
        "spec.queue": job(queue="nowhere", name="lost"),
    }
    await cluster.create(nodes(1), list(bad.values()), job())
    for field, body in bad.items():
        name = body["metadata"]["name"]
        await cluster.until_said(name, field)
        assert (await until_status(cluster, "Pending", name))["state"]["message"].startswith(field)
    await until_status(cluster, "Running")
    assert [pod["metadata"]["name"] for pod in await cluster.items("Pod")] == ["train-worker-0"]


async def test_a_job_that_its_queue_does_not_admit_says_why_and_has_no_pods(cluster, muster):
    await cluster.create(nodes(1), queue("small", capability={"cpu": "1"}), job(task(replicas=2), queue="small"))
    await cluster.until_said("train", "small", "cpu")
    assert not await cluster.items("Pod")


async def test_only_listed_namespaces_close_and_open_a_queue(cluster, muster):
    async def state_is(state):
        return (await cluster.get("Queue", "q"))["status"]["state"] == state

    await cluster.apply(namespace("tenant"))
    await cluster.create(nodes(1), queue("q"), gang("old", 1, queue="q"), command("CloseQueue", "q", "tenant"))
    await cluster.until_said("closequeue-q", "only in the namespaces")
    await eventually(lambda: state_is("Open"))
    await cluster.create(command("CloseQueue", "q"))
    await eventually(lambda: state_is("Closing"))
    await cluster.create(job(queue="q"))
    await cluster.until_said("train", "is closed")
    await cluster.create(command("OpenQueue", "q"))
    await until_status(cluster, "Running")


async def test_a_deployment_with_a_minimum_is_a_gang(cluster, muster):
    web = deployment("web", 3, cpu=1)
    web["metadata"]["annotations"] = {"scheduling.volcano.sh/group-min-member": "3"}
    await cluster.create(node("a", cpu=2), web)
    await cluster.start_controllers("deployment", "replicaset")
    await eventually(lambda: len(cluster.waiting("web")) == 3)
    assert cluster.ever_bound("web") == 0
    await cluster.create(node("b", cpu=1))
    await eventually(lambda: cluster.bound("web") == 3)
    (group,) = await cluster.items("PodGroup")

    def named():
        return {pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] for pod in cluster.pods("web")}

    await eventually(lambda: named() == {group["metadata"]["name"]})
    # No node has room to spare, so each new pod must take the room of an old one.
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
    template = {"metadata": {"labels": {"version": "2"}}}
    await cluster.patch("Deployment", "web", {"spec": {"strategy": strategy, "template": template}})
    await eventually(lambda: cluster.ever_bound("web") == 6 and len(named()) == 1)
    await cluster.patch("Deployment", "web", {"spec": {"replicas": 0}})

    async def gone():
        return not await cluster.items("PodGroup")

    await eventually(gone)
