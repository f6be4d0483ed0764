"""`muster why` explains why a pod, a PodGroup or an owner of pods waits."""

from typing import Annotated

from typer import Argument

from muster.cli import readonly_common
from muster.cli.completion import complete_work
from muster.cli.options import CONFIGMAP, AllNamespaces, ConfigMap, Context, Kubeconfig, Namespace, SchedulerNames
from muster.cli.readonly_common import Format, Output, SnapshotFile


def why(
    name: Annotated[
        list[str],
        Argument(metavar="[KIND/]NAME", help="A pod, a PodGroup, or any owner of pods.", autocompletion=complete_work),
    ],
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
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
            kubeconfig,
            context,
            lambda api: readonly_common.take_allowed_snapshot(api, configmap, namespace, all_namespaces),
        )
    subject = subjects.find(cluster, query, None if all_namespaces else namespace or None)
    explanation = explain(subject, cluster, load_engine(cluster, readonly_common.settings(scheduler_name)), whole)
    if output is Format.JSON:
        terminal.show_json(explanation)
    else:
        terminal.show(render(explanation))
