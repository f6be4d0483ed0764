"""The plugins that name a pod's peers or its rank, in the form that a framework reads."""

import shlex
from collections.abc import Iterable, Iterator
from typing import ClassVar

import msgspec

from muster.codec.fields import Json
from muster.controllers.api import child
from muster.controllers.names import require_label
from muster.controllers.plugins.base import JobPlugin, PluginObject, PodDraft, Port, selector
from muster.controllers.spec import Count, Job
from muster.model.errors import InputError

_HCCL_RANK = "hccl/rankIndex"
# The host, the port and the seconds arrive as arguments, so nothing from a Job is read as shell.
_WAIT_FOR_PORT = """\
deadline=$(($(date +%s) + $3))
until nc -z "$1" "$2" 2>/dev/null || (: >"/dev/tcp/$1/$2") 2>/dev/null; do
  [ "$(date +%s)" -lt "$deadline" ] || { echo "$1:$2 did not answer in $3 s" >&2; exit 1; }
  sleep 2
done"""


def _no_task(plugin: str, role: str, name: str) -> str:
    return f"spec.plugins.{plugin}: there is no task {name!r:.80}; name the {role} task with --{role}"


class Mpi(JobPlugin):
    NEEDS: ClassVar = ("svc", "ssh")

    master: str = "master"
    worker: str = "worker"
    port: Port = 22

    def check(self, job: Job) -> Iterable[str]:
        if self.master not in job.tasks:
            raise InputError(_no_task("mpi", "master", self.master))
        return () if self.worker in job.tasks else [_no_task("mpi", "worker", self.worker)]

    def customize_pod(self, pod: PodDraft) -> None:
        pod.open_port(pod.all_containers, "mpijob-port", self.port)
        if pod.task.name == self.master and (workers := pod.job.tasks.get(self.worker)):
            pod.set_env(pod.all_containers, MPI_HOST=",".join(pod.job.hosts(workers)))


class PyTorch(JobPlugin):
    NEEDS: ClassVar = ("svc",)

    master: str = "master"
    worker: str = "worker"
    port: Port = 23456
    wait_master_enabled: bool = False
    wait_master_timeout: Count = 300
    wait_master_image: str = "busybox:1.36.1"

    def check(self, job: Job) -> Iterable[str]:
        return () if self.master in job.tasks else [_no_task("pytorch", "master", self.master)]

    def customize_pod(self, pod: PodDraft) -> None:
        tasks = pod.job.tasks
        if self.master not in tasks:
            return
        address = pod.job.host(tasks[self.master], 0)
        size = sum(tasks[name].replicas for name in {self.master, self.worker} & tasks.keys())
        pod.open_port(pod.containers, "pytorchjob-port", self.port)
        pod.set_env(pod.containers, MASTER_ADDR=address, MASTER_PORT=self.port, WORLD_SIZE=size)
        if pod.task.name == self.worker:
            pod.set_env(pod.containers, RANK=pod.index + 1)
            if self.wait_master_enabled:
                self._wait_for(address, pod.spec.setdefault("initContainers", []))
        elif pod.task.name == self.master:
            pod.set_env(pod.containers, RANK=0)

    def _wait_for(self, address: str, init_containers: list[Json]) -> None:
        name = "wait-for-master"
        if all(container["name"] != name for container in init_containers):
            command = [
                "sh",
                "-c",
                _WAIT_FOR_PORT,
                name,
                address,
                str(self.port),
                str(self.wait_master_timeout),
            ]
            init_containers.append({"name": name, "image": self.wait_master_image, "command": command})


class HcclRank(JobPlugin):
    """Gives a pod its rank in the annotation that Ascend's tools read. Masters come before workers."""

    master: str = "master"
    worker: str = "worker"

    def customize_pod(self, pod: PodDraft) -> None:
        variables = (each for container in pod.containers for each in container.get("env", ()))
        rank = next((each.get("value") for each in variables if each.get("name") == "RANK"), None)
        if not rank and pod.task.name in (self.master, self.worker):
            masters = pod.job.tasks.get(self.master) if pod.task.name != self.master else None
            rank = str(pod.index + (masters.replicas if masters else 0))
        if rank and not pod.annotations.get(_HCCL_RANK):
            pod.annotations[_HCCL_RANK] = rank


class TensorFlow(JobPlugin):
    NEEDS: ClassVar = ("svc",)

    ps: str = "ps"
    worker: str = "worker"
    chief: str = "chief"
    evaluator: str = "evaluator"
    port: Port = 2222

    def customize_pod(self, pod: PodDraft) -> None:
        job = pod.job
        if len(job.tasks) == 1 and pod.task.replicas == 1:
            return
        roles = {self.ps: "ps", self.worker: "worker", self.chief: "chief", self.evaluator: "evaluator"}
        cluster = {
            role: [f"{job.host(task, index)}:{self.port}" for index in range(task.replicas)]
            for name, role in roles.items()
            if (task := job.tasks.get(name)) and task.replicas
        }
        own = {"type": roles.get(pod.task.name, pod.task.name), "index": pod.index}
        pod.set_env(pod.containers, TF_CONFIG=msgspec.json.encode({"cluster": cluster, "task": own}).decode())


class Ray(JobPlugin, rename="camel"):
    NEEDS: ClassVar = ("svc",)

    head: str = "head"
    worker: str = "worker"
    head_container: str = "head"
    worker_container: str = "worker"
    port: Port = 6379
    dashboard_port: Port = 8265
    client_port: Port = 10001

    @property
    def _ports(self) -> dict[str, int]:
        return {"gcs": self.port, "dashboard": self.dashboard_port, "client-server": self.client_port}

    def check(self, job: Job) -> Iterable[str]:
        if self.head not in job.tasks:
            raise InputError(_no_task("ray", "head", self.head))
        require_label("metadata.name, which the ray plugin gives to a Service", f"{job.ref.name}-head-svc")
        return ()

    def plugin_objects(self, job: Job) -> Iterator[PluginObject]:
        # Target ports are given by number, because a template that already has the port may have named it otherwise.
        ports = [{"name": name, "port": port, "targetPort": port} for name, port in self._ports.items()]
        service = child(job.ref, ("v1", "Service"), f"{job.ref.name}-head-svc")
        yield PluginObject(service | {"spec": {"selector": selector(job, self.head), "ports": ports}})

    def customize_pod(self, pod: PodDraft) -> None:
        for container in pod.containers:
            if (pod.task.name, container["name"]) == (self.head, self.head_container):
                for name, port in self._ports.items():
                    pod.open_port([container], name, port)
                container["command"] = _ray_start(
                    "--head",
                    "--block",
                    "--dashboard-host=0.0.0.0",
                    f"--port={self.port}",
                    f"--dashboard-port={self.dashboard_port}",
                    f"--ray-client-server-port={self.client_port}",
                )
            elif (pod.task.name, container["name"]) == (self.worker, self.worker_container):
                head = pod.job.host(pod.job.tasks[self.head], 0)
                container["command"] = _ray_start("--block", f"--address={head}:{self.port}")


def _ray_start(*flags: str) -> list[str]:
    return ["sh", "-c", shlex.join(["ray", "start", *flags])]
