"""`muster sandbox` runs a throwaway cluster with muster in it, to try with kubectl."""

from importlib.util import find_spec
from typing import Annotated

import typer

from muster.model.errors import MusterError


def sandbox(
    nodes: Annotated[int, typer.Option(min=0, max=5000, help="How many nodes to make.")] = 4,
    devices: Annotated[bool, typer.Option("--devices", help="Also offer GPUs for ResourceClaims.")] = False,
) -> None:
    """Run a throwaway control plane and muster until Ctrl-C. Pods are scheduled, but no container runs."""
    require_sandbox("sandbox")
    from muster.sandbox.interactive import run

    run(nodes, devices)


def require_sandbox(command: str) -> None:
    """Raises `MusterError` if the sandbox is not installed, which is the case in the container image."""
    if find_spec("muster.sandbox") is None:
        raise MusterError(
            f"`muster {command}` needs the sandbox, which the container image leaves out; install muster with pip"
        )
