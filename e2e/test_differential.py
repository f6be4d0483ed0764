"""muster's engine and the real kube-scheduler get the same objects from the API server, and must agree.

DIFFERENTIAL_CASES and DIFFERENTIAL_SEED choose how many cases are run, and the first of them.
"""

import asyncio
import os
import re

import pytest

from e2e.differential import SCHEDULER, Case, namespaces
from e2e.differential_devices import NAMESPACE, DeviceCase
from muster.model.storage import SELECTED_NODE
from muster.sandbox.api import concurrently
from muster.sandbox.control_plane import DEVICE_GATES
from muster.sandbox.objects import namespace
from muster.sandbox.waiting import eventually
from tests.world import World

CASES = int(os.environ.get("DIFFERENTIAL_CASES", "100"))
SEED = int(os.environ.get("DIFFERENTIAL_SEED", "0"))
BATCH = 400
FIXED = ["Namespace", "Node", "StorageClass", "CSIDriver", "CSINode", "CSIStorageCapacity"]
WRITTEN = ["PersistentVolume", "PersistentVolumeClaim", "Pod"]
SEEDS = range(SEED, SEED + CASES)

# Only a case's own node has room, so it alone can be counted for a cause that is looked at after room.
LATE_CAUSES = re.compile(r"node\(s\) [^,.(]*(?:disk|[vV]olume|storage|spread|affinity rules)[^,.(]*")


@pytest.mark.usefixtures("plane" if CASES > BATCH else "cluster")  # A new one is quicker than wiping a batch.
@pytest.mark.parametrize("seeds", [SEEDS[at : at + BATCH] for at in range(0, CASES, BATCH)], ids=str)
async def test_a_pod_may_go_on_a_node_exactly_when_kube_scheduler_says_so(cluster, seeds):
    cases = [Case(seed) for seed in seeds]
    await cluster.stop_kubelets()  # So that terminating pods stay.
    await build(cluster, cases)
    before = await read(cluster, FIXED + WRITTEN)
    await cluster.start_kube_scheduler()

    async def decided():
        await asyncio.sleep(len(cases) / 100)  # The listings are large, and would slow the oracle down.
        return verdicts(cases, await read(cluster, WRITTEN))

    world = World(before, scheduler_names=frozenset({SCHEDULER})).wait(10)
    ours = verdicts(cases, world.objects.values())
    theirs = await eventually(decided, within=300, what="kube-scheduler's verdicts")

    disagreements = [
        f"seed {case.seed} {sorted(case.themes)}: muster: {ours[case]}; kube-scheduler: {theirs[case]}"
        for case in cases
        if not agree(ours[case], theirs[case])
    ]
    assert not disagreements, "\n".join(disagreements)
    refused = sum(isinstance(each, str) for each in ours.values())
    print(f"{len(cases)} cases agree: {len(cases) - refused} placed, {refused} refused")
    assert len(cases) < 50 or 0.2 < refused / len(cases) < 0.8, "the cases are lopsided"


@pytest.mark.usefixtures("plane" if CASES > BATCH else "cluster")
@pytest.mark.parametrize("seeds", [SEEDS[at : at + BATCH] for at in range(0, CASES, BATCH)], ids=str)
async def test_a_pod_with_claims_fits_a_node_exactly_when_kube_scheduler_says_so(cluster, seeds):
    minor_version = await cluster.minor_version()
    cases = [DeviceCase(seed, minor_version) for seed in seeds]
    await cluster.stop_kubelets()
    await cluster.create(namespace(NAMESPACE, labels={"resource.kubernetes.io/admin-access": "true"}))
    await cluster.create([each for case in cases for each in case.objects], [case.pod for case in cases])
    await concurrently(
        cluster.patch("ResourceClaim", f"{case.name}-taken/status", allocated(case.taken), NAMESPACE)
        for case in cases
        if case.taken
    )
    before = await read(cluster, ["Namespace", "Node", "DeviceClass", "ResourceSlice", "ResourceClaim", "Pod"])
    oracle = await cluster.start_kube_scheduler(gates=DEVICE_GATES)

    def fits(bodies):
        pods = {each["metadata"]["name"]: each for each in bodies if each["kind"] == "Pod"}
        undecided = [name for name, each in pods.items() if not each["status"].get("conditions")]
        assert [name for name in undecided if "nodeName" not in pods[name]["spec"]] == []
        return {name: "nodeName" in each["spec"] for name, each in pods.items()}

    async def decided():
        await asyncio.sleep(len(cases) / 100)
        oracle.require_alive()
        return fits(await read(cluster, ["Pod"]))

    ours = fits(World(before, scheduler_names=frozenset({"default-scheduler"})).wait(10).objects.values())
    theirs = await eventually(decided, within=60, what="kube-scheduler's verdicts")
    allocations = {
        each["metadata"]["name"]: each["status"].get("allocation") for each in await cluster.items("ResourceClaim")
    }
    disagreements = [
        f"seed {each.seed} {each.themes}: kube-scheduler: {[allocations.get(f'{each.name}-{n}') for n in range(2)]}"
        for each in cases
        if ours[each.name] != theirs[each.name]
    ]
    assert not disagreements, "\n".join(disagreements)
    print(f"{len(cases)} cases with claims agree: {sum(ours.values())} placed")
    assert len(cases) < 50 or 0.2 < sum(ours.values()) / len(cases) < 0.8, "the cases are lopsided"


def allocated(results):
    return {"status": {"allocation": {"devices": {"results": results}}}}


def agree(ours, theirs):
    if isinstance(ours, str) and isinstance(theirs, str):
        return all(cause.strip() in theirs for cause in LATE_CAUSES.findall(ours))
    return ours == theirs


async def build(cluster, cases):
    await cluster.create(namespaces(), [each for case in cases for each in case.nodes + case.storage])
    await cluster.create([each for case in cases for each in (*case.running, case.pod)])
    leaving = [each["metadata"] for case in cases for each in case.terminating]
    await concurrently(cluster.delete("Pod", each["name"], each["namespace"]) for each in leaving)
    # No volume controller runs, so a scheduler's choices are the only changes.
    free = [each["metadata"]["name"] for each in await cluster.items("pv") if "claimRef" not in each["spec"]]
    await concurrently(cluster.patch("pv", f"{name}/status", {"status": {"phase": "Available"}}) for name in free)


async def read(cluster, kinds):
    bodies = []
    for kind in kinds:
        identity = {"apiVersion": (await cluster.resource(kind)).api_version, "kind": kind}
        for body in await cluster.items(kind):
            body["metadata"].pop("managedFields", None)
            bodies.append(body | identity)
    return bodies


def verdicts(cases, bodies):
    pods, chosen = {}, {}
    for body in bodies:
        name = body["metadata"]["name"]
        if body["kind"] == "Pod":
            pods[name] = body
        elif SELECTED_NODE in body["metadata"].get("annotations", {}):
            chosen[name] = "provisioned"
        elif claim := body.get("spec", {}).get("claimRef"):
            chosen[claim["name"]] = body["spec"]["capacity"]["storage"]
    return {case: verdict(case, pods[case.name], chosen) for case in cases}


def verdict(case, pod, chosen):
    """The message of a refusal, or else the list of what was chosen for the pod's unbound claims."""
    if "nodeName" in pod["spec"] or any(claim in chosen for claim in case.late_claims):
        return [chosen[claim] for claim in case.late_claims]
    (condition,) = pod["status"].get("conditions") or [{}]
    assert not condition.get("message", "Waiting for").startswith("Waiting for"), f"{case.name}: {condition}"
    return condition["message"]
