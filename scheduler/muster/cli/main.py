"""The `muster` command. Each subcommand is imported only when it is called, so the daemon starts quickly."""

import importlib
import sys

import typer

from muster.model.errors import MusterError

COMMANDS = ("run", "sandbox", "demo")
"""Each names a module of this package, and the function in it that is the command."""


def main() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="A batch and gang scheduler for Kubernetes.")(lambda: None)
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"muster.cli.{name}"), name))
    try:
        app()
    except MusterError as error:
        print(f"muster: {error.line()}", file=sys.stderr)
        sys.exit(error.status)
