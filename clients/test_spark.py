"""Spark's own spark-submit, with its Volcano feature step. It needs Java 17 or later."""

import asyncio
import contextlib
import subprocess
import sys

import pytest
import yaml

from muster.sandbox.objects import node, pod_group, queue
from muster.sandbox.waiting import UnmetError, eventually

VERSION = "4.3.0"
STEP = "org.apache.spark.deploy.k8s.features.VolcanoFeatureStep"


@pytest.fixture(scope="session")
def spark_home(request):
    """pyspark is the whole of Spark, at 450 MB, so it is kept between runs."""
    folder = request.config.cache.mkdir(f"pyspark-{VERSION}")
    if not (folder / "pyspark").exists():
        install = "pip", "install", "--quiet", "--no-deps", "--target", folder, f"pyspark=={VERSION}"
        subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "pyspark"


def spark_submit(cluster, home, mode, program, **settings):
    settings = {
        "spark.executor.instances": 2,
        "spark.kubernetes.container.image": "apache/spark",
        "spark.kubernetes.scheduler.name": "volcano",
        "spark.kubernetes.driver.pod.featureSteps": STEP,
        "spark.kubernetes.executor.pod.featureSteps": STEP,
        "spark.kubernetes.submission.waitAppCompletion": "false",
    } | settings
    return [
        *("env", f"KUBECONFIG={cluster.kubeconfig}", f"SPARK_HOME={home}", "SPARK_LOCAL_IP=127.0.0.1"),
        f"PYSPARK_PYTHON={sys.executable}",
        *("bash", str(home / "bin" / "spark-submit"), f"--master=k8s://{cluster.access.server}"),
        *(f"--deploy-mode={mode}", "--name=pi"),
        *(f"--conf={key}={value}" for key, value in settings.items()),
        str(program),
    ]


async def submit(cluster, home, **settings):
    words = spark_submit(cluster, home, "cluster", "local:///opt/spark/examples/src/main/python/pi.py", **settings)
    done = await asyncio.to_thread(subprocess.run, words, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def in_role(cluster, role, phase):
    pods = cluster.kubelets.pods.values()
    return [pod for pod in pods if (pod["metadata"]["labels"]["spark-role"], pod["status"]["phase"]) == (role, phase)]


async def test_a_driver_runs_with_the_empty_group_that_spark_writes(cluster, muster, spark_home):
    await cluster.create(node("a"))
    await submit(cluster, spark_home)
    await eventually(lambda: in_role(cluster, "driver", "Running"))
    (group,) = await cluster.items("PodGroup")
    await cluster.until_phase(group["metadata"]["name"], "Running")


async def test_a_driver_waits_for_room_for_its_executors_which_then_join_it(cluster, muster, spark_home):
    group = pod_group("unused", 1, queue="spark", minResources={"cpu": "3"})
    template = cluster.workspace.write("group.yaml", yaml.safe_dump(group))
    await cluster.create(node("a"), queue("spark", capability={"cpu": "2"}))
    await submit(cluster, spark_home, **{"spark.kubernetes.scheduler.volcano.podGroupTemplateFile": template})
    (driver,) = await eventually(lambda: in_role(cluster, "driver", "Pending"))
    await cluster.until_said(driver["metadata"]["name"], "spark", "cpu")
    await cluster.patch("Queue", "spark", {"spec": {"capability": {"cpu": "3"}}})
    await eventually(lambda: in_role(cluster, "driver", "Running"))

    # No container runs in the sandbox, so the driver runs as a process, and asks for its executors from here.
    settings = {
        "spark.app.id": driver["metadata"]["labels"]["spark-app-selector"],
        "spark.kubernetes.driver.pod.name": driver["metadata"]["name"],
        "spark.ui.enabled": "false",
    }
    program = spark_home / "examples" / "src" / "main" / "python" / "pi.py"
    process = cluster.workspace.spawn("spark-driver", *spark_submit(cluster, spark_home, "client", program, **settings))
    with contextlib.suppress(UnmetError):
        await eventually(lambda: process.status is not None or in_role(cluster, "executor", "Running"), within=240)
    assert in_role(cluster, "executor", "Running"), process.output()

    async def counted():
        return [each["status"]["running"] for each in await cluster.items("PodGroup")] == [3]

    await eventually(counted)
