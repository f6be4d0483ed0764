"""A malformed or absurd object is told what is wrong with it, and hurts nothing else."""

import pytest

from muster.sandbox.api import ApiError
from muster.sandbox.objects import gang, node, pod, pod_group, queue
from muster.sandbox.waiting import eventually


async def test_bad_objects_hurt_only_themselves(cluster, muster):
    both_limits = {"networkTopology": {"highestTierAllowed": 1, "highestTierName": "rack"}}
    await cluster.create(
        node("n", cpu=8),
        queue("vast", capability={"cpu": "1e30", "memory": "8Ei"}),
        queue("garbled", annotations={"volcano.sh/nodegroup-resource-limits": "{not json"}),
        gang("legion", 1, min_member=2**31 - 1, cpu=1),
        gang("torn", 1, cpu=1, group_spec=both_limits),
        gang("lost", 1, queue="nowhere", cpu=1),
        gang("greedy", 2, cpu=2**63 - 1, memory="7Ei"),
        pod("typo", cpu=1, annotations={"volcano.sh/task-priority": "high\x1b[2J"}),
        {key: value for key, value in pod_group("blank").items() if key != "spec"},
        pod("blank-0", group="blank", cpu=1),
        gang("plain", 2, queue="vast", cpu=1, memory="0.1Gi"),
    )
    await eventually(lambda: cluster.running("plain") == 2 and cluster.running("blank") == 1)
    await cluster.until_said("garbled", "volcano.sh/nodegroup-resource-limits")
    await cluster.until_said("legion", "minMember", "limit")
    await cluster.until_said("torn", "networkTopology", "highestTierName")
    await cluster.until_said("lost", "nowhere")
    await cluster.until_said("greedy", "Insufficient")
    assert "\x1b" not in await cluster.until_said("typo", "volcano.sh/task-priority")
    assert not any(cluster.ever_bound(app) for app in ("legion", "torn", "lost", "greedy"))

    await cluster.patch("PodGroup", "legion", {"spec": {"minMember": 1}})
    await eventually(lambda: cluster.running("legion"))
    assert await muster.ready()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (queue("q", weight=0), "spec.weight"),
        (queue("q", capability={"cpu": "lots"}), "spec.capability.cpu"),
        (pod_group("g", -1), "spec.minMember"),
    ],
)
async def test_the_crds_refuse_what_can_never_be_right(cluster, body, field):
    with pytest.raises(ApiError, match=field):
        await cluster.create(body)
