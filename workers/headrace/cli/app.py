"""Reads the command line, with Typer."""

import ast
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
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
    On a cluster, start with `headrace shell --brokers HOST:PORT`. `headrace COMMAND --help` tells more.
    """


def _module(command: str) -> str:
    return f"headrace.cli.{command.replace('-', '_')}"


def _summary(command: str) -> str:
    """The first line of its docstring, read from the source, since importing every command takes a second."""
    spec = find_spec(_module(command))
    assert spec and spec.origin
    definitions = ast.parse(Path(spec.origin).read_bytes()).body
    function = next(one for one in definitions if isinstance(one, ast.FunctionDef) and one.name == "command")
    return (ast.get_docstring(function) or "").partition("\n")[0]


def app_with(commands: Iterable[str], chosen: str | None) -> typer.Typer:
    """Only the chosen command can run. The others are just listed."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_headrace)
    for name in commands:
        command = import_module(_module(name)).command if name == chosen else lambda: None
        # Left to Typer, the list of commands would cut each summary off at the end of its line.
        app.command(name, short_help=_summary(name))(command)
    return app
