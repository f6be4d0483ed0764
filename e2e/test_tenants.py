"""The admission policy, and a queue's policy, as a tenant with rights in one namespace meets them."""

import pytest

from muster import shipped
from muster.codec.annotations import SCHEDULER_RECORDS
from muster.sandbox.access import Access
from muster.sandbox.api import ApiError, JsonClient
from muster.sandbox.objects import gang, manifest, nodes, pod, queue
from muster.sandbox.waiting import eventually
from tests.world import configuration

RBAC = "rbac.authorization.k8s.io"
POD = "/api/v1/namespaces/default/pods/g-0"
GROUP = "/apis/scheduling.volcano.sh/v1beta1/namespaces/default/podgroups/g"


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


@pytest.fixture
async def tenant(cluster):
    here = {"namespace": "default"}
    rule = {"apiGroups": ["", "scheduling.volcano.sh"], "resources": ["pods", "podgroups"], "verbs": ["*"]}
    role = {"apiGroup": RBAC, "kind": "Role", "name": "tenant"}
    subjects = [{"kind": "ServiceAccount", "name": "tenant", "namespace": "volcano-system"}]
    await cluster.create(
        manifest("v1", "ServiceAccount", "tenant", {"namespace": "volcano-system"}),
        manifest(f"{RBAC}/v1", "Role", "tenant", here, rules=[rule]),
        manifest(f"{RBAC}/v1", "RoleBinding", "tenant", here, roleRef=role, subjects=subjects),
    )
    async with JsonClient(Access.read(await cluster.kubeconfig_of("tenant"))) as client:
        yield client


def test_the_policy_lists_every_record():
    policy, _ = shipped.documents([shipped.MANIFESTS / "admission-policy.yaml"])
    listed = policy["spec"]["variables"][0]["expression"]
    assert [key for key in SCHEDULER_RECORDS if f"'{key}'" not in listed] == []


async def test_a_tenant_may_edit_its_work_but_not_what_a_new_leader_reads(cluster, muster, tenant):
    await cluster.create(nodes(1), queue("other"))
    await tenant.create(gang("g", 1, cpu=1))
    await cluster.until_phase("g", "Running")

    for path, edit, words in [
        (POD, annotated({"muster/placed-in-queue": "other"}), "annotation muster/placed-in-queue"),
        (POD, annotated({"muster/bound-by": None}), "annotation muster/bound-by"),
        (POD, annotated({"scheduling.k8s.io/group-name": "h"}), "once the pod has a node"),
        (GROUP, annotated({"muster/hold": "{}"}), "annotation muster/hold"),
        (GROUP, {"spec": {"queue": "other"}}, "spec.queue cannot be changed"),
    ]:
        with pytest.raises(ApiError, match=words):
            await tenant.request("PATCH", path, edit)
    with pytest.raises(ApiError, match="annotation muster/has-turn"):
        await tenant.create(pod("forged", annotations={"muster/has-turn": "true"}))

    await tenant.request("PATCH", POD, annotated({"note": "mine"}))
    await tenant.request("PATCH", GROUP, {"metadata": {"annotations": None}, "spec": {"minMember": 1}})

    async def written_again():
        return "muster/started" in (await tenant.request("GET", GROUP))["metadata"].get("annotations", {})

    await eventually(written_again)


async def test_beyond_the_share_a_budget_does_not_keep_borrowed_room(cluster):
    await cluster.configure(configuration("reclaim", "capacity"))
    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "hog"}}}
    await cluster.create(
        nodes(2),
        queue("greedy", {"muster/protect": "within-share", "muster/max-grace-period": "7s"}, deserved={"cpu": 4}),
        queue("owner", deserved={"cpu": 4}),
        manifest("policy/v1", "PodDisruptionBudget", "hog", {"namespace": "default"}, spec=budget),
        gang("hog", 2, min_member=1, queue="greedy", cpu=4, spec={"terminationGracePeriodSeconds": 86400}),
    )
    await cluster.start_muster()
    await eventually(lambda: cluster.running("hog") == 2)
    await cluster.create(gang("mine", 1, queue="owner", cpu=4))
    await eventually(lambda: (cluster.bound("mine"), cluster.bound("hog")) == (1, 1), within=60)
    await cluster.until_said("hog-1", "in spite of its disruption budget")
