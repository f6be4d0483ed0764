"""Defines the options that are shared by the commands that talk to a cluster."""

from pathlib import Path
from typing import Annotated

import typer


def _namespaces(ctx: typer.Context) -> list[str]:
    from muster.cli.completion import complete_namespaces

    return complete_namespaces(ctx)


Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        help="The kubeconfig file. Default: $KUBECONFIG, ~/.kube/config, then the pod's ServiceAccount.",
    ),
]
Context = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", help="Where to look. Default: the context's namespace.", autocompletion=_namespaces
    ),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")]

CONFIGMAP = "volcano-system/volcano-scheduler-configmap"
ConfigMap = Annotated[
    str,
    typer.Option("--configmap", metavar="[NAMESPACE/]NAME", help="The ConfigMap that holds the configuration."),
]
UsageConfigMap = Annotated[
    str,
    typer.Option("--usage-configmap", metavar="NAME", help="Where use is stored, in the namespace of --configmap."),
]
SchedulerNames = Annotated[
    list[str] | None,
    typer.Option(
        "--scheduler-name",
        help="Serve pods with this schedulerName. Repeatable. Default: volcano and muster.",
    ),
]


def split_configmap(text: str) -> tuple[str, str]:
    namespace, _, name = text.rpartition("/")
    return namespace or CONFIGMAP.partition("/")[0], name


def split_commas(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]
