"""The kustomization, the Helm chart, and the rights that they grant."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from muster import shipped
from muster.sandbox.cluster import CONFIGMAP, SYSTEM, Cluster
from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.objects import namespace, nodes
from muster.sandbox.processes import Workspace
from muster.sandbox.waiting import eventually

ROOT = Path(__file__).parents[1]
CHART = ROOT / "chart"
QUEUES = "queues.scheduling.volcano.sh"


async def succeeds(cluster, *command):
    result = await cluster.run(*command)
    assert result.returncode == 0, result.stderr
    return result


async def allowed(cluster, account, verb, resource, **attributes):
    asked = {"verb": verb, "resource": resource, **attributes}
    review = {"spec": {"user": f"system:serviceaccount:{SYSTEM}:{account}", "resourceAttributes": asked}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return (await cluster.request("POST", path, review))["status"]["allowed"]


async def test_the_kustomization_applies_and_meets_the_restricted_pod_standard(cluster):
    await succeeds(cluster, "kubectl", "apply", "--dry-run=server", "-k", shipped.MANIFESTS)
    await cluster.create(namespace("strict", labels={"pod-security.kubernetes.io/enforce": "restricted"}))
    [deployment] = [each for each in shipped.manifests() if each["kind"] == "Deployment"]
    spec = deployment["spec"]["template"]["spec"] | {"priorityClassName": ""}
    await cluster.request("POST", "/api/v1/namespaces/strict/pods", {"metadata": {"name": "p"}, "spec": spec})


async def test_the_daemon_may_bind_but_not_list_secrets_delete_nodes_or_change_crds(cluster):
    assert await allowed(cluster, "muster", "create", "pods", subresource="binding")
    assert not await allowed(cluster, "muster", "delete", "nodes")
    assert not await allowed(cluster, "muster", "list", "secrets")
    assert not await allowed(cluster, "muster", "create", "pods", subresource="exec")
    assert not await allowed(cluster, "muster", "update", "customresourcedefinitions", group="apiextensions.k8s.io")


def test_the_shadow_account_is_bound_only_to_roles_that_read():
    objects = shipped.manifests() + shipped.documents([shipped.MANIFESTS / "shadow-rbac.yaml"])
    roles = [each["roleRef"]["name"] for each in objects if "muster-shadow" in str(each.get("subjects"))]
    rules = [rule for each in objects if each["metadata"]["name"] in roles for rule in each.get("rules", [])]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_the_chart_links_to_every_crd():
    assert {path.resolve() for path in (CHART / "crds").iterdir()} == set(shipped.CRDS.glob("*.yaml"))


@pytest.fixture
async def bare():
    """A cluster with nothing of muster's on it."""
    with Workspace() as workspace:
        plane = ControlPlane(workspace)
        await plane.start()
        async with Cluster(plane.access, workspace) as cluster:
            yield cluster


async def test_the_chart_installs_and_leaves_what_was_there_before_alone(bare):
    [theirs] = [each for each in shipped.crds() if each["metadata"]["name"] == QUEUES]
    theirs["spec"]["names"]["shortNames"] = ["theirs"]
    await bare.create(theirs, namespace(SYSTEM))
    await bare.configure("actions: allocate")
    await succeeds(bare, "helm", "lint", "--strict", CHART)

    values = "image=example.com/muster:1,replicas=3,args={--scheduler-name=muster},resources.limits.memory=4Gi"
    await succeeds(bare, "helm", "install", "muster", CHART, "-n", SYSTEM, "--set", values)
    spec = (await bare.get("Deployment", "muster", SYSTEM))["spec"]
    [container] = spec["template"]["spec"]["containers"]
    assert (spec["replicas"], container["image"]) == (3, "example.com/muster:1")
    assert (container["args"][0], container["args"][-1]) == ("run", "--scheduler-name=muster")
    assert container["resources"]["limits"] == {"memory": "4Gi"}
    await succeeds(bare, "helm", "uninstall", "muster", "-n", SYSTEM)

    assert len(await bare.items("crd")) == len(shipped.crds())
    assert (await bare.get("crd", QUEUES))["spec"]["names"]["shortNames"] == ["theirs"]
    assert list((await bare.get("ConfigMap", CONFIGMAP, SYSTEM))["data"].values()) == ["actions: allocate"]

    elsewhere = ("-n", "batch", "--create-namespace", "--set", "configuration=actions: enqueue")
    await succeeds(bare, "helm", "install", "muster", CHART, *elsewhere)
    await succeeds(bare, "helm", "upgrade", "muster", CHART, *elsewhere)
    assert list((await bare.get("ConfigMap", CONFIGMAP, "batch"))["data"].values()) == ["actions: enqueue"]
    assert (await bare.get("ClusterRoleBinding", "muster-scheduler"))["subjects"][0]["namespace"] == "batch"


async def test_without_a_cluster_the_chart_renders_a_configmap_only_if_it_is_given_one_and_fixes_no_user(cluster):
    async def rendered(*values):
        result = await succeeds(cluster, "helm", "template", "muster", CHART, "-n", SYSTEM, *values)
        return {each["kind"]: each for each in yaml.safe_load_all(result.stdout) if each}

    default = await rendered()
    assert "ConfigMap" not in default
    assert not {"runAsUser", "runAsGroup"} & default["Deployment"]["spec"]["template"]["spec"]["securityContext"].keys()
    given = await rendered("--set", "configuration=actions: enqueue")
    assert list(given["ConfigMap"]["data"].values()) == ["actions: enqueue"]


async def test_what_the_image_is_given_to_do_on_kind_works_in_the_sandbox(cluster, muster):
    await cluster.create(nodes(2))
    created = await succeeds(cluster, "kubectl", "create", "-f", ROOT / "e2e" / "kind-job.yaml", "-o", "name")
    job = created.stdout.strip()

    def running():
        pods = [pod for pod in cluster.kubelets.pods.values() if pod["status"]["phase"] == "Running"]
        assert len(pods) == 2
        return pods

    pods = await eventually(running)
    hosts = (await cluster.get("ConfigMap", f"{job.partition('/')[2]}-svc"))["data"]["peer.host"]
    assert set(hosts.split()) == {"{hostname}.{subdomain}".format(**pod["spec"]) for pod in pods}
    assert "/etc/volcano" in [mount["mountPath"] for mount in pods[0]["spec"]["containers"][0]["volumeMounts"]]
    await succeeds(cluster, "muster", "queues", "--kubeconfig", await cluster.kubeconfig_of("muster"))


@pytest.mark.parametrize("script", ["kind.sh", "kind-image.sh"])
def test_the_kind_targets_say_when_there_is_no_docker_engine(tmp_path, script):
    (tmp_path / "docker").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "docker").chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([ROOT / "e2e" / script], env=path, capture_output=True, text=True)
    assert (result.returncode, "needs a running Docker engine" in result.stderr) == (1, True)
