"""The `muster` command. Each subcommand is imported only when it is called, so the daemon starts quickly."""

import importlib
import os
import sys
from typing import Annotated

import typer

from muster.cli.completion import VARIABLE
from muster.model.errors import MusterError

COMMANDS = (
    "run",
    "jobs",
    "why",
    "hold",
    "release",
    "cancel",
    "requeue",
    "queues",
    "usage",
    "maintenance",
    "check",
    "snapshot",
    "sandbox",
    "demo",
    "simulate",
    "ui",
    "completion",
)
"""Each names the function that is the command, and the module of this package that has it, unless `_MODULES` does.

A module may also have `arguments`, which rewrites the words of the command line before they are parsed.
"""
_MODULES = dict.fromkeys(("hold", "release", "cancel", "requeue"), "control")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"muster {version('muster-scheduler')}")
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """A batch and gang scheduler for Kubernetes."""


def main() -> None:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    words = sys.argv[1:]
    chosen = [name for name in words[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        module = importlib.import_module(f"muster.cli.{_MODULES.get(name, name)}")
        app.command(name)(getattr(module, name))
        if chosen and hasattr(module, "arguments"):
            words = module.arguments(words)
    if VARIABLE in os.environ:
        from typer.completion import completion_init  # type: ignore[attr-defined]

        completion_init()
    try:
        app(args=words, complete_var=VARIABLE)
    except MusterError as error:
        print(f"muster: {error.line()}", file=sys.stderr)
        sys.exit(error.status)
