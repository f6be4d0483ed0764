"""`muster hold`, `release`, `cancel` and `requeue` change work, with the rights of whoever calls them."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from muster.cli import readonly_common
from muster.cli.completion import complete_work
from muster.cli.options import Context, Kubeconfig, Namespace
from muster.model.errors import MusterError, printable

if TYPE_CHECKING:
    from muster.kube.client import ApiClient

_Names = Annotated[
    list[str] | None,
    Argument(metavar="[KIND/]NAME...", help="Jobs, PodGroups or lone pods.", autocompletion=complete_work),
]
_Selector = Annotated[str | None, Option("--selector", "-l", help="Choose them by their labels.")]


def _command(verb: str, help_text: str) -> Callable[..., None]:
    def command(
        names: _Names = None,
        selector: _Selector = None,
        namespace: Namespace = None,
        kubeconfig: Kubeconfig = None,
        context: Context = None,
    ) -> None:
        if not readonly_common.run_with_client(
            kubeconfig, context, lambda api: _apply(api, verb, namespace or api.namespace, names or [], selector)
        ):
            raise Exit(1)

    command.__doc__ = help_text
    return command


async def _apply(api: "ApiClient", verb: str, namespace: str, names: list[str], selector: str | None) -> bool:
    """Goes on after a target that fails, as kubectl does. It returns whether none did."""
    from muster.control import targets, verbs

    succeeded = True
    for target in await targets.find(api, namespace, names, selector):
        try:
            print(printable(f"{target} {await getattr(verbs, verb)(api, target)}"), flush=True)
        except MusterError as error:
            print(f"muster: {printable(str(target))}: {error.line()}", file=sys.stderr)
            succeeded = False
    return succeeded


hold = _command("hold", "Keep work from starting, and stop a running Job. It keeps its age, and reserves nothing.")
release = _command("release", "Let held or suspended work start again.")
cancel = _command("cancel", "End work for good.")
requeue = _command("requeue", "Stop running work, and let it wait for room again.")
