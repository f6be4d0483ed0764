"""HyperNodes and network limits, through the real API server."""

from muster.sandbox.objects import manifest
from muster.sandbox.waiting import eventually
from tests.plugins.topology.builders import CONFIG, close, hard, hypernode, matching, racks, spine


async def test_gangs_and_a_jobs_partitions_stay_under_their_switches(cluster):
    async def node_count(name):
        return (await cluster.get("HyperNode", name)).get("status", {}).get("nodeCount")

    async def is_counted():
        return await node_count("ac") == 5

    container = {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": 8}}}
    partitions = {"totalPartitions": 2, "partitionSize": 2, "networkTopology": hard("rack")}
    template = {"spec": {"containers": [container], "restartPolicy": "Never"}}
    task = {"name": "w", "replicas": 4, "partitionPolicy": partitions, "template": template}

    await cluster.configure(CONFIG)
    await cluster.create(racks(a=2, b=3, c=3, d=2), spine("ac"), hypernode("bad", 1, matching("(")))
    await cluster.create(close("five", 5, hard(1)))
    await cluster.start_muster()

    await eventually(is_counted)
    await cluster.until_said("five", "tier 1 or lower. It fits in none, and b has the most room")
    await cluster.until_said("bad", "pattern is invalid")
    await cluster.patch("PodGroup", "five", {"spec": {"networkTopology": hard(2)}})
    await eventually(lambda: cluster.bound("five") == 5)
    assert {node[0] for node in cluster.placement("five").values()} == {"a", "c"}

    await cluster.create(
        manifest("batch.volcano.sh/v1alpha1", "Job", "job", {"namespace": "default"}, spec={"tasks": [task]})
    )

    async def job_racks():
        pods = [await cluster.get("Pod", f"job-w-{index}") for index in range(4)]
        return "".join(each["spec"]["nodeName"][0] for each in pods)

    assert await eventually(job_racks) == "ddbb"
