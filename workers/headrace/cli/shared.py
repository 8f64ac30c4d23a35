"""What several commands take and do."""

from pathlib import Path
from typing import Annotated

import typer

from headrace.cli.loading import load, warn

__all__ = ["Imports", "TopologyFile", "counted", "load", "size_text", "warn"]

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


def size_text(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "-"
    power = min(4, max(1, (size_bytes.bit_length() - 1) // 10))
    return f"{size_bytes / 1024**power:,.1f} {' KMGT'[power]}B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
