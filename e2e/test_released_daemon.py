"""The released routes and metrics, from running processes. `tests/test_released_surface.py` holds the rest."""

import json
import re
from pathlib import Path

import aiohttp
import yaml

from muster.sandbox.cluster import MUSTER
from muster.sandbox.objects import gang, manifest, nodes, pod, priority_class, queue
from muster.sandbox.waiting import eventually
from tests.world import configuration

RELEASED = yaml.safe_load((Path(__file__).parents[1] / "tests/released/surface.yaml").read_text())


async def test_the_daemon_keeps_its_routes_its_metrics_and_the_values_of_their_labels(cluster):
    """The objects make it run every action and send every kind of intent, since a label's value appears only then."""
    await cluster.configure(configuration("preempt, reclaim"))
    muster = await cluster.start_muster()
    impatient = {"volcano.sh/sla-waiting-time": "1ms"}
    late_binding = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    claim = {"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1}}}
    orphan = pod("orphan", cpu="1m")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "gone", "uid": "gone", "controller": True}
    orphan["metadata"]["ownerReferences"] = [owner]
    await cluster.create(
        orphan,
        nodes(1, gpu=2),
        priority_class("high", 9),
        queue("limited", capability={"nvidia.com/gpu": 2}),
        manifest("storage.k8s.io/v1", "StorageClass", "late", **late_binding),
        manifest("v1", "PersistentVolumeClaim", "data", {"namespace": "default"}, spec=claim),
        gang("low", 2, gpu=1, stop_after=3, group_spec={"minResources": {"nvidia.com/gpu": 2}}),
        pod("foreign", scheduler="other", node="node-0", cpu=2),
    )
    await eventually(lambda: cluster.running("low") == 2)
    await cluster.create(gang("urgent", 2, gpu=1, priority="high", stop_after=1))
    await eventually(lambda: all("deletionTimestamp" in each["metadata"] for each in cluster.pods("low")))
    await cluster.patch("Node", "node-0", {"metadata": {"labels": {"so": "its-hold-is-renewed"}}})
    await eventually(lambda: cluster.running("urgent") == 2)
    await cluster.create(
        pod("reserves", gpu=2, annotations=impatient),
        gang("waits", 3, gpu=1),
        pod("cannot-reserve", cpu=3, annotations=impatient | {"scheduling.volcano.sh/queue-name": "limited"}),
        pod("asks-for-nothing"),
        pod("mounts", cpu=1, spec={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
    )
    await cluster.until_said("reserves", "reserved")
    await cluster.finish("urgent")

    async def exports_everything():
        samples, (_, text) = await muster.samples(), await muster.get("/metrics")
        types = dict(re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE))
        for name, (kind, *labels) in RELEASED["metrics"].items():
            assert types[name] == kind, name
            series = [each for each in samples if each.name in (name, f"{name}_count")]
            assert all(set(each.labels) == set(labels) for each in series), name
        for label, values in RELEASED["labels"].items():
            assert set(values) - {each.labels.get(label) for each in samples} == set(), label
        return True

    await eventually(exports_everything)
    assert [(await muster.get(path))[0] for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


async def test_the_summary_of_a_snapshot_keeps_its_fields(cluster, tmp_path):
    taken = await cluster.run("muster", "snapshot", tmp_path / "snapshot", "-o", "json")
    assert {"file", "time", "objects", "notes"} <= json.loads(taken.stdout).keys()


async def test_the_page_keeps_its_routes(cluster):
    ui = cluster.workspace.spawn("muster-ui", *MUSTER, "ui", "--port=0", f"--kubeconfig={cluster.kubeconfig}")
    url = (await eventually(lambda: re.search(r" at (http://\S+)", ui.output())))[1]
    for path, content_type in ("", "text/html"), ("events", "text/event-stream"):
        async with aiohttp.request("GET", url + path) as response:
            assert (response.status, response.content_type) == (200, content_type)
