"""`muster why` explains why a pod, a PodGroup or a Job waits."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from muster.cli import readonly_common
from muster.cli.options import CONFIGMAP, ConfigMap, Context, Kubeconfig, SchedulerNames
from muster.cli.readonly_common import Format, Output, SnapshotFile

if TYPE_CHECKING:
    from muster.explain.snapshot import Snapshot
    from muster.kube.client import ApiClient


def why(
    name: Annotated[list[str], Argument(metavar="[KIND/]NAME", help="A pod, a PodGroup or a Job.")],
    namespace: Annotated[
        str | None, Option("--namespace", "-n", help="Where it is. Default: the context's namespace.")
    ] = None,
    all_namespaces: Annotated[bool, Option("--all-namespaces", "-A", help="Look in every namespace.")] = False,
    output: Output = Format.TEXT,
    snapshot: SnapshotFile = None,
    configmap: ConfigMap = CONFIGMAP,
    scheduler_name: SchedulerNames = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why work waits, and what would let it start."""
    readonly_common.postpone_garbage_collection()
    from muster.explain import subjects
    from muster.explain.display import terminal
    from muster.explain.display.why import render
    from muster.explain.explanation import explain
    from muster.explain.loading import load_engine
    from muster.explain.snapshot import Snapshot

    query = subjects.Query.parse(name)
    if snapshot:
        cluster, whole = Snapshot.load(snapshot), True
    else:
        cluster, namespace, whole = readonly_common.run_with_client(
            kubeconfig, context, lambda api: _read(api, configmap, namespace, all_namespaces)
        )
    subject = subjects.find(cluster, query, None if all_namespaces else namespace or None)
    explanation = explain(subject, cluster, load_engine(cluster, readonly_common.settings(scheduler_name)), whole)
    if output is Format.JSON:
        terminal.show_json(explanation)
    else:
        terminal.show(render(explanation))


async def _read(
    api: "ApiClient", configmap: str, namespace: str | None, everywhere: bool
) -> tuple["Snapshot", str, bool]:
    """Returns a snapshot, the namespace to look in, and whether the snapshot covers the whole cluster."""
    from muster.explain.reading import read_namespace
    from muster.kube.client import ApiError

    namespace = namespace or api.namespace
    try:
        return await readonly_common.take_snapshot(api, configmap), namespace, True
    except ApiError as error:
        if error.reply.status != 403 or everywhere:
            raise
        refused = error.reply.error_body().get("details", {}).get("kind", "everything")
    part = await read_namespace(api, namespace)
    part.notes.append(f"You may not list {refused} across the cluster, so this is what the scheduler last wrote.")
    return part, namespace, False
