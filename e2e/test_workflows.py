"""CronJobs, JobFlows and the discovery of HyperNodes."""

import time

from muster.codec.fields import format_time
from muster.sandbox.objects import APP, manifest, node, nodes, pod
from muster.sandbox.waiting import eventually

HERE = {"namespace": "default"}
FLOW = "flow.volcano.sh/v1alpha1"


def job_spec(app):
    template = {"metadata": {"labels": {APP: app}}, "spec": pod(app, cpu=1)["spec"] | {"restartPolicy": "Never"}}
    return {"tasks": [{"name": "main", "replicas": 1, "template": template}]}


async def names(cluster, kind):
    return sorted(each["metadata"]["name"] for each in await cluster.items(kind))


async def test_a_run_that_fell_due_while_nobody_led_is_made_once(cluster):
    spec = {"schedule": "0 * * * *", "timeZone": "Europe/Berlin", "jobTemplate": {"spec": job_spec("hourly")}}
    await cluster.create(nodes(1), manifest("batch.volcano.sh/v1alpha1", "CronJob", "hourly", HERE, spec=spec))
    due = time.time() // 3600 * 3600
    earlier = {"status": {"lastScheduleTime": format_time(due - 3600)}}
    await cluster.patch("cronvcjob", "hourly/status", earlier)
    await cluster.start_muster()
    await eventually(lambda: cluster.running("hourly") >= 1)

    await cluster.patch("cronvcjob", "hourly/status", earlier)  # As if the leader had died before it wrote this.

    async def recorded():
        return (await cluster.get("cronvcjob", "hourly"))["status"]["lastScheduleTime"] >= format_time(due)

    await eventually(recorded)
    assert (await names(cluster, "vcjob")).count(f"hourly-{int(due // 60)}") == 1
    assert len(cluster.pods("hourly")) == len(await names(cluster, "vcjob"))


async def test_a_flow_starts_each_job_when_those_before_it_have_completed(cluster, muster):
    flows = [{"name": "a"}, {"name": "b", "dependsOn": {"targets": ["a"]}}]
    templates = [manifest(FLOW, "JobTemplate", name, HERE, spec=job_spec(name)) for name in "ab"]
    await cluster.create(nodes(1), templates, manifest(FLOW, "JobFlow", "f", HERE, spec={"flows": flows}))
    await eventually(lambda: cluster.running("a") == 1)
    assert await names(cluster, "vcjob") == ["f-a"]
    await cluster.finish("a")
    await cluster.finish("b")

    async def succeeded():
        return (await cluster.get("JobFlow", "f"))["status"]["state"]["phase"] == "Succeed"

    await eventually(succeeded)


async def test_hypernodes_follow_the_labels_of_nodes(cluster, muster):
    text = """
    networkTopologyDiscovery:
      - {source: ufm, enabled: true}
      - source: label
        enabled: true
        config:
          networkTopologyTypes:
            fabric: [{nodeLabel: block}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]
    """
    where = {"namespace": "volcano-system"}
    configmap = manifest(
        "v1", "ConfigMap", "volcano-controller-configmap", where, data={"volcano-controller.conf": text}
    )
    racks = {"a": "r1", "b": "r1", "c": "r2"}
    await cluster.create([node(name, labels={"block": "x", "rack": rack}) for name, rack in racks.items()], configmap)

    async def shape_is(wanted):
        found = await cluster.items("HyperNode")
        return sorted((each["spec"]["tier"], len(each["spec"]["members"])) for each in found) == wanted

    await eventually(lambda: shape_is([(1, 1), (1, 2), (2, 2)]))
    await cluster.until_said("volcano-controller-configmap", "'ufm' is not implemented")
    await cluster.patch("Node", "c", {"metadata": {"labels": {"rack": "r1"}}})
    await eventually(lambda: shape_is([(1, 3), (2, 1)]))
