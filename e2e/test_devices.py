"""Claims against the real API server and the real claim controller, under muster's own roles."""

import json
from pathlib import Path

import pytest

from muster.sandbox.devices import claim, claim_template, device, device_class, request, resource_slice, using
from muster.sandbox.interactive import offered_devices
from muster.sandbox.objects import gang, node, nodes, pod
from muster.sandbox.waiting import eventually

EXAMPLE = Path(__file__).parents[1] / "examples" / "devices" / "claims.yaml"


@pytest.fixture(autouse=True)
async def _controllers(cluster):
    await cluster.start_controllers("resourceclaim-controller", "deployment", "replicaset")


async def allocated(cluster):
    allocations = (each["status"].get("allocation") for each in await cluster.items("ResourceClaim"))
    return sorted((each["pool"], each["device"]) for one in allocations if one for each in one["devices"]["results"])


async def until_allocated(cluster, count):
    async def reached():
        return len(await allocated(cluster)) == count

    await eventually(reached)


async def test_the_example_runs_a_gang_and_shares_one_card(cluster, muster):
    await cluster.create(nodes(4, cpu=32), offered_devices(4))
    applied = await cluster.run("kubectl", "apply", "-f", EXAMPLE)
    assert applied.returncode == 0, applied.stderr
    await eventually(lambda: (cluster.running("claims"), cluster.running("sharing")) == (4, 2))
    devices = await allocated(cluster)
    assert (len(devices), len(set(devices))) == (10, 9)


async def test_a_waiting_gang_is_explained_from_a_snapshot_and_starts_when_devices_are_freed(cluster, muster, tmp_path):
    await cluster.create(nodes(1), device_class(), resource_slice("node-0", 3), claim_template("two", request(count=2)))
    await cluster.create(gang("first", 1, spec=using(template="two")))
    await eventually(lambda: cluster.running("first") == 1)
    await cluster.create(gang("second", 1, spec=using(template="two")))
    await cluster.until_said("second", "deviceclass/gpu.example.com is held by first (2)")

    await cluster.run("muster", "snapshot", tmp_path / "snapshot")
    why = await cluster.run("muster", "why", "podgroup/second", "--snapshot", tmp_path / "snapshot", "-o", "json")
    shortage = json.loads(why.stdout)["shortage"]
    assert (shortage["resource"], shortage["free"]) == ("deviceclass/gpu.example.com", "1")
    assert "deviceclass/gpu.example.com" in (await cluster.run("muster", "queues")).stdout

    await cluster.finish("first")
    await eventually(lambda: cluster.running("second") == 1)


@pytest.mark.usefixtures("plane")  # The shared one is wiped in JSON, which cannot free this claim.
async def test_an_allocation_carries_the_configuration_of_the_class_and_then_of_the_claim(cluster, muster):
    def config(source):
        return [{"opaque": {"driver": "gpu.example.com", "parameters": {"from": source}}}]

    await cluster.create(node("n"), resource_slice("n", 1), pod("p", spec=using("c")))
    await cluster.until_said("p", "not found")
    await cluster.create(device_class(config=config("class")))
    # Python's own encoder writes spaces, which the API server keeps in opaque parameters.
    spaced = json.dumps(claim("c", config=config("claim")))
    path = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
    assert (await cluster.run("kubectl", "create", "--raw", path, "-f", "-", stdin=spaced)).returncode == 0
    await eventually(lambda: cluster.running("p") == 1, within=10)
    written = (await cluster.get("ResourceClaim", "c"))["status"]["allocation"]["devices"]["config"]
    sources = [(each["source"], each["opaque"]["parameters"]["from"]) for each in written]
    assert sources == [("FromClass", "class"), ("FromClaim", "claim")]


async def test_a_class_serves_an_extended_resource_and_its_claim_is_freed(cluster, muster):
    await cluster.create(node("n"), device_class(extendedResourceName="nvidia.com/gpu"), resource_slice("n", 2))
    await cluster.create(pod("p", gpu=2))
    await eventually(lambda: cluster.running("p") == 1)
    assert await allocated(cluster) == [("n", "gpu-0"), ("n", "gpu-1")]
    await cluster.finish("p")
    await until_allocated(cluster, 0)


async def test_a_device_that_reports_a_failure_is_given_back(cluster, muster):
    slow = device("gpu", bindsToNode=True, bindingConditions=["Attached"], bindingFailureConditions=["Failed"])
    await cluster.create(node("n"), device_class(), resource_slice("n", [slow]), claim("c"), pod("p", spec=using("c")))
    await cluster.until_said("p", "to report Attached")
    failed = {
        "type": "Failed",
        "status": "True",
        "reason": "Stuck",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    status = {"driver": "gpu.example.com", "pool": "n", "device": "gpu", "conditions": [failed]}
    await cluster.patch("ResourceClaim", "c/status", {"status": {"devices": [status]}})
    await until_allocated(cluster, 0)
    assert cluster.ever_bound("p") == 0
