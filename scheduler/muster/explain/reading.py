"""Takes a snapshot of a cluster. It lists all kinds concurrently, and prunes each object as it arrives."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from muster.codec.fields import Json
from muster.codec.kind import KindName
from muster.codec.kinds import SNAPSHOT_KINDS
from muster.codec.paths import path_of
from muster.codec.volcano import CONFIGURATION_KEYS
from muster.explain import pruning
from muster.explain.snapshot import Snapshot
from muster.kube.client import ApiClient, ApiError
from muster.kube.configmaps import ConfigurationMaps
from muster.kube.usage_store import UsageStore
from muster.model.errors import InputError
from muster.model.usage import USAGE_CONFIGMAP

Progress = Callable[[int], None]
"""This is called with the number of objects in each page that has been read."""

_T = TypeVar("_T")
_PAGE = {"limit": "5000"}


async def gather_in_order(work: Iterable[Awaitable[_T]]) -> list[_T]:
    """Runs the work concurrently, and raises the first failure in the order given, so that no race picks the error."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return [await task for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def read_cluster(api: ApiClient, namespace: str, configmap: str, progress: Progress = lambda _: None) -> Snapshot:
    snapshot = Snapshot(time.time(), {kind: [] for kind in SNAPSHOT_KINDS})
    listings = [_read_kind(api, kind, "", snapshot, progress) for kind in SNAPSHOT_KINDS]
    stored = _read_configuration(api, namespace, configmap, snapshot), _read_usage(api, namespace, snapshot)
    await gather_in_order([*listings, *stored])
    snapshot.notes.sort()
    return snapshot


async def read_namespace(api: ApiClient, namespace: str) -> Snapshot:
    """Reads the pods, PodGroups and Jobs of one namespace, for a user who may not read the whole cluster."""
    snapshot = Snapshot(time.time(), {kind: [] for kind in SNAPSHOT_KINDS if kind[1] in ("Pod", "PodGroup", "Job")})
    await gather_in_order(_read_kind(api, kind, namespace, snapshot, lambda _: None) for kind in snapshot.bodies)
    return snapshot


async def _read_kind(api: ApiClient, kind: KindName, namespace: str, into: Snapshot, progress: Progress) -> None:
    try:
        async for page in api.pages(SNAPSHOT_KINDS[kind].path(namespace), _PAGE):
            for item in page.items or ():
                try:
                    into.bodies[kind].append(pruning.parse(kind, item))
                except msgspec.ValidationError as error:
                    name = msgspec.json.decode(item)["metadata"]["name"]
                    into.notes.append(f"{kind[1]} {name} is left out: {error}.")
            progress(len(page.items or ()))
    except ApiError as error:
        needed = kind[1] == "Pod" if namespace else not SNAPSHOT_KINDS[kind].optional
        if needed or error.reply.status not in (403, 404):
            raise
        # Permission is checked first, so a kind that is not installed may be forbidden too.
        if error.reply.status == 403 and (await api.send("GET", path_of(kind[0]))).ok:
            into.notes.append(f"You may not list {SNAPSHOT_KINDS[kind].plural} of {kind[0]}, so they are left out.")


async def find(api: ApiClient, path: str) -> Json | None:
    reply = await api.send("GET", path)
    return None if reply.status == 404 else api.checked(path, reply).json()


async def _read_configuration(api: ApiClient, namespace: str, name: str, into: Snapshot) -> None:
    maps, source = ConfigurationMaps(namespace, name), f"ConfigMap {namespace}/{name}"
    try:
        await maps.read(api)
    except ApiError as error:
        if error.reply.status != 403:
            raise
        into.notes.append(f"You may not read the {source}, so the default configuration is assumed.")
        return
    into.configuration, into.last_good_configuration = maps.text, maps.last_good.text
    if maps.edited.text is None:
        lack = "does not exist" if maps.edited.data is None else f"has no key {CONFIGURATION_KEYS[0]}"
        into.notes.append(f"The {source} {lack}, so the {maps.fallback_name} configuration is assumed.")


async def _read_usage(api: ApiClient, namespace: str, into: Snapshot) -> None:
    store = UsageStore(api, namespace, USAGE_CONFIGMAP)
    try:
        if record := await store.read(store.current):
            into.usage = replace(record, days={})
    except InputError as error:
        into.notes.append(f"{store.describe(store.current)} {error.line()}. Past use is left out.")
    except ApiError as error:
        if error.reply.status != 403:
            raise
