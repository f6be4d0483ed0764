"""`env` tells a pod its index, and `svc` gives it a host name and those of its peers."""

from collections.abc import Iterable, Iterator

from muster.controllers.api import child
from muster.controllers.names import require_label
from muster.controllers.plugins.base import JobPlugin, PluginObject, PodDraft, selector
from muster.controllers.spec import Job, Task


class Env(JobPlugin):
    def customize_pod(self, pod: PodDraft) -> None:
        pod.set_env(pod.all_containers, VK_TASK_INDEX=pod.index, VC_TASK_INDEX=pod.index)


class Svc(JobPlugin):
    publish_not_ready_addresses: bool = False
    disable_network_policy: bool = False
    inject_hosts_env: bool = True

    def check(self, job: Job) -> Iterable[str]:
        require_label("metadata.name, which the svc plugin gives to a Service", job.ref.name)
        return ()

    def plugin_objects(self, job: Job) -> Iterator[PluginObject]:
        name, peers = job.ref.name, {"matchLabels": selector(job)}
        yield PluginObject(child(job.ref, ("v1", "ConfigMap"), f"{name}-svc") | {"data": _host_files(job)})
        service = {
            "clusterIP": "None",
            "selector": selector(job),
            "publishNotReadyAddresses": self.publish_not_ready_addresses,
        }
        yield PluginObject(child(job.ref, ("v1", "Service"), name) | {"spec": service})
        if not self.disable_network_policy:
            policy = {
                "podSelector": peers,
                "ingress": [{"from": [{"podSelector": peers}]}],
                "policyTypes": ["Ingress"],
            }
            yield PluginObject(child(job.ref, ("networking.k8s.io/v1", "NetworkPolicy"), name) | {"spec": policy})

    def customize_pod(self, pod: PodDraft) -> None:
        job, files = pod.job, f"{pod.job.ref.name}-svc"
        pod.set_default("hostname", job.pod_name(pod.task, pod.index))
        pod.set_default("subdomain", job.ref.name)
        if self.inject_hosts_env:
            keys = (key for task in job.spec.tasks for key in _variables(task))
            variables = [{"name": key, "valueFrom": {"configMapKeyRef": {"name": files, "key": key}}} for key in keys]
            pod.add_env(pod.all_containers, variables)
        pod.add_volume(files, configMap={"name": files})
        pod.mount(pod.all_containers, name=files, mountPath="/etc/volcano")


def _variables(task: Task) -> tuple[str, str]:
    stem = task.name.replace("-", "_").upper()
    return f"VC_{stem}_HOSTS", f"VC_{stem}_NUM"


def _host_files(job: Job) -> dict[str, str]:
    files = {}
    for task in job.spec.tasks:
        hosts, (listed, counted) = job.hosts(task), _variables(task)
        files[f"{task.name.replace('-', '_')}.host"] = "\n".join(hosts)
        files |= {listed: ",".join(hosts), counted: str(len(hosts))}
    return files
