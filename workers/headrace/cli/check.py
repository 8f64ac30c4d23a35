"""`headrace check`: everything that can be known about a topology without running it."""

from headrace.cli.shared import Imports, TopologyFile, load
from headrace.plan.secrets import concealing
from headrace.plan.split import split


def command(file: TopologyFile, imports: Imports = None) -> None:
    """Parse, type and plan a topology. Needs no service."""
    topology = load(file, imports)
    with concealing(topology.variables):
        stages = len(split(topology).stages)
    print(f"{file} is valid: {stages} stage{'' if stages == 1 else 's'}")
