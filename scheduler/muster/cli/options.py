"""The options that every command which talks to a cluster shares with kubectl."""

from pathlib import Path
from typing import Annotated

import typer

Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        help="The kubeconfig file. Default: $KUBECONFIG, the pod's ServiceAccount, then ~/.kube/config.",
    ),
]
Context = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
