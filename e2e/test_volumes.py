"""Claims that wait for their first pod, with Kubernetes' own volume controllers."""

from muster.model.storage import SELECTED_NODE
from muster.sandbox.objects import gang, nodes
from muster.sandbox.waiting import consistently, eventually
from tests.plugins.builders import claim, ephemeral, storage_class, volume


async def test_each_member_gets_a_local_volume_of_its_own(cluster):
    disks = [volume(f"disk-{index}", on=f"node-{index}") for index in (1, 3)]
    await cluster.create(nodes(4), storage_class(), disks, gang("g", 2, cpu=1, spec=ephemeral("scratch")))
    await cluster.start_controllers("persistentvolume-binder", "ephemeral-volume")
    await cluster.start_muster()

    await eventually(lambda: cluster.bound("g") == 2)

    for name, node in cluster.placement("g").items():
        bound = await cluster.get("pvc", f"{name}-scratch")
        assert bound["spec"]["volumeName"] == node.replace("node", "disk")


async def test_no_member_is_bound_until_a_slow_provisioner_has_served_them_all(cluster):
    async def selected(name):
        return (await cluster.get("pvc", name))["metadata"]["annotations"][SELECTED_NODE]

    async def provision(name):
        await cluster.create(volume(f"for-{name}", on=await eventually(lambda: selected(name)), kept_for=name))

    members = gang("g", 2, cpu=3)
    for member, name in zip(members[1:], ("first", "second"), strict=True):
        member["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    await cluster.create(nodes(2), storage_class(driver="example.com"), claim("first"), claim("second"), members)
    await cluster.start_controllers("persistentvolume-binder")
    await cluster.start_muster()

    await provision("first")
    await cluster.create(gang("other", 1, cpu=1))
    await eventually(lambda: cluster.bound("other") == 1)
    await cluster.until_said("g", '"second"')
    await consistently(lambda: cluster.ever_bound("g") == 0)
    await provision("second")

    await eventually(lambda: cluster.bound("g") == 2)
    assert cluster.placement("g") == {"g-0": await selected("first"), "g-1": await selected("second")}
