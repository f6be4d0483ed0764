import pytest

from muster.sandbox.objects import gang, nodes, pod, priority_class
from tests.world import World, configuration

HUGE = [10**12, 2**63 - 1]
TIMES = ["9999-12-31T23:59:59Z", "33715-01-01T00:00:00Z", "0001-01-01T00:00:00Z"]


@pytest.mark.parametrize(
    "change",
    [
        *({"spec": {"activeDeadlineSeconds": seconds}} for seconds in HUGE),
        *({"spec": {"activeDeadlineSeconds": 900, "terminationGracePeriodSeconds": seconds}} for seconds in HUGE),
        *({"metadata": {"deletionTimestamp": time}} for time in TIMES),
        *({"spec": {"activeDeadlineSeconds": 900}, "status": {"startTime": time}} for time in TIMES),
    ],
    ids=str,
)
def test_a_gang_can_wait_behind_a_pod_with_an_extreme_time(change):
    world = World(nodes(1), pod("running", cpu=2)).patch("Pod", "running", change)
    assert world.add(gang("large", 4, cpu=1)).wait(301).reason("large") == "Unschedulable"
    assert world.delete("running").bound("large") == 4


@pytest.mark.parametrize("seconds", HUGE)
def test_a_pod_with_an_extreme_grace_period_can_be_preempted(seconds):
    slow = pod("slow", cpu=4, spec={"terminationGracePeriodSeconds": seconds})
    world = World(nodes(1), priority_class("high", 9), slow, config=configuration("preempt"))
    assert world.add(gang("urgent", 1, cpu=4, priority="high")).wait(400).evicted() == ["slow"]
    assert world.reap().bound("urgent") == 1
