"""Lists the steps from Volcano to muster and back, with this cluster's names in the commands."""

import json
import shlex
from collections.abc import Iterator

import msgspec

from muster.codec.fields import Json
from muster.codec.volcano import ADMISSION, CONTROLLER, SCHEDULER, is_running
from muster.controllers import read_job
from muster.explain.check.evaluation import is_live
from muster.explain.check.report import Step
from muster.explain.check.volcano import Installation, release_of
from muster.model.errors import InputError

_CARRIED_FLAGS = ("scheduler-name", "default-queue", "node-selector")
_WEBHOOKS_FILE = "volcano-webhooks.yaml"


class MigrationPlan:
    def __init__(self, volcano: Installation, configmap: str | None, cluster: list[str]) -> None:
        """`configmap` is None if it has the usual name. `cluster` holds the flags that choose the cluster."""
        self._volcano, self._cluster = volcano, cluster
        self._flags = [f"--{name}={value}" for name, value in volcano.flags() if name in _CARRIED_FLAGS and value]
        self._flags += [f"--configmap={configmap}"] if configmap else []
        self._webhooks = [f"{each['kind'].lower()}/{each['metadata']['name']}" for each in volcano.webhooks]
        self._scheduler_and_controller = [*volcano.of(CONTROLLER), *volcano.of(SCHEDULER)]

    def forward(self, has_errors: bool) -> Iterator[Step]:
        if has_errors:
            yield Step("Fix the faults above", "Then run this check again.")
        yield from self._save()
        yield Step(
            "Try muster in shadow mode",
            "It writes nothing, and logs what it would have done.",
            [shlex.join(["muster", "run", "--shadow", *self._cluster, *self._flags])],
        )
        flags = f" Give `muster run` these flags: {shlex.join(self._flags)}." if self._flags else ""
        yield Step(
            "Install muster",
            "Run these in muster's repository. `create` adds only missing CRDs, and the label leaves Volcano's "
            f"namespace and ConfigMap as they are. muster stands by while Volcano runs.{flags}",
            [
                self._kubectl("create", "-f", "crds/"),
                self._kubectl("apply", "-k", "manifests/", "-l", "!muster/shared-with-volcano"),
            ],
        )
        if running := list(filter(is_running, self._scheduler_and_controller)):
            yield Step(
                "Hand over",
                "Scale Volcano down, and do not delete it: its Helm default takes no Lease, so muster goes by these "
                "Deployments. Pause whatever would scale them up again. Running pods are not touched.",
                [self._scale(each, 0) for each in running],
            )
        yield from self._remove_volcano()

    def _save(self) -> Iterator[Step]:
        commands = [self._kubectl("get", "queues.scheduling.volcano.sh", "-o", "yaml") + " > volcano-queues.yaml"]
        text = "You need these files to go back to Volcano."
        if self._webhooks:
            commands.append(f"{self._kubectl('get', *self._webhooks, '-o', 'yaml')} > {_WEBHOOKS_FILE}")
        if configmap := self._volcano.configmap:
            where = "-n", configmap["metadata"]["namespace"], f"configmap/{configmap['metadata']['name']}"
            commands.append(self._kubectl("get", *where, "-o", "yaml") + " > volcano-configmap.yaml")
            if release_of(configmap):
                text += " The annotation keeps Helm from deleting the ConfigMap when Volcano's scheduler is disabled."
                commands.append(self._kubectl("annotate", "--overwrite", *where, "helm.sh/resource-policy=keep"))
        yield Step("Save what you have", text, commands)

    def _remove_volcano(self) -> Iterator[Step]:
        volcano = self._volcano
        servers = [self._scale(each, 0) for each in volcano.of(ADMISSION) if is_running(each)]
        if self._webhooks or servers:
            yield Step(
                "Remove the webhooks, and only then their server",
                "Do this once you are sure of muster. "
                "They fail closed: without their server, they refuse every new Job and PodGroup.",
                [*([self._kubectl("delete", *self._webhooks)] if self._webhooks else []), *servers],
            )
        owned = (*volcano.crds, *volcano.deployments, *filter(None, [volcano.configmap]))
        for namespace, name in sorted(set(filter(None, map(release_of, owned)))):
            has_crds = (namespace, name) in map(release_of, volcano.crds)
            loss = "the CRDs, and every Job, PodGroup and Queue with them" if has_crds else "the ConfigMap"
            yield Step(
                f"Do not run `helm uninstall {name}`",
                f"That deletes {loss}. When you no longer want a way back, have Helm forget the release instead.",
                [self._kubectl("delete", "-n", namespace, "secret", "-l", f"owner=helm,name={name}")],
            )

    def back(self, jobs: list[Json]) -> Iterator[Step]:
        """Lists the steps back to Volcano.

        Jobs are patched first, because Volcano's controller relies on defaults that its webhook writes and muster does
        not.
        """
        patches = [self._defaults(each) for each in jobs if is_live(each)]
        yield Step(
            "Write the defaults into Jobs that were made without Volcano's webhook",
            "Its controller needs minAvailable, task names and implied plugins spelled out. "
            "Run this check again on the day, for the commands.",
            list(filter(None, patches)),
        )
        stopped = [self._scale(each, each["spec"].get("replicas") or 1) for each in self._volcano.of(ADMISSION)]
        if stopped:
            yield Step(
                "Restore the webhooks, if you removed them",
                "Start their server first.",
                [*stopped, self._kubectl("create", "-f", _WEBHOOKS_FILE)],
            )
        yield Step(
            "Start Volcano",
            "muster stands by as soon as these Deployments ask for a replica.",
            [self._scale(each, each["spec"].get("replicas") or 1) for each in self._scheduler_and_controller],
        )

    def _defaults(self, body: Json) -> str:
        try:
            job = read_job(body)
        except InputError:
            return ""
        written, assumed = body["spec"], msgspec.to_builtins(job.spec)
        implied = tuple(sorted(job.spec.plugins.keys() - (written.get("plugins") or {}).keys()))
        places: list[tuple[str, Json, Json, tuple[str, ...]]] = [
            ("/spec", written, assumed, ("minAvailable",)),
            ("/spec/plugins", {}, job.spec.plugins, implied),
        ]
        for index, (own, task) in enumerate(zip(written["tasks"], assumed["tasks"], strict=True)):
            places.append((f"/spec/tasks/{index}", own, task, ("name", "minAvailable", "maxRetry")))
        patch = [
            {"op": "add", "path": f"{path}/{key}", "value": after[key]}
            for path, before, after, keys in places
            for key in keys
            if key in after and before.get(key) != after[key]
        ]
        where = "-n", job.ref.namespace, f"vcjob/{job.ref.name}"
        return self._kubectl("patch", *where, "--type=json", "-p", json.dumps(patch)) if patch else ""

    def _scale(self, deployment: Json, replicas: int) -> str:
        meta = deployment["metadata"]
        return self._kubectl("scale", "-n", meta["namespace"], f"deployment/{meta['name']}", f"--replicas={replicas}")

    def _kubectl(self, *words: str) -> str:
        return shlex.join(["kubectl", *self._cluster, *words])
