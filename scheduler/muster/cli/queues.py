"""`muster queues` shows the tree of queues."""

import shutil

from muster.cli import readonly_common
from muster.cli.options import CONFIGMAP, ConfigMap, Context, Kubeconfig, SchedulerNames
from muster.cli.readonly_common import Format, Output, SnapshotFile


def queues(
    output: Output = Format.TEXT,
    snapshot: SnapshotFile = None,
    configmap: ConfigMap = CONFIGMAP,
    scheduler_name: SchedulerNames = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show each queue's guarantee, share, capability, use and waiting work."""
    from muster.explain.display import terminal
    from muster.explain.display.queues import render
    from muster.explain.loading import load_engine
    from muster.explain.queue_report import queue_report

    cluster = readonly_common.load_or_take_snapshot(snapshot, kubeconfig, context, configmap)
    report = queue_report(load_engine(cluster, readonly_common.settings(scheduler_name)), cluster.time)
    if output is Format.JSON:
        terminal.show_json(report)
    else:
        width = shutil.get_terminal_size((120, 24)).columns
        terminal.show(render(report, width), widest=width)
