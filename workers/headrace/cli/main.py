"""The `headrace` command."""

import gc
import io
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from headrace.cli.terminal import escaped_output
from headrace.errors import HeadraceError

# Each is the function `command` of the module of that name, with `_` for `-`.
COMMANDS = (
    "init",
    "topics",
    "infer",
    "check",
    "explain",
    "run",
    "test",
    "preview",
    "shell",
    "kafka-setup",
    "worker",
    "send",
    "tail",
    "dead-letters",
    "query",
    "status",
    "plan-change",
    "rescale",
    "reset",
)
# Starting up makes many objects and no garbage, and the default of 700 spends a tenth of the time looking for some.
_COLLECT_AFTER_OBJECTS = 100_000


def _run(arguments: list[str]) -> None:
    match arguments:
        case ["check", file] if not file.startswith("-") and "HEADRACE_IMPORT" not in os.environ:
            # Editors and hooks run this at every save, and Typer would add half to its time.
            from headrace.cli.loading import validate

            validate(Path(file))
            # Python would look for garbage among all that was imported, on its way out.
            gc.freeze()
        case _:
            from headrace.cli.app import app_with

            chosen = next((word for word in arguments if word in COMMANDS), None)
            app_with([chosen] if chosen and chosen == arguments[0] else COMMANDS, chosen)(prog_name="headrace")


def main() -> int:
    gc.set_threshold(_COLLECT_AFTER_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are JSON, which is UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    # Help is in colour, and shows nothing of the user's.
    with nullcontext() if sys.argv[2:] == ["--help"] or sys.argv[1:] in ([], ["--help"]) else escaped_output():
        return _exit_status()


def _exit_status() -> int:
    try:
        try:
            _run(sys.argv[1:])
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
