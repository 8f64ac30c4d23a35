"""What several commands take and do."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from headrace.formats.codec import check_formats
from headrace.load import load_file
from headrace.plan.model import Topology
from headrace.plan.secrets import concealing
from headrace.state.sql import check_external_tables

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


def load(file: Path, imports: Sequence[str] | None = None) -> Topology:
    topology = load_file(file, imports=imports or ())
    with concealing(topology.variables):
        check_formats(topology.streams.values())
        check_external_tables(topology)
    for warning in topology.warnings:
        warn(warning)
    return topology


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
