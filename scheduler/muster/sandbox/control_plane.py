"""etcd and kube-apiserver, on loopback."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

from muster.sandbox.access import Access
from muster.sandbox.api import Json, JsonClient
from muster.sandbox.certificate import self_signed
from muster.sandbox.processes import Process, Workspace, free_port
from muster.sandbox.programs import program
from muster.sandbox.waiting import eventually

DEVICE_GATES = (
    "DRAConsumableCapacity",
    "DRADeviceBindingConditions",
    "DRADeviceTaints",
    "DRAExtendedResource",
    "DRAPartitionableDevices",
)
"""These are on by default only from Kubernetes 1.36."""
_TAINT_RULES = "resource.k8s.io/v1alpha3"


def feature_gates(names: Iterable[str]) -> str:
    return ",".join(f"{name}=true" for name in names)


class ControlPlane:
    """Runs the two servers. It holds nothing of an event loop, so tests with different loops can share one."""

    def __init__(self, workspace: Workspace, gates: Sequence[str] = (), apis: Sequence[str] = ()) -> None:
        """These feature gates and API versions are turned on, besides those for devices."""
        self._workspace = workspace
        versions = ",".join(f"{each}=true" for each in (_TAINT_RULES, *apis))
        self._flags = {"feature_gates": feature_gates((*DEVICE_GATES, *gates)), "runtime_config": versions}
        self._port = free_port()
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._servers: dict[str, Process] = {}
        certificate, key = self_signed()
        self.access = Access(f"https://127.0.0.1:{self._port}", certificate, secrets.token_urlsafe())
        self._certificate = workspace.write("server.crt", certificate)
        self._key = workspace.write("server.key", key)
        self._tokens = workspace.write("tokens.csv", f"{self.access.token},admin,admin,system:masters\n")

    @property
    def api_server(self) -> Process:
        return self._servers["kube-apiserver"]

    async def start(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        await self._serve(
            "etcd",
            data_dir=self._workspace.folder / "etcd",
            listen_client_urls=self._etcd_url,
            advertise_client_urls=self._etcd_url,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
            quota_backend_bytes=str(8 * 10**9),
            unsafe_no_fsync="true",  # The data is thrown away.
        )
        await self.start_api()

    async def start_api(self) -> None:
        await self._serve(
            "kube-apiserver",
            etcd_servers=self._etcd_url,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=str(self._port),
            tls_cert_file=self._certificate,
            tls_private_key_file=self._key,
            token_auth_file=self._tokens,
            authorization_mode="RBAC",
            service_account_issuer=self.access.server,
            service_account_key_file=self._key,
            service_account_signing_key_file=self._key,
            service_cluster_ip_range="10.96.0.0/16",
            endpoint_reconciler_type="none",  # Endpoints may not be on loopback.
            # These two wait for controllers that do not run here.
            disable_admission_plugins="ServiceAccount,TaintNodesByCondition",
            **self._flags,
        )
        async with JsonClient(self.access) as api:
            await eventually(lambda: self._ready(api), within=120, what="kube-apiserver to be ready")

    def kill_api(self) -> None:
        self._servers["kube-apiserver"].kill()

    async def restart_api(self) -> None:
        self.kill_api()
        await self.start_api()

    async def _serve(self, name: str, **flags: str | Path) -> None:
        words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        self._servers[name] = self._workspace.spawn(name, await program(name), *words)

    async def _ready(self, api: JsonClient) -> Json:
        for server in self._servers.values():
            server.require_alive()
        await api.request("GET", "/readyz")
        return await api.get("Namespace", "default")
