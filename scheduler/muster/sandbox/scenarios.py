"""Five scenarios in which gang schedulers are known to go wrong, for `muster demo` and the tests.

Each runs on an empty cluster with muster running. It returns what it saw, or raises `UnmetError`. The demo prints its
docstring as the title.
"""

from collections.abc import Awaitable, Callable
from itertools import chain

from muster.sandbox.api import concurrently
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import deployment, gang, nodes, one_to_a_node, pod, pod_group, pods, queue
from muster.sandbox.waiting import UnmetError, consistently, eventually


async def churn(cluster: Cluster) -> str:
    """Heavy churn overfills nodes"""
    await cluster.create(nodes(6, cpu=8), pods("slow", 6, cpu=5, stop_after=2))
    await eventually(lambda: cluster.running("slow") == 6, what="the first pods to run")
    await concurrently(cluster.delete("Pod", name) for name in cluster.placement("slow"))
    sizes = ("1500m", "2750m", "5100m")
    jobs = [gang(f"job-{index}", 2, cpu=sizes[index % 3], run_for=0.1, labels={"app": "churn"}) for index in range(75)]
    await cluster.create(chain.from_iterable(jobs))
    done, rejections = cluster.kubelets.succeeded, cluster.kubelets.rejections
    await eventually(lambda: done["churn"] == 150 or rejections, within=90, what="every job to finish")
    if rejections:
        raise UnmetError(f"a kubelet rejected {rejections[0]}")
    return f"{done['churn']} pods came and went on 6 nodes, and the kubelets rejected {len(rejections)}"


async def abandoned_groups(cluster: Cluster) -> str:
    """Abandoned groups block a Deployment"""
    await cluster.start_controllers("deployment", "replicaset")
    left = [pod_group(f"abandoned-{index}", minResources={"cpu": "4"}) for index in range(6)]
    await cluster.create(nodes(2, cpu=10), left)
    for group in left:
        await cluster.until_phase(group["metadata"]["name"], "Inqueue")
    await cluster.create(deployment("web", cpu="100m"))
    await eventually(lambda: cluster.running("web"), what="the Deployment's pod to run")
    return f"a 100m Deployment runs beside {len(left)} admitted groups that claim 24 of 20 cpu"


async def gang_too_large(cluster: Cluster) -> str:
    """A gang too large is bound anyway"""
    agent = pod("agent", node="node-0", scheduler="default-scheduler", cpu="100m")
    await cluster.create(nodes(2, cpu=4), agent)
    # The daemon watches pods in order, so it knows of the agent before any member.
    await cluster.create(gang("tight", 4, cpu=2))
    message = await cluster.until_said("tight", "Insufficient cpu")
    await consistently(lambda: not cluster.ever_bound("tight"), what="no member is bound")
    await cluster.delete("Pod", "agent")
    await eventually(lambda: cluster.running("tight") == 4, what="the whole gang to run")
    return f'none of 4 was bound while 100m short, then all ran. It said: "{message}"'


async def impossible_guarantee(cluster: Cluster) -> str:
    """An impossible guarantee crashes the scheduler"""
    await cluster.create(nodes(4, cpu=41), queue("greedy", guarantee={"resource": {"cpu": 10000}}))
    await cluster.create(gang("theirs", 2, queue="greedy", cpu=1), gang("ours", 2, cpu=1))
    message = await cluster.until_said("greedy", "guarantee", "164")
    await eventually(lambda: cluster.running("theirs") + cluster.running("ours") == 4, what="both gangs to run")
    return f'both queues run work. The Queue was told: "{message}"'


async def deadlock(cluster: Cluster) -> str:
    """Two gangs each take half, for ever"""
    red, blue = (gang(name, 100, cpu=1, **one_to_a_node()) for name in ("red", "blue"))
    await cluster.create(nodes(100), chain.from_iterable(zip(red, blue, strict=True)))
    await eventually(lambda: 100 in (cluster.running("red"), cluster.running("blue")), what="one gang to run")
    first, second = sorted(("red", "blue"), key=cluster.bound, reverse=True)
    await consistently(lambda: not cluster.ever_bound(second), what="the other gang holds nothing")
    await cluster.finish(first)
    await eventually(lambda: cluster.running(second) == 100, what="the other gang to run")
    return f"on 100 nodes, all 100 pods of {first} ran while {second} held none, and then all 100 of {second}"


FAULTS: tuple[Callable[[Cluster], Awaitable[str]], ...] = (
    churn,
    abandoned_groups,
    gang_too_large,
    impossible_guarantee,
    deadlock,
)
