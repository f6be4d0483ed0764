"""Reads how Volcano is installed, as far as the move to muster depends on that."""

from dataclasses import dataclass, field

from muster.codec.fields import EMPTY, Json
from muster.codec.paths import path_of
from muster.codec.volcano import ADMISSION, CONTROLLER, SCHEDULER, flags_of, pod_spec_of
from muster.explain.reading import find, gather_in_order
from muster.kube.client import ApiClient, ApiError

CRDS = (
    "jobs.batch.volcano.sh",
    "podgroups.scheduling.volcano.sh",
    "queues.scheduling.volcano.sh",
    "commands.bus.volcano.sh",
    "hypernodes.topology.volcano.sh",
    "cronjobs.batch.volcano.sh",
    "jobflows.flow.volcano.sh",
    "jobtemplates.flow.volcano.sh",
)
_SHARDING_CONFIGMAP = "volcano-sharding-configmap"
_WEBHOOKS = "admissionregistration.k8s.io/v1"


@dataclass
class Installation:
    deployments: list[Json] = field(default_factory=list)
    webhooks: list[Json] = field(default_factory=list)
    crds: list[Json] = field(default_factory=list)
    configmap: Json | None = None
    sharding: list[Json] = field(default_factory=list)
    """These objects divide the nodes among Volcano's schedulers."""
    unread: list[str] = field(default_factory=list)

    def of(self, app: str) -> list[Json]:
        return [each for each in self.deployments if each["metadata"]["labels"]["app"] == app]

    def notes(self) -> list[str]:
        notes = [f"You may not list {plural}, so they were not looked at." for plural in sorted(self.unread)]
        if not self.of(SCHEDULER):
            notes.append(
                f"No Deployment has the label app={SCHEDULER}. If Volcano runs some other way, muster cannot see it: "
                "stop it before muster starts, or both will bind."
            )
        return notes

    def flags(self) -> list[tuple[str, str]]:
        """Returns the flags of Volcano's scheduler, as names and values."""
        return [flag for each in self.of(SCHEDULER) for flag in flags_of(each)]

    def mounted_configmap(self) -> str | None:
        """Returns the ConfigMap that the scheduler mounts. Its name varies, because Helm names it after the release."""
        for each in self.of(SCHEDULER):
            for volume in pod_spec_of(each).get("volumes", ()):
                if (name := volume.get("configMap", EMPTY).get("name", "")).endswith("scheduler-configmap"):
                    return f"{each['metadata']['namespace']}/{name}"
        return None


def release_of(body: Json) -> tuple[str, str] | None:
    """Returns the namespace and the name of the Helm release that owns the object, and so would delete it."""
    annotations = body["metadata"].get("annotations") or EMPTY
    name = annotations.get("meta.helm.sh/release-name")
    return (annotations.get("meta.helm.sh/release-namespace", "default"), name) if name else None


async def whole_objects(api: ApiClient, api_version: str, kind: str, plural: str, **query: str) -> list[Json]:
    """Lists the objects of a kind without pruning them. The list is empty if the kind is not installed."""
    try:
        return [each | {"kind": kind} async for each in api.list(path_of(api_version, plural), query)]
    except ApiError as error:
        if error.reply.status == 404 or not (await api.send("GET", path_of(api_version))).ok:
            return []
        raise


async def read_installation(api: ApiClient) -> Installation:
    found = Installation()

    async def optional(api_version: str, kind: str, plural: str, **query: str) -> list[Json]:
        try:
            return await whole_objects(api, api_version, kind, plural, **query)
        except ApiError as error:
            if error.reply.status != 403:
                raise
            found.unread.append(plural)
            return []

    apps = f"app in ({SCHEDULER},{CONTROLLER},{ADMISSION})"
    found.deployments = await whole_objects(api, "apps/v1", "Deployment", "deployments", labelSelector=apps)
    for kind in "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
        found.webhooks += filter(_is_volcanos, await whole_objects(api, _WEBHOOKS, kind, f"{kind.lower()}s"))
    paths = (path_of("apiextensions.k8s.io/v1", "customresourcedefinitions", name=name) for name in CRDS)
    found.crds = list(filter(None, await gather_in_order(find(api, path) for path in paths)))
    found.sharding += await optional("shard.volcano.sh/v1alpha1", "NodeShard", "nodeshards")
    by_name = f"metadata.name={_SHARDING_CONFIGMAP}"
    found.sharding += await optional("v1", "ConfigMap", "configmaps", fieldSelector=by_name)
    return found


def _is_volcanos(configuration: Json) -> bool:
    return any(each["name"].endswith(".volcano.sh") for each in configuration.get("webhooks") or ())
