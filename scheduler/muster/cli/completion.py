"""`muster completion` prints a shell's completion script, which asks the cluster for names."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from muster.cli import readonly_common
from muster.model.errors import MusterError

if TYPE_CHECKING:
    from muster.kube.client import ApiClient

VARIABLE = "_MUSTER_COMPLETE"
_TIMEOUT_S = 2.0
_WORK = {
    "vcjob": ("batch.volcano.sh/v1alpha1", "jobs"),
    "job": ("batch/v1", "jobs"),
    "podgroup": ("scheduling.volcano.sh/v1beta1", "podgroups"),
    "pod": ("v1", "pods"),
    "deployment": ("apps/v1", "deployments"),
    "statefulset": ("apps/v1", "statefulsets"),
}


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def completion(shell: Annotated[Shell, typer.Argument(help="The shell.")]) -> None:
    """Print the script that completes commands and names, for example: source <(muster completion bash)"""
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    print(get_completion_script(prog_name="muster", complete_var=VARIABLE, shell=shell.value))


def complete_work(ctx: typer.Context, incomplete: str) -> list[str]:
    kind, slash, _ = incomplete.partition("/")
    if slash:
        return [f"{kind}/{name}" for name in _names(ctx, [_WORK[kind]] if kind in _WORK else [], namespaced=True)]
    return _names(ctx, [_WORK[each] for each in ("vcjob", "job", "podgroup", "pod")], namespaced=True)


def complete_namespaces(ctx: typer.Context) -> list[str]:
    return _names(ctx, [("v1", "namespaces")])


def complete_nodes(ctx: typer.Context) -> list[str]:
    return _names(ctx, [("v1", "nodes")])


def complete_queues(ctx: typer.Context) -> list[str]:
    return _names(ctx, [("scheduling.volcano.sh/v1beta1", "queues")])


def _names(ctx: typer.Context, collections: list[tuple[str, str]], namespaced: bool = False) -> list[str]:
    """A cluster that is slow or refuses gives no names, since a shell has nowhere to show an error."""
    from muster.codec.paths import path_of

    async def read(api: "ApiClient") -> list[str]:
        namespace = (ctx.params.get("namespace") or api.namespace) if namespaced else ""
        names: set[str] = set()
        for api_version, plural in collections:
            reply = await api.send_once(
                "GET", f"{path_of(api_version, plural, namespace)}?limit=2000", timeout=_TIMEOUT_S
            )
            names.update(each["metadata"]["name"] for each in (reply.ok and reply.json()["items"]) or ())
            if not reply.status:
                break
        return sorted(names)

    kubeconfig = ctx.params.get("kubeconfig")
    try:
        return readonly_common.run_with_client(
            Path(kubeconfig) if kubeconfig else None, ctx.params.get("context"), read
        )
    except MusterError:
        return []
