"""`headrace check`: everything that can be known about a topology without running it."""

from headrace.cli.loading import validate
from headrace.cli.shared import Imports, TopologyFile


def command(file: TopologyFile, imports: Imports = None) -> None:
    """Parse, type and plan a topology. Needs no service."""
    validate(file, imports)
