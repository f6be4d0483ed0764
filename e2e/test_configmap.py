"""Edits of the scheduler's ConfigMap."""

from muster import shipped
from muster.sandbox.cluster import CONFIGMAP, SYSTEM
from muster.sandbox.objects import gang, node, nodes, pod, pod_group
from muster.sandbox.waiting import eventually


def overcommitting(factor, actions="enqueue, allocate"):
    return f"""
        actions: "{actions}"
        tiers:
        - plugins:
          - name: gang
          - name: predicates
          - {{name: overcommit, arguments: {{overcommit-factor: {factor}}}}}
    """


async def test_an_edit_applies_at_once_and_a_bad_one_changes_nothing(cluster):
    await cluster.configure(overcommitting(1.0))
    await cluster.create(node("n", cpu=10), pod_group("first", minResources={"cpu": 8}))
    await cluster.start_muster()
    await cluster.until_phase("first", "Inqueue")
    await cluster.create(pod_group("second", minResources={"cpu": 7}))
    await cluster.until_said("second", "cpu", "7", "first")

    await cluster.configure(overcommitting(3.0, actions="enqueue, allocat"))
    await cluster.until_said(CONFIGMAP, "allocat")
    await cluster.create(gang("meanwhile", 1, cpu=1))
    await eventually(lambda: cluster.running("meanwhile"))
    assert await cluster.phase("second") == "Pending"

    await cluster.configure(overcommitting(3.0))
    await cluster.until_phase("second", "Inqueue")


async def test_an_only_key_is_the_configuration_whatever_its_name(cluster):
    await cluster.configure("")
    data = {"volcano-scheduler.conf": None, "custom.conf": overcommitting(3.0)}
    await cluster.patch("ConfigMap", CONFIGMAP, {"data": data}, SYSTEM)
    await cluster.create(node("n", cpu=10), [pod_group(name, minResources={"cpu": 9}) for name in "abc"])
    await cluster.start_muster()
    for name in "abc":
        await cluster.until_phase(name, "Inqueue")


async def test_the_shipped_configmap_packs_gpus(cluster):
    await cluster.apply(*(each for each in shipped.manifests() if each["kind"] == "ConfigMap"))
    await cluster.create(nodes(3, cpu=32, gpu=8), pod("busy", node="node-1", scheduler="other", cpu=16, gpu=4))
    await cluster.start_muster()
    await cluster.create(gang("g", 2, cpu=1, gpu=2))
    await eventually(lambda: cluster.bound("g") == 2)
    assert set(cluster.placement("g").values()) == {"node-1"}
