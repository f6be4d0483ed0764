import random

import pytest

from muster.explain.forecast import Prediction, forecast, what_if
from muster.explain.remedies import RemedySearch
from muster.sandbox.objects import gang, manifest, node, nodes, one_to_a_node, pod, pod_group, queue
from tests.explain.builders import NOW, engine, job, key, on_nodes, owned

FULL = nodes(2, gpu=8), on_nodes(gang("incumbent", 3, gpu=4), "node-0", "node-1")


def remedies(subject, cpu_budget=float("inf")):
    search = RemedySearch(subject, subject.ledger.gangs[key("train")], NOW)
    with what_if(subject, NOW):
        result = search.current_result()
    return search.remedies(result, cpu_budget)


def changes(*bodies):
    found = remedies(engine(*bodies))
    assert all(each.smallest for each in found)
    return [[(change.type, change.value) for change in each.changes] for each in found]


def test_the_json_has_the_rule_the_numbers_the_holders_and_the_changes(answer):
    said = answer([*FULL, gang("train", 2, gpu=4)], "train")
    assert list(said) == [
        "kind", "namespace", "name", "time", "source", "state", "rule", "reason", "message", "gang", "shortage",
        "line", "recentUse", "reservedNodes", "estimatedStart", "expectedStart", "suggestions", "history",
        "recorded", "notes",
    ]  # fmt: skip
    assert (said["state"], said["rule"], said["line"]) == ("waits", "nodes", {"place": 1, "length": 1})
    holder = {
        "namespace": "default",
        "name": "incumbent",
        "queue": "default",
        "amount": "12",
        "supposed": False,
    }
    assert said["shortage"] == {"resource": "nvidia.com/gpu", "asked": "8", "free": "4", "holders": [holder]}
    assert [each["text"] for each in said["suggestions"]] == [
        "Add 1 node like node-0 (4 cpu, 64Gi memory, 8 nvidia.com/gpu).",
        "Lower its minimum from 2 to 1.",
    ]


def test_the_text_names_the_holder_and_says_which_would_only_go_first(why):
    text = why([*FULL, gang("next", 1, gpu=4), gang("train", 1, gpu=4)], "train").out
    assert "incumbent (queue default)" in text
    assert "next (queue default; not yet, but it would go first)" in text


def test_a_capability_is_raised_by_exactly_what_is_lacking():
    running = on_nodes(gang("old", 1, queue="q", memory="1536Mi"), "node-0")
    cluster = nodes(1), queue("q", capability={"memory": "2Gi"}), running
    assert changes(*cluster, gang("train", 1, queue="q", memory="1Gi")) == [[("capability", "2560Mi")]]


def test_a_gang_that_lacks_both_capability_and_nodes_is_told_of_both():
    cluster = nodes(1), queue("q", capability={"cpu": 2})
    assert changes(*cluster, gang("train", 6, queue="q", cpu=2)) == [
        [("capability", "12"), ("nodes", "2")],
        [("minimum", "1")],
    ]


def test_the_nodes_suffice_for_the_gangs_ahead_too():
    assert changes(*FULL, gang("ahead", 3, gpu=8), gang("train", 3, gpu=8))[0] == [("nodes", "6")]


def test_the_new_nodes_are_like_one_that_the_gang_may_use():
    cluster = node("large", cpu=64), node("small", labels={"pool": "a"})
    work = gang("train", 3, cpu=4, spec={"nodeSelector": {"pool": "a"}})
    [change] = remedies(engine(*cluster, work))[0].changes
    assert (change.target, change.value) == ("small", "2")


def test_new_nodes_get_their_daemons_and_their_own_host_names():
    daemon = owned(pod("agent", scheduler="other", node="node-0", cpu=2), "apps/v1", "DaemonSet", "agent")
    assert changes(nodes(1), daemon, gang("train", 3, cpu=2))[0] == [("nodes", "2")]
    assert changes(nodes(1), gang("train", 4, cpu="1m", **one_to_a_node()))[0] == [("nodes", "3")]


def test_nothing_is_suggested_that_would_not_work():
    assert changes(nodes(2), gang("train", 2, cpu=5)) == []
    assert changes(nodes(2), gang("train", 2, queue="missing", cpu=1)) == []


@pytest.mark.parametrize("seed", range(25))
def test_a_suggestion_starts_the_gang_and_one_less_does_not(seed):
    rng = random.Random(seed)
    others = [gang(f"g{i}", rng.randint(1, 5), cpu=rng.randint(1, 4)) for i in range(rng.randint(0, 4))]
    count, size, cpu = rng.randint(1, 2), rng.randint(9, 12), rng.randint(1, 4)

    def starts(count, minimum):
        subject = engine(nodes(count), *others, gang("train", size, min_member=minimum, cpu=cpu))
        predicted = forecast(subject, NOW)[key("train")]
        return predicted.prediction is Prediction.PLACED or len(predicted.placement) >= minimum

    found = dict(each[0] for each in changes(nodes(count), *others, gang("train", size, cpu=cpu)))
    assert [starts(count + int(found["nodes"]) - less, size) for less in (0, 1)] == [True, False]
    least = int(found.get("minimum", 0))
    assert not starts(count, least + 1)
    assert not least or starts(count, least)


def test_a_search_that_is_cut_short_still_gives_a_change_that_works():
    subject = engine(*FULL, [pod(f"large-{i}", gpu=16) for i in range(9)], gang("a", 3, gpu=8), gang("train", 3, gpu=8))
    remedy = remedies(subject, cpu_budget=0)[0]
    assert not remedy.smallest
    assert int(remedy.changes[0].value) >= 6


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (["same"], "PodGroup"),
        (["pg/same"], "PodGroup"),
        (["podgroup.scheduling.volcano.sh/same"], "PodGroup"),
        (["pod/same"], "Pod"),
        (["Pods", "same"], "Pod"),
        (["vcjob/same"], "Job"),
    ],
)
def test_a_kind_is_named_as_kubectl_names_it(answer, words, kind):
    assert answer([pod_group("same"), pod("same"), job("same")], *words)["kind"] == kind


def test_a_job_is_answered_for_by_its_group_or_its_pods(answer):
    group, *pods = gang("bert-123", 2, cpu=3)
    volcano = job("bert", uid="uid-bert"), owned(group, "batch.volcano.sh/v1alpha1", "Job", "bert"), pods
    plain = manifest("batch/v1", "Job", "etl", {"namespace": "default", "uid": "uid-etl"})
    cluster = [nodes(1), *volcano, plain, owned(pod("etl-x", cpu=9), "batch/v1", "Job", "etl")]
    assert answer(cluster, "bert")["gang"]["name"] == "bert-123"
    assert answer(cluster, "job.batch/etl")["rule"] == "no-node"


def test_a_job_without_a_group_has_its_controllers_words_and_the_nearest_queue(answer):
    stuck = job("bert", queue="visoin") | {"status": {"state": {"phase": "Pending", "message": "no such queue"}}}
    said = answer([queue("vision"), stuck], "bert")
    assert (said["state"], said["recorded"]) == ("no-pods", "no such queue")
    assert "Did you mean vision?" in said["message"]


@pytest.mark.parametrize(
    ("body", "state"),
    [
        (pod("x", node="node-0"), "placed"),
        (pod("x", node="node-0") | {"status": {"phase": "Succeeded"}}, "finished"),
        (pod("x", scheduler="default-scheduler"), "other-scheduler"),
        (pod("x", cpu=1), "would-be-placed"),
        (pod("x", spec={"schedulingGates": [{"name": "hold"}]}), "waits"),
        (pod_group("x"), "would-be-admitted"),
        (pod_group("x") | {"status": {"phase": "Inqueue"}}, "no-pods"),
    ],
)
def test_each_state_is_told_apart(why, answer, body, state):
    assert answer([nodes(1), body], "x")["state"] == state
    assert "default/x" in why([nodes(1), body], "x").out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["trian"], "Did you mean train?"),
        (["train", "-n", "other"], "add -n a"),
        (["train", "-A"], "several namespaces (a, b)"),
        (["podgrup/train"], "Did you mean podgroup?"),
        (["a/b/c"], "KIND/NAME"),
    ],
)
def test_a_bad_name_gets_one_line(why, words, said):
    result = why([gang("train", 1, namespace="a"), gang("train", 1, namespace="b")], *words)
    assert result.status
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert said in result.err


def test_what_users_wrote_is_shown_and_not_obeyed(why):
    odd = "[bold]x[/nope] :smile: \x1b[2J\x9b"
    waiting = pod("x", annotations={"scheduling.volcano.sh/queue-name": odd})
    assert r"[bold]x[/nope] :smile: \x1b[2J\x9b" in why([waiting], "x").out
    assert why([waiting], "x", "-o", "json").out.isascii()


def test_the_policy_of_its_queue_is_shown_with_the_time_that_is_left(why):
    running = on_nodes(gang("g", 1, queue="brief", cpu=1), "node-0")
    shown = why([nodes(1), queue("brief", {"muster/max-run-time": "1h"}), running], "podgroup/g").out
    assert ("max-run-time 1h" in shown, "in 58m" in shown) == (True, True), shown


def test_any_owner_of_pods_is_explained_with_how_many_of_them_run(answer):
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "serve", "uid": "d", "controller": True}
    replicas = manifest("apps/v1", "ReplicaSet", "serve-1", {"namespace": "default", "uid": "r"})
    replicas["metadata"]["ownerReferences"] = [deployment]
    owned_pods = [pod(f"serve-{index}", gpu=4) for index in range(3)]
    for each in owned_pods:
        each["metadata"]["ownerReferences"] = [deployment | {"kind": "ReplicaSet", "name": "serve-1", "uid": "r"}]
    on_nodes(owned_pods[:2], "node-0")
    for name in "deploy/serve", "serve":
        said = answer([nodes(1, gpu=8), replicas, owned_pods], name)
        assert (said["kind"], said["state"]) == ("Deployment", "partly-placed")
        assert said["message"].startswith("2 of 3 pods have nodes.")
