"""A node that is due for maintenance takes only work that is known to end before then."""

import json

from muster.codec.fields import format_time
from muster.sandbox.objects import gang, node, pod
from tests.world import START, World

HOUR = 3600


def due(name="n", start=HOUR, length=HOUR):
    window = {"version": 1, "start": format_time(START + start), "end": format_time(START + start + length)}
    body = node(name)
    body["metadata"]["annotations"] = {"muster/maintenance": json.dumps(window)}
    return body


def lasting(name, seconds):
    return pod(name, cpu=1, spec={"activeDeadlineSeconds": seconds})


def test_only_work_that_ends_in_time_starts_until_the_window_is_over():
    world = World(due(), pod("endless", cpu=1), lasting("long", HOUR + 1), lasting("short", 600))
    assert world.bound("endless", "long", "short") == (0, 0, 1)
    assert "due for maintenance" in world.message("long")
    assert world.wait(HOUR).add(lasting("brief", 1)).bound("brief") == 0
    assert world.wait(HOUR).bound("endless", "long", "brief") == (1, 1, 1)


def test_nothing_is_evicted_for_a_window():
    world = World(node("n"), pod("p", cpu=1)).patch("Node", "n", {"metadata": due()["metadata"]})
    assert (world.wait(3 * HOUR).evicted(), world.bound("p")) == ([], 1)


def test_members_that_state_different_lengths_get_different_nodes():
    group, long, short = gang("g", 2, cpu=4)
    short["spec"]["activeDeadlineSeconds"] = 60
    assert World(due(), node("other"), group, long, short).nodes_of("g-1") == ["n"]


def test_a_damaged_window_counts_as_none():
    body = due()
    body["metadata"]["annotations"]["muster/maintenance"] = "tomorrow"
    assert World(body, pod("p", cpu=1)).bound("p") == 1
