import pytest

from muster.controllers.reading import read_job
from muster.controllers.render import render
from muster.quota.templates import expected_members
from muster.sandbox.objects import gang, node, nodes, pod, pod_group, priority_class, queue
from muster.state.entries import GangKey
from tests.controllers.builders import job, task
from tests.world import World, configuration

OLD, NEW = ({"model": model} for model in ("old", "new"))


class Jobs(World):
    """A Job gets its PodGroup at once, and its pods when the test says so."""

    def submit(self, name, replicas=1, cpu=1, on=None, **spec):
        tasks = spec.pop("tasks", [task(replicas=replicas, cpu=cpu, pod={"nodeSelector": on or {}})])
        self.add(job(*tasks, name=name, **spec))
        return self.add(self._render(name)[0]).wait()

    def make_pods(self, name):
        return self.add(self._render(name)[1]).wait()

    def group_of(self, name):
        return self._render(name)[0]["metadata"]["name"]

    def admitted(self, *names):
        return [name for name in names if self.phase(self.group_of(name)) != "Pending"]

    def _render(self, name):
        return render(read_job(self.get("Job", name)))


def new_nodes_are_full(*more, **options):
    """One Job for the new nodes is admitted already, and its pods wait."""
    busy = gang("busy", 3, cpu=4, spec={"nodeSelector": NEW})
    world = Jobs(nodes(3, "new", labels=NEW), *more, busy, **options)
    return world.submit("first", 2, 4, NEW).make_pods("first")


def test_a_backlog_for_full_nodes_is_not_admitted_because_other_nodes_idle():
    world = new_nodes_are_full(nodes(9, "old", labels=OLD)).submit("second", 1, 4, NEW).submit("other", 1, 4, OLD)
    assert world.admitted("first", "second", "other") == ["first", "other"]
    assert "The nodes that it may use admit work up to 14.4" in world.message(world.group_of("second"))
    assert world.finish("busy").admitted("second") == ["second"]


def test_a_job_that_could_be_placed_is_admitted_past_a_backlog_but_only_one_for_the_same_room():
    world = new_nodes_are_full(node("old", labels=OLD), nodes(4, "scrap", cpu=1))
    assert world.submit("a", 1, 3).submit("b", 1, 3).admitted("a", "b") == ["a"]
    assert world.make_pods("a").submit("small", 2, 1).admitted("b", "small") == ["small"]


def test_a_job_is_judged_by_its_templates_even_if_it_is_read_after_its_group():
    world = new_nodes_are_full(node("old", labels=OLD)).submit("late", 1, 4, NEW)
    body = world.get("Job", "late")
    world.objects = {uid: each for uid, each in world.objects.items() if each is not body}
    world.restart()
    assert world.phase(f"late-{body['metadata']['uid']}") == "Pending"
    world.objects[body["metadata"]["uid"]] = body
    worker = task(cpu=4, pod={"nodeSelector": OLD})
    assert world.patch("Job", "late", {"spec": {"tasks": [worker]}}).admitted("late") == ["late"]


def test_a_burst_for_nodes_whose_taint_the_templates_do_not_tolerate_is_still_limited():
    world = Jobs(node("n", spec={"taints": [{"key": "added-by-a-webhook", "effect": "NoSchedule"}]}))
    assert world.submit("a", 1, 4).submit("b", 1, 4).admitted("a", "b") == ["a"]


@pytest.mark.parametrize(("length", "admitted"), [("10m", ["short"]), ("3h", [])])
def test_a_job_is_admitted_for_reserved_room_only_if_it_ends_in_time(length, admitted):
    world = Jobs(nodes(4), gang("running", 3, cpu=4, spec={"activeDeadlineSeconds": 7200}))
    world.submit("large", 4, 4).make_pods("large").wait(301)
    assert world.submit("short", runningEstimate=length).admitted("short") == admitted


def test_a_group_that_waits_for_nodes_keeps_no_capability_from_one_that_could_start():
    world = Jobs(node("new", labels=NEW), pod("busy", cpu=4), queue("q", capability={"cpu": 4}))
    world.add(node("old", labels=OLD)).submit("first", 1, 4, NEW, queue="q").make_pods("first")
    assert world.submit("other", 1, 1, OLD, queue="q").admitted("other") == ["other"]


@pytest.mark.parametrize(("actions", "admitted"), [("", []), ("preempt", ["a"])])
def test_members_above_a_minimum_make_room_in_a_capability_for_as_many_jobs_as_they_could_hold(actions, admitted):
    elastic = gang("elastic", 6, min_member=3, queue="q", cpu=1)
    world = Jobs(node("n", cpu=16), queue("q", capability={"cpu": 6}), elastic, config=configuration(actions))
    assert world.submit("a", 2, queue="q").submit("b", 2, queue="q").admitted("a", "b") == admitted


@pytest.mark.parametrize(("on", "admitted"), [(OLD, ["urgent"]), (NEW, [])])
def test_a_job_is_admitted_if_it_could_preempt_on_the_nodes_that_it_may_use(on, admitted):
    low, high = gang("low", 1, cpu=4, spec={"nodeSelector": OLD}), {"priorityClassName": "high"}
    cluster = node("old", labels=OLD), node("new", labels=NEW), priority_class("high", 9)
    busy = gang("busy", 1, cpu=4, priority="high", spec={"nodeSelector": NEW})
    world = Jobs(*cluster, low, busy, config=configuration("preempt"))
    world.submit("first", 2, 4, **high).make_pods("first")
    assert world.submit("urgent", 1, 4, on, **high).admitted("urgent") == admitted


@pytest.mark.parametrize(("cpu", "reclaimable", "admitted"), [(4, True, ["b"]), (5, True, []), (4, False, [])], ids=str)
def test_a_job_is_admitted_under_a_full_parent_if_it_may_reclaim_within_its_share(cpu, reclaimable, admitted):
    left = queue("left", parent="org", deserved={"cpu": 4}, reclaimable=reclaimable)
    queues = queue("org", capability={"cpu": 8}), left, queue("right", parent="org", deserved={"cpu": 4})
    config = configuration("reclaim", "capacity, enableHierarchy: true")
    world = Jobs(node("n", cpu=32), *queues, gang("a", 8, min_member=1, queue="left", cpu=1), config=config)
    assert world.submit("b", cpu, queue="right").admitted("b") == admitted


def test_a_job_within_its_share_by_weight_is_admitted_past_one_that_is_not():
    hog = gang("hog", 8, min_member=1, cpu=1)
    world = Jobs(node("n", cpu=8), queue("q"), hog, config=configuration("reclaim"))
    world.submit("large", 7, queue="q").make_pods("large")
    assert world.submit("small", 2, queue="q").admitted("small") == ["small"]


def members_of(world, name):
    found = world.engine.ledger.gangs[GangKey("default", name)]
    return expected_members(found, world.engine.view(world.now))


def test_the_expected_members_of_a_job_are_those_of_its_minimum():
    tasks = [task("worker", 9, minAvailable=2), task("head", 1, cpu=3)]
    world = Jobs().submit("train", tasks=tasks, minAvailable=4)
    assert [each.task for each in members_of(world, world.group_of("train"))] == ["worker"] * 3 + ["head"]


def test_without_templates_min_resources_are_split_evenly():
    world = World(pod_group("g", 3, minResources={"cpu": "3", "nvidia.com/gpu": "2"}))
    requests = [str(each.shape.requests) for each in members_of(world, "g")]
    assert requests == ["1 cpu, 1 nvidia.com/gpu, 1 pods"] * 2 + ["1 cpu, 1 pods"]
