"""What muster writes on PodGroups, Queues and pods, and when it writes nothing."""

from muster.sandbox.objects import gang, node, nodes, pod_group, pods, queue
from muster.sandbox.waiting import consistently, eventually


async def has_status(cluster, kind, name, **expected):
    status = (await cluster.get(kind, name))["status"]
    assert {key: status.get(key) for key in expected} == expected
    return True


async def test_status_follows_a_gang_from_admission_to_its_end(cluster, muster):
    await cluster.create(node("n", cpu=8), queue("team"), pod_group("g", 2, queue="team"))
    await cluster.until_phase("g", "Inqueue")

    await cluster.create(pods("g", 2, group="g", cpu="1500m"))
    await eventually(lambda: has_status(cluster, "PodGroup", "g", phase="Running", running=2))
    await eventually(lambda: has_status(cluster, "Queue", "team", state="Open"))

    async def allocated():
        return (await cluster.get("Queue", "team"))["status"].get("allocated", {}).get("cpu", "0")

    async def holds(amount):
        return await allocated() == amount

    await eventually(lambda: holds("3"))
    await cluster.until_said("g-0", "assigned")
    assert "Scheduled" in {event["reason"] for event in await cluster.events("g-0")}
    table = (await cluster.run("kubectl", "get", "pg", "-o", "wide")).stdout.split()
    assert table[:10] == ["NAME", "STATUS", "MINMEMBER", "RUNNINGS", "AGE", "QUEUE", "g", "Running", "2", "2"]

    await cluster.finish("g")
    await eventually(lambda: has_status(cluster, "PodGroup", "g", phase="Completed", succeeded=2))
    await eventually(lambda: holds("0"))
    assert {"default", "root"} <= {each["metadata"]["name"] for each in await cluster.items("Queue")}


async def test_only_a_lack_of_nodes_is_called_unschedulable(cluster, muster):
    await cluster.create(nodes(2, cpu=4), queue("small", capability={"cpu": 1}))
    await cluster.create(
        gang("large", 3, cpu=3),
        gang("short", 3, min_member=4, cpu=1),
        gang("capped", 2, queue="small", cpu=1),
        pods("orphan", 1, group="absent", cpu=1),
    )
    for app, reason, count, words in [
        ("large", "Unschedulable", 3, "Insufficient cpu"),
        ("short", "WaitingForGang", 3, "3 of 4"),
        ("capped", "WaitingForQueue", 2, "small"),
        ("absent", "WaitingForGang", 1, "absent"),
    ]:
        told = [(reason, True)] * count
        await eventually(
            lambda app=app, words=words, told=told: (
                [(each["reason"], words in each["message"]) for each in cluster.waiting(app)] == told
            ),
            what=f"{app} to be {reason} with {words!r}",
        )

    async def group_is_told():
        conditions = (await cluster.get("PodGroup", "large"))["status"]["conditions"]
        events = [event["message"] for event in await cluster.events("large")]
        said = [each["message"] for each in conditions if each["type"] == "Unschedulable"]
        return "Insufficient cpu" in said[0] and any("Insufficient cpu" in text for text in events)

    await eventually(group_is_told)


async def test_nothing_is_written_while_nothing_changes(cluster, muster):
    await cluster.create(node("n"), gang("runs", 2, cpu=1), gang("stuck", 2, cpu=9))
    await eventually(lambda: cluster.running("runs") == 2 and len(cluster.waiting("stuck")) == 2)

    async def versions():
        found = [await cluster.items(kind) for kind in ("Pod", "PodGroup", "Queue", "Event")]
        return [each["metadata"]["resourceVersion"] for items in found for each in items]

    async def quiet():
        before = await versions()

        async def same():
            assert await versions() == before
            return True

        await consistently(same, seconds=3)
        return True

    await eventually(quiet)


async def test_a_new_reason_overtakes_a_long_burst_of_binds(cluster):
    await cluster.create(nodes(5, cpu=100), gang("burst", 400, cpu=1))
    await cluster.stop_kubelets()
    muster = await cluster.start_muster("--kube-api-qps=30", "--kube-api-burst=1")
    await eventually(lambda: muster.metric("muster_requests_pending", urgency="scheduling"))
    await cluster.create(gang("late", 3, cpu=200))

    async def explained():
        statuses = [(await cluster.get("Pod", f"late-{index}"))["status"] for index in range(3)]
        return all("Insufficient cpu" in str(each) for each in (*statuses, await cluster.get("PodGroup", "late")))

    await eventually(explained)
    assert await muster.metric("muster_requests_pending", urgency="scheduling") > 0
