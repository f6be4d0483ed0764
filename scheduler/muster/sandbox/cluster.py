"""A cluster to work with: its API, its kubelets, and the programs that are run against it."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Self

import yaml

from muster import shipped
from muster.sandbox import objects
from muster.sandbox.access import Access
from muster.sandbox.api import Json, JsonClient, concurrently
from muster.sandbox.control_plane import ControlPlane, feature_gates
from muster.sandbox.kubelets import Kubelets
from muster.sandbox.processes import Process, Workspace, free_port
from muster.sandbox.programs import program
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import eventually

SYSTEM = "volcano-system"
CONFIGMAP = "volcano-scheduler-configmap"
MUSTER = (sys.executable, "-P", "-c", "from muster.cli.main import main; main()")
# The daemon runs as a process here, so of its manifests only its identity and rights are needed.
_NOT_INSTALLED = {"ConfigMap", "Deployment", "PodDisruptionBudget", "PriorityClass", "Service"}


class Cluster(JsonClient):
    """A cluster as its administrator sees it. An `app` is the label that the pods of one gang share."""

    def __init__(self, access: Access, workspace: Workspace) -> None:
        super().__init__(access)
        self.access = access
        self.workspace = workspace
        self.kubeconfig = workspace.write("admin.kubeconfig", access.kubeconfig())
        self.kubelets = Kubelets(self)
        self._running: asyncio.Task[None] | None = None

    def start_kubelets(self) -> None:
        self._running = asyncio.create_task(self.kubelets.run())

    async def stop_kubelets(self) -> None:
        if self._running:
            self._running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._running

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.stop_kubelets()
        finally:
            await super().__aexit__()

    @classmethod
    @contextlib.asynccontextmanager
    async def fresh(
        cls, *, kubelets: bool = True, gates: Sequence[str] = (), apis: Sequence[str] = ()
    ) -> AsyncIterator[tuple[Self, ControlPlane]]:
        """A new control plane, with muster's CRDs and roles. Nothing of it is left afterwards."""
        with Workspace() as workspace:
            plane = ControlPlane(workspace, gates, apis)
            await plane.start()
            async with cls(plane.access, workspace) as cluster:
                await cluster.install()
                if kubelets:
                    cluster.start_kubelets()
                yield cluster, plane

    async def install(self) -> None:
        await self.install_crds()
        await self.apply(*(each for each in shipped.manifests() if each["kind"] not in _NOT_INSTALLED))

    async def install_crds(self, folder: Path = shipped.CRDS) -> None:
        definitions = shipped.crds(folder)
        await self.apply(*definitions)

        async def served() -> list[list[Json]]:
            return [await self.items(each["metadata"]["name"]) for each in definitions]

        await eventually(served, what="the CRDs to be served")

    async def minor_version(self) -> int:
        """Returns 34 for Kubernetes 1.34."""
        return int((await self.request("GET", "/version"))["minor"].rstrip("+"))

    async def configure(self, text: str) -> None:
        """Writes the scheduler's ConfigMap."""
        data = {"volcano-scheduler.conf": text}
        await self.apply(objects.manifest("v1", "ConfigMap", CONFIGMAP, {"namespace": SYSTEM}, data=data))

    async def kubeconfig_of(self, account: str) -> Path:
        """A kubeconfig with only the rights of that ServiceAccount of volcano-system."""
        path = f"/api/v1/namespaces/{SYSTEM}/serviceaccounts/{account}/token"
        granted = await self.request("POST", path, {"spec": {"expirationSeconds": 365 * 86400}})
        access = Access(self.access.server, self.access.authority, granted["status"]["token"])
        return self.workspace.write(f"{account}.kubeconfig", access.kubeconfig())

    async def start_muster(self, *flags: str, account: str = "muster", wait: bool = True) -> Replica:
        address = f"127.0.0.1:{free_port()}"
        usual = ["--kubeconfig", str(await self.kubeconfig_of(account)), "--listen-address", address]
        replica = Replica(self.workspace.spawn("muster", *MUSTER, "run", *usual, *flags), f"http://{address}")
        if wait:
            await replica.until_ready()
        return replica

    async def start_controllers(self, *names: str) -> Process:
        """Runs these of kube-controller-manager's controllers, such as `replicaset`."""
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            f"--controllers={','.join(names)}",
        ]
        return await self._start("kube-controller-manager", *flags, "--kube-api-qps=1000", "--kube-api-burst=1000")

    async def start_kube_scheduler(self, name: str = "default-scheduler", gates: Sequence[str] = ()) -> Process:
        """Runs Kubernetes' own scheduler under that name, with no limit on its rate."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 10000, "burst": 10000},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": name}],
        }
        path = self.workspace.write("kube-scheduler.yaml", yaml.safe_dump(config))
        return await self._start("kube-scheduler", f"--config={path}", f"--feature-gates={feature_gates(gates)}")

    async def _start(self, name: str, *flags: str) -> Process:
        return self.workspace.spawn(name, await program(name), "--secure-port=0", *flags)

    async def run(self, name: str, *words: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs `muster`, `kubectl` or `helm` to its end, as the administrator."""
        command = [*(MUSTER if name == "muster" else [await program(name)]), *words]
        own = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self.workspace.folder / "cache")}
        return await asyncio.to_thread(
            subprocess.run,
            command,
            input=stdin,
            env=os.environ | own,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def pods(self, app: str) -> list[Json]:
        """Returns the pods with this `app` label or this name, as the kubelets last saw them."""
        return [
            pod
            for pod in self.kubelets.pods.values()
            if app in (pod["metadata"].get("labels", {}).get(objects.APP), pod["metadata"]["name"])
        ]

    def placement(self, app: str) -> dict[str, str]:
        """The node of each bound pod."""
        bound = [pod for pod in self.pods(app) if "nodeName" in pod["spec"]]
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in bound}

    def bound(self, app: str) -> int:
        return len(self.placement(app))

    def running(self, app: str) -> int:
        return sum(pod["status"]["phase"] == "Running" for pod in self.pods(app))

    def ever_bound(self, app: str) -> int:
        return self.kubelets.ever_bound[app]

    def waiting(self, app: str) -> list[Json]:
        """The pods' `PodScheduled=False` conditions."""
        conditions = [each for pod in self.pods(app) for each in pod["status"].get("conditions", [])]
        return [each for each in conditions if (each["type"], each["status"]) == ("PodScheduled", "False")]

    async def phase(self, group: str, namespace: str = "default") -> str:
        return str((await self.get("PodGroup", group, namespace)).get("status", {}).get("phase", ""))

    async def events(self, name: str) -> list[Json]:
        """The Events about any object of that name, in their core/v1 form."""
        return list((await self.request("GET", f"/api/v1/events?fieldSelector=involvedObject.name={name}"))["items"])

    async def until_said(self, name: str, *words: str) -> str:
        """Waits for an Event about `name`, or a condition of its pods, with all the words, and returns it."""

        async def said() -> str:
            messages = [each.get("message", "") for each in self.waiting(name) + await self.events(name)]
            return next((text for text in messages if all(word in text for word in words)), "")

        return str(await eventually(said, what=f"a message about {name} with {', '.join(words)}"))

    async def until_phase(self, group: str, phase: str, namespace: str = "default") -> None:
        async def reached() -> bool:
            return await self.phase(group, namespace) == phase

        await eventually(reached, what=f"the PodGroup {group} to be {phase}")

    async def finish(self, app: str, exit_code: int = 0) -> None:
        """Ends the pods that are bound, once they run."""

        def started() -> bool:
            phases = [pod["status"]["phase"] for pod in self.pods(app) if "nodeName" in pod["spec"]]
            return bool(phases) and "Pending" not in phases

        await eventually(started, what=f"the pods of {app} to start")
        running = [pod for pod in self.pods(app) if pod["status"]["phase"] == "Running"]
        await concurrently(self.kubelets.finish(pod, exit_code) for pod in running)
