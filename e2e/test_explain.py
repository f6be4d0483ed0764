"""The commands that only read, against a real API server on which no scheduler of ours runs."""

import asyncio
import json
import shlex

from muster.sandbox.cluster import CONFIGMAP, SYSTEM
from muster.sandbox.objects import deployment, gang, manifest, nodes, pod, queue
from muster.sandbox.processes import free_port
from tests.explain.builders import job

RBAC = "rbac.authorization.k8s.io"
HELM = {"meta.helm.sh/release-name": "volcano", "meta.helm.sh/release-namespace": SYSTEM}


async def versions(cluster):
    kinds = "Pod", "PodGroup", "Queue", "Event"
    return [each["metadata"]["resourceVersion"] for kind in kinds for each in await cluster.items(kind)]


async def test_a_cluster_is_explained_and_saved_and_nothing_is_written(cluster, tmp_path):
    secretive = gang("train", 3, queue="interns", cpu=1)
    secretive[1]["spec"]["containers"][0]["env"] = [{"name": "TOKEN", "value": "hunter2"}]
    await cluster.create(nodes(1), queue("interns", capability={"cpu": 2}), secretive)
    await cluster.configure("actions: allocate\ntiers: [plugins: [name: gang, name: proportion, name: homegrown]]")
    before, saved = await versions(cluster), tmp_path / "snapshot"

    live, saving = await asyncio.gather(
        cluster.run("muster", "why", "train", "-o", "json"), cluster.run("muster", "snapshot", saved)
    )
    answer = json.loads(live.stdout)
    assert answer["suggestions"][0]["text"] == "Raise the capability of queue interns from 2 to 3 cpu."
    assert "homegrown" in answer["notes"][0]
    assert saving.returncode == 0
    assert "hunter2" not in saved.read_text()
    replayed = json.loads((await cluster.run("muster", "why", "train", "-o", "json", "--snapshot", saved)).stdout)
    assert replayed | {"time": ""} == answer | {"time": ""}
    assert await versions(cluster) == before


async def test_with_rights_to_one_namespace_why_shows_what_the_scheduler_wrote(cluster, tmp_path):
    here = {"namespace": "default"}
    rules = [{"apiGroups": ["", "scheduling.volcano.sh"], "resources": ["pods", "podgroups"], "verbs": ["list"]}]
    role = {"apiGroup": RBAC, "kind": "Role", "name": "tenant"}
    user = {"kind": "ServiceAccount", "namespace": SYSTEM, "name": "tenant"}
    await cluster.apply(
        manifest("v1", "ServiceAccount", "tenant", {"namespace": SYSTEM}),
        manifest(f"{RBAC}/v1", "Role", "tenant", here, rules=rules),
        manifest(f"{RBAC}/v1", "RoleBinding", "tenant", here, roleRef=role, subjects=[user]),
    )
    await cluster.create(gang("train", 1, cpu=1))
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "As written.",
    }
    path = "/api/v1/namespaces/default/pods/train-0"
    waiting = await cluster.request("GET", path)
    await cluster.request(
        "PUT", f"{path}/status", waiting | {"status": waiting["status"] | {"conditions": [condition]}}
    )
    tenant, nowhere = await cluster.kubeconfig_of("tenant"), tmp_path / "nowhere"
    nowhere.write_text(tenant.read_text().replace(cluster.access.server, f"https://127.0.0.1:{free_port()}"))

    own, forbidden, unreachable = await asyncio.gather(
        cluster.run("muster", "why", "train", "--kubeconfig", tenant, "-o", "json"),
        cluster.run("muster", "queues", "--kubeconfig", tenant),
        cluster.run("muster", "why", "train", "--kubeconfig", nowhere),
    )
    answer = json.loads(own.stdout)
    assert (answer["source"], answer["message"]) == ("cluster", "As written.")
    for failure, words in (forbidden, "permission denied: nodes"), (unreachable, "cannot reach"):
        assert (failure.returncode, failure.stdout, failure.stderr.count("\n")) == (1, "", 1)
        assert words in failure.stderr


def volcano(name, app, **spec):
    made = deployment(name, namespace=SYSTEM, spec=spec)
    made["metadata"] |= {"labels": {"app": app}, "annotations": HELM}
    return made


async def test_the_move_from_volcano_knows_the_traps_and_its_commands_run(cluster, plane):
    config = {"volcano-scheduler.conf": "actions: allocate, shuffle"}
    scheduler = volcano(
        "vc-scheduler",
        "volcano-scheduler",
        containers=[{"name": "main", "image": "vc", "args": ["--leader-elect=false", "--default-queue=shared"]}],
        volumes=[{"name": "conf", "configMap": {"name": f"old-{CONFIGMAP}"}}],
    )
    service = {"service": {"namespace": SYSTEM, "name": "volcano-admission-service"}}
    hook = {"name": "validatejob.volcano.sh", "clientConfig": service, "sideEffects": "None"}
    await cluster.create(
        nodes(1, **{"volcano.sh/gpu-memory": 1}),
        pod("shares", node="node-0", **{"volcano.sh/gpu-memory": 1}),
        job("bare", 2, plugins={"mpi": ["--master=worker", "--worker=worker"]}),
        scheduler,
        volcano("vc-admission", "volcano-admission"),
        manifest("v1", "ConfigMap", f"old-{CONFIGMAP}", {"namespace": SYSTEM, "annotations": HELM}, data=config),
        manifest(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "volcano-jobs",
            webhooks=[hook | {"admissionReviewVersions": ["v1"]}],
        ),
    )
    await cluster.patch("CustomResourceDefinition", "jobs.batch.volcano.sh", {"metadata": {"annotations": HELM}})

    result = await cluster.run("muster", "check", "--migrate", "-o", "json")
    verdict = json.loads(result.stdout)
    found = "\n".join(f"{each['level']} {each['object']['name']}: {each['message']}" for each in verdict["findings"])
    assert result.returncode == 1
    for words in (
        "fault shares: It asks for volcano.sh/gpu-memory",
        "the action shuffle is not implemented",
        "It takes no Lease",
        "warning volcano-jobs: It fails closed",
        "warning jobs.batch.volcano.sh: Uninstalling the Helm release volcano deletes it",
        f"warning old-{CONFIGMAP}: Disabling the scheduler",
    ):
        assert words in found

    commands = [command for step in verdict["steps"] for command in step["commands"]]
    order = (
        "resource-policy=keep",
        "--shadow --default-queue=shared",
        "vc-scheduler",
        "delete valid",
        "vc-admission",
    )
    chosen = [next(each for each in commands if words in each) for words in order]
    assert chosen == sorted(chosen, key=commands.index)
    for command in chosen[0], *chosen[2:], *verdict["wayBack"][0]["commands"]:
        done = await cluster.run(*shlex.split(command))
        assert done.returncode == 0, done.stderr
    assert (await cluster.get("Deployment", "vc-scheduler", SYSTEM))["spec"]["replicas"] == 0
    spec = (await cluster.get("Job", "bare"))["spec"]
    assert (spec["minAvailable"], set(spec["plugins"])) == (2, {"mpi", "ssh", "svc"})
