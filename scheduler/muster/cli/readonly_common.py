"""Holds the code that is shared by the commands that only read a cluster."""

import atexit
import contextlib
import gc
from collections.abc import Awaitable, Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from muster.cli.options import split_commas, split_configmap

if TYPE_CHECKING:
    from muster.explain.snapshot import Snapshot
    from muster.kube.client import ApiClient
    from muster.state.settings import Settings

_T = TypeVar("_T")
_COLLECT_AFTER = 2_000_000
"""The number of new objects after which garbage is collected. It is high, because a command frees very little."""


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, Option("--output", "-o", help="The form of the output.")]
SnapshotFile = Annotated[
    Path | None, Option("--snapshot", metavar="FILE", help="Read this snapshot instead of a cluster.")
]


def postpone_garbage_collection() -> None:
    gc.set_threshold(_COLLECT_AFTER)
    atexit.register(gc.freeze)


def run_with_client(kubeconfig: Path | None, context: str | None, work: Callable[["ApiClient"], Awaitable[_T]]) -> _T:
    """Connects to the cluster, and returns the result of calling `work` with the client."""
    postpone_garbage_collection()
    import asyncio

    from muster.kube.client import connect
    from muster.kube.credentials import ConnectionOptions

    async def connected() -> _T:
        async with connect(ConnectionOptions(kubeconfig, context)) as api:
            return await work(api)

    return asyncio.run(connected())


async def take_snapshot(api: "ApiClient", configmap: str) -> "Snapshot":
    from muster.explain.reading import read_cluster

    with _progress() as advance:
        return await read_cluster(api, *split_configmap(configmap), advance)


async def take_allowed_snapshot(
    api: "ApiClient", configmap: str, namespace: str | None, everywhere: bool
) -> tuple["Snapshot", str, bool]:
    """Returns a snapshot, the namespace to look in, and whether the snapshot covers the whole cluster."""
    from muster.explain.reading import read_namespace
    from muster.kube.client import ApiError

    namespace = namespace or api.namespace
    try:
        return await take_snapshot(api, configmap), namespace, True
    except ApiError as error:
        if error.reply.status != 403 or everywhere:
            raise
        refused = error.reply.error_body().get("details", {}).get("kind", "everything")
    part = await read_namespace(api, namespace)
    part.notes.append(f"You may not list {refused} across the cluster, so this is what the scheduler last wrote.")
    return part, namespace, False


def load_or_take_snapshot(
    file: Path | None, kubeconfig: Path | None, context: str | None, configmap: str
) -> "Snapshot":
    from muster.explain.snapshot import Snapshot

    return (
        Snapshot.load(file) if file else run_with_client(kubeconfig, context, lambda api: take_snapshot(api, configmap))
    )


def settings(scheduler_names: list[str] | None) -> "Settings":
    from muster.state.settings import Settings

    return Settings(scheduler_names=frozenset(split_commas(scheduler_names)) or Settings().scheduler_names)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int], None]]:
    from rich.console import Console

    count = 0

    def advance(more: int) -> None:
        nonlocal count
        count += more
        status.update(f"Reading the cluster: {count:,} objects")

    with Console(stderr=True).status("Reading the cluster") as status:
        yield advance
