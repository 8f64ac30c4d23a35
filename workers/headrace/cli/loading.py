"""Loads a topology for a command. It does not import Typer, so that a plain `check` need not."""

import sys
from collections.abc import Sequence
from pathlib import Path

from headrace.connectors.sql import check_external_tables
from headrace.formats.codec import check_formats
from headrace.load import load_file
from headrace.plan.distribute import split
from headrace.plan.model import Topology
from headrace.plan.secrets import concealing
from headrace.plan.views.outputs import written_streams


def load(file: Path, imports: Sequence[str] | None = None, topic_prefix: str | None = None) -> Topology:
    topology = checked(load_file(file, imports or (), topic_prefix))
    for warning in topology.warnings:
        warn(warning)
    return topology


def checked(topology: Topology) -> Topology:
    """Raises for the options of formats and databases, which the planner leaves to them."""
    with concealing(topology.variables):
        check_formats(written_streams(topology))
        check_external_tables(topology)
    return topology


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def validate(file: Path, imports: Sequence[str] | None = None) -> None:
    topology = load(file, imports)
    with concealing(topology.variables):
        stages = len(split(topology).stages)
    print(f"{file} is valid: {stages} stage{'' if stages == 1 else 's'}")
