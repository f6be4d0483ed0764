"""Deletes what a test has created, which is far quicker than starting another cluster."""

import contextlib
from collections.abc import Iterator

from muster.model.errors import MusterError
from muster.sandbox.api import ApiError, Json, JsonClient, Resource, concurrently

# The control plane maintains these itself.
_KEPT_KINDS = {"APIService", "IPAddress", "ServiceCIDR"}
_KEPT_NAMESPACES = {"kube-public", "kube-node-lease", "local-path-storage"}
_ROUNDS = 30
_METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


async def inventory(api: JsonClient) -> dict[str, tuple[Resource, Json]]:
    """The metadata of every object, by uid."""
    found: dict[str, tuple[Resource, Json]] = {}

    async def look(resource: Resource) -> None:
        with _unless_gone():
            for each in (await api.request("GET", resource.path(), **_METADATA))["items"] or []:
                if each["metadata"].get("namespace") not in _KEPT_NAMESPACES:
                    found[each["metadata"]["uid"]] = resource, each["metadata"]

    resources = [each for each in await api.discover() if {"list", "delete"} <= set(each.verbs)]
    await concurrently((look(each) for each in resources if each.kind not in _KEPT_KINDS), width=4)
    return found


async def wipe(api: JsonClient, keep: set[str]) -> None:
    """Removes every object whose uid is not in `keep`, whatever its finalizers."""
    for _ in range(_ROUNDS):
        extra = [each for uid, each in (await inventory(api)).items() if uid not in keep]
        # Namespaces go last: once one is gone, what is left in it can no longer lose its finalizers.
        inside = [(resource, metadata) for resource, metadata in extra if resource.kind != "Namespace"]
        await concurrently(_remove(api, resource, metadata) for resource, metadata in inside or extra)
        if not extra:
            return
    raise MusterError(f"{extra[0][0].kind} {extra[0][1]['name']} keeps coming back, or cannot be deleted")


async def _remove(api: JsonClient, resource: Resource, metadata: Json) -> None:
    path = resource.path(metadata["name"], metadata.get("namespace"))
    with _unless_gone():
        if metadata.get("finalizers"):
            await api.request("PATCH", path, {"metadata": {"finalizers": None}})
        await api.request("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        if resource.kind == "Namespace":  # No namespace controller runs to do this.
            await api.request("PUT", f"{path}/finalize", await api.request("GET", path) | {"spec": {}})


@contextlib.contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code not in (404, 409):
            raise
