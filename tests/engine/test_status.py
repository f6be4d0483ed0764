import pytest

from muster.engine.events import Seen
from muster.framework.intents import Bind, PatchStatus, RecordEvent, SetPodCondition, WakeAt
from muster.model.limits import MESSAGE_CHARACTERS
from muster.sandbox.objects import gang, node, nodes, pod, pod_group, pods, queue
from tests.world import World


def writes(world):
    return [each for each in world.intents if not isinstance(each, WakeAt)]


def test_nothing_is_written_while_nothing_changes_even_by_a_new_leader():
    world = World(
        nodes(2), gang("runs", 2, cpu=3), gang("stuck", 2, cpu=9), gang("short", 1, min_member=2, cpu=1)
    ).wait(60)
    world.intents.clear()
    world.wait(3600).restart()
    assert writes(world.wait(3600)) == []


def test_a_node_s_heartbeat_starts_no_session():
    world = World(nodes(2), gang("stuck", 2, cpu=9)).wait()
    sessions = world.engine.stats.counts["sessions"]
    world.patch("Node", "node-0", {"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": "later"}]}})
    assert world.wait().engine.stats.counts["sessions"] == sessions


def test_a_pod_that_ends_does_not_wake_a_gang_that_can_never_fit():
    world = World(nodes(2), pod("brief", cpu=1), gang("stuck", 2, cpu=9)).wait()
    sessions = world.engine.stats.counts["sessions"]
    assert world.finish("brief").engine.stats.counts["sessions"] == sessions


def test_new_numbers_are_written_at_most_every_thirty_seconds_and_a_new_cause_at_once():
    world = World(nodes(1), pods("small", 4, cpu=1)).add(pod("large", cpu=4))
    assert "have 0 free" in world.message("large")
    assert "have 0 free" in world.finish("small-0").wait(20).message("large")
    assert "have 1 free" in world.wait(10).message("large")
    assert "unschedulable" in world.patch("Node", "node-0", {"spec": {"unschedulable": True}}).message("large")


def test_a_wait_that_ends_at_once_is_never_written():
    world = World(nodes(1), gang("g", 1, min_member=2, cpu=1)).wait(0.5).add(pod("g-1", group="g", cpu=1)).wait()
    assert not [
        each
        for each in world.intents
        if isinstance(each, SetPodCondition) or (isinstance(each, RecordEvent) and each.warning)
    ]


def test_the_time_that_a_gang_has_waited_for_a_session_counts_towards_the_delay_of_its_reason():
    world = World(nodes(1))
    world._create(pod("late", cpu=100))
    world.now += 1
    assert "Insufficient cpu" in str(world.settle().wait(0.3).get("Pod", "late")["status"])


def test_holders_in_another_namespace_are_named_by_their_queue():
    others = gang("secret", 1, namespace="other", queue="theirs", cpu=3)
    world = World(nodes(1), queue("theirs"), others, pod("neighbour", cpu=1)).add(pod("late", cpu=1))
    assert world.message("late").endswith("The cpu is held by queue theirs (3), neighbour (1).")


def test_a_message_stays_under_a_thousand_characters():
    tainted = [node(f"n{i}", spec={"taints": [{"key": f"{i}-{'x' * 60}", "effect": "NoSchedule"}]}) for i in range(50)]
    world = World(tainted, pod("p", **{f"example.com/{'y' * 50}-{i}": 1 for i in range(40)}), nodes(1))
    assert 0 < len(world.message("p")) <= MESSAGE_CHARACTERS


def test_a_status_that_someone_overwrites_is_put_right():
    world = World(nodes(1), gang("g", 1, cpu=1)).wait()
    for _ in range(2):
        assert world.patch("PodGroup", "g", {"status": {"phase": "Pending"}}).phase("g") == "Running"


def test_beside_volcano_its_groups_and_the_queues_are_left_untouched():
    world = World(
        nodes(1),
        gang("theirs", 1, cpu=1),
        gang("ours", 1, cpu=1, scheduler="muster"),
        scheduler_names=frozenset({"muster"}),
    )
    assert world.wait().bound("theirs", "ours") == (0, 1)
    assert {each.target.name for each in world.intents if isinstance(each, PatchStatus)} == {"ours"}


def test_beside_volcano_a_status_that_it_overwrites_is_written_again_only_for_news():
    world = World(nodes(1), gang("g", 2, cpu=1, scheduler="muster"), scheduler_names=frozenset({"muster"})).wait()
    world.intents.clear()
    theirs = {"type": "Scheduled", "status": "True", "reason": "tasks in gang are ready to be scheduled"}
    assert not writes(world.patch("PodGroup", "g", {"status": {"conditions": [theirs]}}).wait())
    assert world.finish("g").phase("g") == "Completed"


def test_a_late_echo_of_an_unbound_pod_frees_no_room():
    world = World(pod("first", cpu=4))
    unbound = world.engine.ledger.entries[world.get("Pod", "first")["metadata"]["uid"]].pod
    world.add(nodes(1)).engine.apply(Seen(unbound), world.now)
    assert world.add(pod("second", cpu=4)).bound("first", "second") == (1, 0)
    world.delete("first").engine.apply(Seen(unbound), world.now)
    assert unbound.uid not in world.settle().engine.ledger.entries


class SlowBinds(World):
    """Its binds are neither carried out nor answered until `catch_up`."""

    def __init__(self, *bodies):
        self.queued = []
        super().__init__(*bodies)

    def _carry_out(self, intent):
        (self.queued.append if isinstance(intent, Bind) else super()._carry_out)(intent)

    def catch_up(self):
        while self.queued:
            super()._carry_out(self.queued.pop())
        return self.settle()


@pytest.mark.parametrize("ends", ["the burst", "the patience"])
def test_in_a_burst_of_binds_only_status_that_someone_waits_for_is_written_at_once(ends):
    world = SlowBinds(nodes(3, cpu=100), gang("burst", 201, cpu=1), gang("late", 1, cpu=200), pod_group("empty", 2))
    assert (world.phase("burst"), world.phase("empty")) == (None, "Inqueue")
    assert "Insufficient cpu" in world.message("late")
    patches = [each for each in world.intents if isinstance(each, PatchStatus)]
    assert {each.target.name for each in patches if each.is_awaited} == {"late", "empty"}
    if ends == "the burst":
        assert world.catch_up().phase("burst") == "Running"
    else:
        assert world.wait(30).phase("burst") == "Inqueue"
