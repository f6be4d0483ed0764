"""muster and the real kube-scheduler are given twins of the same random cases, and must agree on each.

DIFFERENTIAL_CASES and DIFFERENTIAL_SEED choose how many cases are run, and the first of them.
"""

import asyncio
import os
import re

import pytest

from e2e.differential import Case, namespaces
from muster.model.storage import SELECTED_NODE
from muster.sandbox.api import side_by_side
from muster.sandbox.waiting import eventually

CASES = int(os.environ.get("DIFFERENTIAL_CASES", "100"))
SEED = int(os.environ.get("DIFFERENTIAL_SEED", "0"))
BATCH = 250
SEEDS = range(SEED, SEED + CASES)

# Only a case's own node has room, so it alone can be counted for a cause that is looked at after room.
LATE_CAUSES = re.compile(r"node\(s\) [^,.(]*(?:disk|[vV]olume|storage|spread|affinity rules)[^,.(]*")


@pytest.mark.usefixtures("plane" if CASES > BATCH else "cluster")  # A new one is quicker than wiping a batch.
@pytest.mark.parametrize("seeds", [SEEDS[at : at + BATCH] for at in range(0, CASES, BATCH)], ids=str)
async def test_a_pod_may_go_on_a_node_exactly_when_kube_scheduler_says_so(cluster, seeds):
    twins = [(Case(seed, "muster"), Case(seed, "default-scheduler")) for seed in seeds]
    cases = [case for pair in twins for case in pair]
    await cluster.stop_kubelets()  # So that terminating pods stay.
    await build(cluster, cases)
    await cluster.start_kube_scheduler()
    await cluster.start_muster()

    verdicts = await eventually(lambda: all_verdicts(cluster, cases), within=300, what="every verdict")

    disagreements = [
        f"seed {ours.seed} {sorted(ours.themes)}: muster: {verdicts[ours]}; kube: {verdicts[theirs]}"
        for ours, theirs in twins
        if not agree(verdicts[ours], verdicts[theirs])
    ]
    assert not disagreements, "\n".join(disagreements)
    refused = sum(isinstance(verdicts[ours], str) for ours, _ in twins)
    print(f"{len(twins)} cases agree: {len(twins) - refused} placed, {refused} refused")
    assert len(twins) < 50 or 0.2 < refused / len(twins) < 0.8, "the cases are lopsided"


def agree(ours, theirs):
    if isinstance(ours, str) and isinstance(theirs, str):
        return all(cause.strip() in theirs for cause in LATE_CAUSES.findall(ours))
    return ours == theirs


async def build(cluster, cases):
    await cluster.create(namespaces(), [each for case in cases for each in case.nodes + case.storage])
    await cluster.create([each for case in cases for each in (*case.running, case.pod)])
    leaving = [each["metadata"] for case in cases for each in case.terminating]
    await side_by_side(cluster.delete("Pod", each["name"], each["namespace"]) for each in leaving)
    # No volume controller runs, so a scheduler's choices are the only changes.
    free = [each["metadata"]["name"] for each in await cluster.items("pv") if "claimRef" not in each["spec"]]
    await side_by_side(
        cluster.patch("pv", f"{name}/status", {"status": {"phase": "Available"}}) for name in free
    )


async def all_verdicts(cluster, cases):
    await asyncio.sleep(1)  # The listings are large, and would slow the schedulers down.
    listing = await cluster.request("GET", "/api/v1/pods?fieldSelector=spec.schedulerName!=nobody")
    pods = {each["metadata"]["name"]: each for each in listing["items"]}
    chosen = {
        each["metadata"]["name"]: "provisioned"
        for each in await cluster.items("pvc")
        if SELECTED_NODE in each["metadata"].get("annotations", {})
    }
    for each in await cluster.items("pv"):
        if claim := each["spec"].get("claimRef"):
            chosen[claim["name"]] = each["spec"]["capacity"]["storage"]
    return {case: verdict(case, pods[case.name], chosen) for case in cases}


def verdict(case, pod, chosen):
    """The message of a refusal, or else the list of what was chosen for the pod's unbound claims."""
    if "nodeName" in pod["spec"] or any(claim in chosen for claim in case.late_claims):
        return [chosen[claim] for claim in case.late_claims]
    (condition,) = pod["status"].get("conditions") or [{}]
    assert not condition.get("message", "Waiting for").startswith("Waiting for"), f"{case.name}: {condition}"
    return condition["message"]
