"""`muster sandbox` and every file of examples/, used as a newcomer would use them."""

import signal
from pathlib import Path

import psutil

from muster.sandbox.waiting import eventually

EXAMPLES = Path(__file__).parents[1] / "examples"


async def gang(cluster):
    await eventually(lambda: phases(cluster, "train", ["Running"] * 4))
    await cluster.until_phase("train", "Running")


async def job(cluster):
    await eventually(lambda: phases(cluster, "pytorch", ["Running"] * 4))


async def queue(cluster):
    await eventually(lambda: phases(cluster, "notebooks", ["Pending"] * 2 + ["Running"] * 4))
    waiting = next(pod for pod in await pods(cluster, "notebooks") if "nodeName" not in pod["spec"])
    await cluster.until_said(waiting["metadata"]["name"], "research", "nvidia.com/gpu")


async def too_large(cluster):
    await cluster.until_said("too-large", "Insufficient nvidia.com/gpu")
    assert [pod["spec"].get("nodeName") for pod in await pods(cluster, "too-large")] == [None] * 5


OUTCOMES = {"gang.yaml": gang, "job.yaml": job, "queue.yaml": queue, "too-large.yaml": too_large}


async def pods(cluster, app):
    return await cluster.items("Pod", labels=f"app={app}")


async def phases(cluster, app, expected):
    return sorted(pod["status"]["phase"] for pod in await pods(cluster, app)) == expected


def test_every_example_has_an_outcome():
    assert {path.name for path in EXAMPLES.glob("*.yaml")} == OUTCOMES.keys()


async def test_the_examples_do_what_they_say_on_the_sandbox_which_then_leaves_nothing(sandbox):
    cluster, process = sandbox.cluster, sandbox.process
    for name, outcome in OUTCOMES.items():
        applied = await cluster.run("kubectl", "apply", "-f", EXAMPLES / name)
        assert applied.returncode == 0, applied.stderr
        await outcome(cluster)

    children = psutil.Process(process.pid).children(recursive=True)
    process.send(signal.SIGINT)
    await eventually(lambda: process.status is not None)
    assert process.status == 0, process.output()
    assert [child for child in children if child.is_running()] == []
    assert not sandbox.kubeconfig.exists()
