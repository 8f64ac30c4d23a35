"""What several commands take and do."""

from pathlib import Path
from typing import Annotated

import typer

from headrace.cli.loading import load, warn

__all__ = ["Imports", "TopologyFile", "counted", "load", "warn"]

TopologyFile = Annotated[Path, typer.Argument(metavar="FILE", help="The topology, in either spelling.")]
Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        envvar="HEADRACE_IMPORT",
        help="A module or .py file with functions of your own. May be repeated.",
    ),
]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
