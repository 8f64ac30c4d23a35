"""The `headrace` command."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from headrace.errors import HeadraceError

# Each is the function `command` of the module of that name, with `_` for `-`.
COMMANDS = (
    "init",
    "check",
    "explain",
    "run",
    "test",
    "worker",
    "query",
    "status",
)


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
    """Streaming SQL on Kafka and Redis, compiled to Python, exactly once."""


def _app(first_argument: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_headrace)
    # Importing every command would cost each of them the start-up time of all.
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        app.command(name)(import_module(f"headrace.cli.{name.replace('-', '_')}").command)
    return app


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are JSON, which is UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        try:
            _app("".join(sys.argv[1:2]))(prog_name="headrace")
        finally:
            sys.stdout.flush()
    except HeadraceError as error:
        print(error.render(), file=sys.stderr)
        return 1
    except BrokenPipeError:
        # As with `| head`. Python flushes once more on its way out, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
