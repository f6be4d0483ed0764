"""`ssh` lets every pod of a Job log in to every other."""

import base64
from collections.abc import Iterable, Iterator

from muster.controllers.api import child
from muster.controllers.names import require_label
from muster.controllers.plugins.base import JobPlugin, PluginObject, PodDraft, Port
from muster.controllers.spec import Job

_ROOT_HOME = "/root/.ssh"
_FILES = ("id_rsa", "id_rsa.pub", "authorized_keys", "config")


class Ssh(JobPlugin):
    ssh_key_file_path: str = _ROOT_HOME
    ssh_private_key: str = ""
    ssh_public_key: str = ""
    ssh_port: Port = 22

    def check(self, job: Job) -> Iterable[str]:
        require_label("metadata.name, which the ssh plugin gives to a volume", job.ref.name)
        if bool(self.ssh_private_key) != bool(self.ssh_public_key):
            return ["spec.plugins.ssh: one of ssh-private-key and ssh-public-key is no use without the other"]
        return ()

    def plugin_objects(self, job: Job) -> Iterator[PluginObject]:
        secret = child(job.ref, ("v1", "Secret"), f"{job.ref.name}-ssh")
        yield PluginObject(secret | {"data": _encoded({"config": self._config(job)})}, initial_data=self._keys)

    def customize_pod(self, pod: PodDraft) -> None:
        name = f"{pod.job.ref.name}-ssh"
        items = [{"key": file, "path": f".ssh/{file}"} for file in _FILES]
        # The files belong to root, so any other user must be able to read them.
        mode = 0o600 if self.ssh_key_file_path == _ROOT_HOME else 0o644
        pod.add_volume(name, secret={"secretName": name, "items": items, "defaultMode": mode})
        pod.mount(pod.all_containers, name=name, mountPath=self.ssh_key_file_path, subPath=".ssh")

    def _config(self, job: Job) -> str:
        hosts = (host for task in job.spec.tasks for host in job.hosts(task))
        entries = (f"Host {host.partition('.')[0]}\n  HostName {host}\n  Port {self.ssh_port}\n" for host in hosts)
        return "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n" + "".join(entries)

    def _keys(self) -> dict[str, str]:
        private, public = (self.ssh_private_key, self.ssh_public_key) if self.ssh_private_key else new_key_pair()
        return _encoded({"id_rsa": private, "id_rsa.pub": public, "authorized_keys": public})


def new_key_pair() -> tuple[str, str]:
    # Few Jobs need these, so the daemon starts without them.
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return private.decode(), key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode() + "\n"


def _encoded(files: dict[str, str]) -> dict[str, str]:
    return {name: base64.b64encode(text.encode()).decode() for name, text in files.items()}
