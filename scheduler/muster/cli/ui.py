"""`muster ui` serves a live, read-only page about the cluster."""

import logging
from typing import Annotated

from typer import Option

from muster.cli import readonly_common
from muster.cli.options import (
    CONFIGMAP,
    ConfigMap,
    Context,
    Kubeconfig,
    SchedulerNames,
    UsageConfigMap,
    split_configmap,
)
from muster.model.usage import USAGE_CONFIGMAP


def ui(
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. 0 picks a free one.")] = 8090,
    configmap: ConfigMap = CONFIGMAP,
    usage_configmap: UsageConfigMap = USAGE_CONFIGMAP,
    scheduler_name: SchedulerNames = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Serve a live, read-only page of queues, waiting gangs, reservations and GPUs, on loopback."""
    from muster.daemon import logs
    from muster.daemon.gc_tuning import tune_garbage_collector
    from muster.kube.client import ApiClient
    from muster.ui.server import serve

    async def work(api: ApiClient) -> None:
        tune_garbage_collector()
        await serve(api, readonly_common.settings(scheduler_name), *split_configmap(configmap), usage_configmap, port)

    logs.configure(as_json=False, level=logging.WARNING)
    readonly_common.run_with_client(kubeconfig, context, work)
