"""The `muster` command. Each subcommand is imported only when it is called, so the daemon starts quickly."""

import importlib
import sys

import typer

from muster.model.errors import MusterError

COMMANDS = (
    "run",
    "jobs",
    "why",
    "queues",
    "usage",
    "maintenance",
    "check",
    "snapshot",
    "sandbox",
    "demo",
    "simulate",
    "ui",
)
"""Each names a module of this package, and the function in it that is the command.

A module may also have `arguments`, which rewrites the words of the command line before they are parsed.
"""


def main() -> None:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="A batch and gang scheduler for Kubernetes.")(lambda: None)
    words = sys.argv[1:]
    chosen = [name for name in words[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        module = importlib.import_module(f"muster.cli.{name}")
        app.command(name)(getattr(module, name))
        if chosen and hasattr(module, "arguments"):
            words = module.arguments(words)
    try:
        app(args=words)
    except MusterError as error:
        print(f"muster: {error.line()}", file=sys.stderr)
        sys.exit(error.status)
