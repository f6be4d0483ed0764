"""`muster maintenance` plans, lists and cancels windows in which nodes take no work."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Argument, Option

from muster.cli import readonly_common
from muster.cli.completion import complete_nodes
from muster.cli.options import CONFIGMAP, ConfigMap, Context, Kubeconfig, SchedulerNames
from muster.cli.readonly_common import Format, Output
from muster.model.errors import InputError, printable
from muster.model.nodes import MaintenanceWindow

if TYPE_CHECKING:
    from muster.codec.fields import Json
    from muster.explain.snapshot import Snapshot
    from muster.kube.client import ApiClient


def maintenance(
    nodes: Annotated[
        list[str] | None, Argument(metavar="[NODE]...", help="The nodes, by name.", autocompletion=complete_nodes)
    ] = None,
    selector: Annotated[str | None, Option("--selector", "-l", help="The nodes, by their labels.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When it starts. Without a zone, this is in UTC.")] = None,
    after: Annotated[str | None, Option("--in", metavar="DURATION", help="How soon it starts, as in 2d12h.")] = None,
    length: Annotated[str | None, Option("--for", metavar="DURATION", help="How long it lasts.")] = None,
    cancel: Annotated[bool, Option("--cancel", help="Remove the window, and let the nodes take work.")] = False,
    output: Output = Format.TEXT,
    configmap: ConfigMap = CONFIGMAP,
    scheduler_name: SchedulerNames = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Plan or cancel the maintenance of nodes. Without a time, list the windows, and the work that is in their way."""
    from muster.explain.display import terminal
    from muster.explain.display.maintenance import render
    from muster.explain.loading import load_engine
    from muster.explain.maintenance import maintenance_report

    window = _window(at, after, length)
    if cancel and window:
        raise InputError("--cancel takes no --at, --in or --for")
    if nodes and selector:
        raise InputError("name the nodes or give -l, but not both")
    if (cancel or window) and not (nodes or selector):
        raise InputError("name the nodes, or choose them with -l")

    async def work(api: "ApiClient") -> tuple["Snapshot", set[str] | None]:
        chosen = await _choose(api, nodes or [], selector) if nodes or selector else None
        if chosen and (cancel or window):
            await _annotate(api, chosen, window, sys.stderr if output is Format.JSON else sys.stdout)
        return await readonly_common.take_snapshot(api, configmap), set(chosen) if chosen else None

    cluster, only = readonly_common.run_with_client(kubeconfig, context, work)
    engine = load_engine(cluster, readonly_common.settings(scheduler_name)).engine
    report = maintenance_report(cluster, engine.view(cluster.time), only)
    if output is Format.JSON:
        terminal.show_json(report)
    elif not cancel:
        terminal.show(render(report))


def _window(at: str | None, after: str | None, length: str | None) -> MaintenanceWindow | None:
    from muster.cli.times import duration, moment
    from muster.codec.fields import clamp_time

    if at is None and after is None and length is None:
        return None
    if length is None or (at is None) == (after is None):
        raise InputError("a window needs --for, and one of --at and --in")
    now = time.time()
    start = int(clamp_time(now + duration("--in", after or "") if at is None else moment("--at", at)))
    end = int(clamp_time(start + duration("--for", length)))
    if end <= start:
        raise InputError("--for: a window lasts at least one second")
    if end <= now:
        raise InputError("--at: that window is already over")
    return MaintenanceWindow(start, end)


async def _choose(api: "ApiClient", names: list[str], selector: str | None) -> dict[str, "Json"]:
    """Returns the annotations of each node. A wrong name is found before any node is changed."""
    from muster.codec.cluster import NODE

    listed = api.list(NODE.path(), {"labelSelector": selector} if selector else None)
    found = {body["metadata"]["name"]: body["metadata"].get("annotations", {}) async for body in listed}
    wanted = [name.removeprefix("node/") for name in names] or list(found)
    if missing := [name for name in wanted if name not in found]:
        raise InputError(f"there is no node {missing[0]!r:.80}")
    if not wanted:
        raise InputError(f"no node matches the selector {selector!r:.80}")
    return {name: found[name] for name in wanted}


async def _annotate(api: "ApiClient", nodes: dict[str, "Json"], window: MaintenanceWindow | None, out: TextIO) -> None:
    """Says what it has done to each node as it goes, so that it is known how far it got if a write is refused."""
    from muster.codec.annotations import MAINTENANCE
    from muster.codec.cluster import NODE
    from muster.codec.maintenance import encode_window
    from muster.kube.client import MERGE_PATCH

    patch = {"metadata": {"annotations": {MAINTENANCE: window and encode_window(window)}}}
    for name, annotations in nodes.items():
        before = annotations.get(MAINTENANCE)
        if window or before is not None:
            await api.call("PATCH", NODE.path(name=name), patch, MERGE_PATCH)
        if window:
            done = "planned" if before is None else f"planned, in place of {before:.200}"
        else:
            done = "was not planned" if before is None else "cancelled"
        print(printable(f"node/{name} maintenance {done}"), file=out)
