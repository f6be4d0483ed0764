"""The sequences in which operators create and resize their PodGroups. The operators themselves do not run."""

from muster import shipped
from muster.sandbox.objects import manifest, node, nodes, pod, pod_group, pods, queue
from muster.sandbox.waiting import consistently, eventually


def owned_by(kind, body):
    owner = {"apiVersion": "example.com/v1", "kind": kind, "name": "owner", "uid": "1", "controller": True}
    body["metadata"]["ownerReferences"] = [owner]
    return body


async def replace_spec(cluster, name, **spec):
    """As Go clients do: read, change, and write the whole object back, status and all."""

    async def written():
        group = await cluster.get("PodGroup", name)
        path = (await cluster.resource("PodGroup")).path(name, "default")
        return await cluster.request("PUT", path, group | {"spec": group["spec"] | spec})

    await eventually(written)


async def test_the_training_operator_waits_for_admission_and_leaves_gpus_out(cluster, muster):
    # It sums requests only, and a GPU is usually written as a limit.
    def group(name):
        return owned_by("PyTorchJob", pod_group(name, 2, queue="q", minResources={"cpu": "4"}) | {"status": {}})

    await cluster.create(node("a", cpu=8, gpu=1), queue("q", capability={"cpu": "4"}), group("first"))
    await cluster.until_phase("first", "Inqueue")
    await cluster.create(group("second"))
    await cluster.until_said("second", "capability")
    await cluster.create(pods("first", 2, group="first", cpu=2, gpu=1))
    await cluster.until_said("first", "nvidia.com/gpu")
    await replace_spec(cluster, "first")  # It writes the group on every pass.
    assert cluster.ever_bound("first") == 0
    await cluster.until_phase("second", "Inqueue")  # It could start, and the first group cannot.
    await cluster.create(node("b", cpu=8, gpu=1))
    await eventually(lambda: cluster.bound("first") == 2)


async def test_the_mpi_operator_adds_its_launcher_last_and_resizes(cluster, muster):
    group = owned_by("MPIJob", pod_group("pi", 3, minResources={"cpu": "3"}))
    await cluster.create(nodes(1, cpu=5), group, pods("pi-worker", 2, group="pi", cpu=1))
    await cluster.until_said("pi", "2 of 3")
    assert cluster.ever_bound("pi") == 0
    # The launcher belongs to a batch Job, and still joins the operator's group.
    launcher = owned_by("Job", pod("pi-launcher", group="pi", cpu=1))
    launcher["metadata"]["ownerReferences"][0]["apiVersion"] = "batch/v1"
    await cluster.create(launcher)
    await eventually(lambda: cluster.running("pi") == 3)
    await replace_spec(cluster, "pi", minMember=4, minResources={"cpu": "4"})
    await cluster.create(pod("pi-worker-2", group="pi", cpu=1))
    await eventually(lambda: cluster.running("pi") == 4)
    assert cluster.ever_bound("pi") == 4


async def test_kuberay_resizes_a_live_group_and_loses_no_pod(cluster, muster):
    name = "ray-demo-pg"
    group = owned_by("RayCluster", pod_group(name, 2, minResources={"cpu": "2"})) | {"status": {"phase": "Pending"}}
    head = pod("head", group=name, cpu=1, annotations={"volcano.sh/task-spec": "headgroup"})
    workers = pods("worker", 3, group=name, cpu=1, annotations={"volcano.sh/task-spec": "small"})
    await cluster.create(node("a", cpu=3), group, head, workers[0])
    await eventually(lambda: cluster.running(name) == 2)
    await cluster.until_phase(name, "Running")

    await replace_spec(cluster, name, minMember=4, minResources={"cpu": "4"})
    await cluster.create(workers[1:])
    await cluster.until_said(name, "Insufficient cpu")
    assert set(cluster.placement(name)) >= {"head", "worker-0"}
    await cluster.create(node("b", cpu=1))
    await eventually(lambda: cluster.running(name) == 4)

    await replace_spec(cluster, name, minMember=1, minResources={"cpu": "1"})
    for index in range(3):
        await cluster.delete("Pod", f"worker-{index}")
    await eventually(lambda: set(cluster.placement(name)) == {"head"})
    await consistently(lambda: cluster.running(name) == 1, seconds=0.3)


async def test_a_leader_worker_set_makes_its_leader_before_its_group(cluster, muster):
    await cluster.create(nodes(1, cpu=6), pod("a-0", group="a", cpu=1), pod("b-0", group="b", cpu=1))
    await cluster.until_said("a-0", "PodGroup")
    # With the start-up policy LeaderReady, the minimum is the leader, and the resources are everyone's.
    await cluster.create(pod_group("a", 3, minResources={"cpu": "3"}), pod_group("b", 1, minResources={"cpu": "3"}))
    await eventually(lambda: cluster.running("b") == 1)
    assert cluster.ever_bound("a") == 0
    await cluster.create(pods("a-0", 2, group="a", cpu=1), pods("b-0", 2, group="b", cpu=1))
    await eventually(lambda: cluster.running("a") == cluster.running("b") == 3)


async def test_other_schedulers_groups_are_gangs_once_their_crds_arrive(cluster, plane):
    await cluster.start_muster("--scheduler-name=volcano", "--scheduler-name=kube-batch")
    await cluster.install_crds(shipped.CRDS / "optional")
    versions = {
        "old": "scheduling.incubator.k8s.io/v1alpha1",
        "new": "scheduling.sigs.dev/v1alpha2",
        "co": "scheduling.x-k8s.io/v1alpha1",
    }
    await cluster.create(
        nodes(1, cpu=2),
        manifest(versions["old"], "Queue", "batch", spec={"weight": 1}),
        manifest(versions["old"], "PodGroup", "old", spec={"minMember": 3, "queue": "batch"}),
        manifest(versions["new"], "PodGroup", "new", spec={"minMember": 3}),
        manifest(versions["co"], "PodGroup", "co", spec={"minMember": 3, "scheduleTimeoutSeconds": 0}),
        pods("old", 3, group="old", scheduler="kube-batch", cpu=1),
        pods("new", 3, group="new", scheduler="kube-batch", cpu=1),
        pods("co", 3, labels={"scheduling.x-k8s.io/pod-group": "co"}, cpu=1),
    )
    for name in versions:
        await cluster.until_said(name, "Insufficient cpu")
    assert not cluster.kubelets.ever_bound
    await cluster.create(node("more", cpu=7))

    async def all_running():
        groups = [await cluster.get(f"{version}/PodGroup", name) for name, version in versions.items()]
        return all(group["status"]["phase"] == "Running" for group in groups)

    await eventually(all_running)
