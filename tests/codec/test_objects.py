import contextlib
import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.codec.kinds import BY_NAME
from muster.codec.requests import effective_requests
from muster.model.errors import InputError
from muster.model.groups import KUBE_BATCH, SCHEDULER_PLUGINS
from muster.sandbox.objects import manifest, nodes, one_to_a_node, pod, pod_group, pods, queue
from tests.world import World


def container(cpu, name="c", **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **more}


def sidecar(cpu):
    return container(cpu, "side", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "milli"),
    [
        ({"containers": [container(1), container("500m")]}, 1500),
        ({"containers": [container(1)], "initContainers": [container(6)]}, 6000),
        ({"containers": [container(1)], "initContainers": [sidecar(2)]}, 3000),
        ({"containers": [container(1)], "initContainers": [sidecar(2), container(3)]}, 5000),
        ({"containers": [container(1)], "initContainers": [container(4), sidecar(2)]}, 4000),
        (
            {
                "containers": [container(1)],
                "resources": {"requests": {"cpu": 8}},
                "overhead": {"cpu": "250m"},
            },
            8250,
        ),
        ({"containers": [container("400u"), container("400u")]}, 1),
        ({"containers": [{"resources": {"limits": {"cpu": 2}}}]}, 2000),
    ],
)
def test_a_pod_takes_what_the_kubelet_counts(spec, milli):
    assert effective_requests(spec) == {"cpu": milli, "pods": 1}


@pytest.mark.parametrize(
    ("asked", "has", "reason", "milli"),
    [(1, 3, "", 3000), (5, 3, "Deferred", 5000), (5, 3, "Infeasible", 3000)],
)
def test_during_a_resize_the_larger_counts_unless_it_is_infeasible(asked, has, reason, milli):
    status = {
        "containerStatuses": [container(has)],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert effective_requests({"containers": [container(asked)]}, status)["cpu"] == milli


def decoded(body):
    return BY_NAME[body["apiVersion"], body["kind"]].decode(body)


def test_identical_workers_share_one_shape():
    first, second = map(decoded, pods("worker", 2, cpu=1, **one_to_a_node()))
    assert first.shape is second.shape


def test_a_group_without_a_spec_needs_one_member():
    body = pod_group("g")
    del body["spec"]
    assert (decoded(body).min_member, decoded(body).validation_error) == (1, "")


@pytest.mark.parametrize("time", ["yesterday", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"])
def test_a_damaged_record_of_ours_is_as_good_as_none(time):
    body = pod_group("g")
    body["metadata"]["annotations"] = {"muster/hold": "{", "muster/admitted": time, "muster/started": time}
    group = decoded(body)
    assert (group.hold, group.admitted, group.started, group.validation_error) == (None, None, None, "")


@pytest.mark.parametrize(
    ("dialect", "joins", "phase"),
    [
        (KUBE_BATCH[0], {"group": "g"}, "Pending"),
        (KUBE_BATCH[1], {"group": "g"}, "Pending"),
        (SCHEDULER_PLUGINS, {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}, "Scheduling"),
    ],
)
def test_other_schedulers_groups_are_gangs_with_their_own_phases(dialect, joins, phase):
    world = World(
        manifest(dialect, "PodGroup", "g", {"namespace": "default"}, spec={"minMember": 5}),
        pods("g", 5, cpu=1, **joins),
        nodes(1),
    )
    assert (world.bound("g"), world.phase("g")) == (0, phase)
    assert (world.add(nodes(1, "more")).bound("g"), world.phase("g")) == (5, "Running")


junk = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=5)
    | st.lists(st.integers(), max_size=1)
    | st.just({"a": {}})
)
SAMPLES = [
    pod("p", cpu=1, group="g", **one_to_a_node()),
    pod_group(
        "g",
        minResources={"cpu": 1},
        minTaskMember={"a": 1},
        subGroupPolicy=[{"labelSelector": {}}],
        networkTopology={},
    ),
    queue(
        "q",
        weight=1,
        capability={"cpu": 1},
        guarantee={"resource": {"cpu": 1}},
        affinity={"nodeGroupAffinity": {}},
    ),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(SAMPLES), st.randoms(), junk)
def test_any_value_anywhere_in_a_spec_gives_an_object_or_a_named_error(sample, rng, value):
    body = copy.deepcopy(sample)
    holder, key = body, "spec"
    while isinstance(inner := holder[key], dict | list) and inner and rng.random() < 0.8:
        holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
    holder[key] = value
    with contextlib.suppress(InputError):
        assert decoded(body).name == sample["metadata"]["name"]
