"""Reads the command line, with Typer."""

from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"headrace {version('headrace')}")
        raise typer.Exit


def _headrace(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Streaming SQL on Kafka and Redis, compiled to Python, exactly once.

    A topology is a file of queries. To try one with no service, start with `headrace init demo`.
    `headrace COMMAND --help` tells more.
    """


def app_with(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_headrace)
    for name in commands:
        command = import_module(f"headrace.cli.{name.replace('-', '_')}").command
        # Left to Typer, the list of commands would cut each summary off at the end of its line.
        app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    return app
