"""`headrace query`."""

from contextlib import closing
from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.output import FormatOption, Shown, printer_for
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.connectors.redis.hashes import RedisHashes
from headrace.deployment.query import run_query
from headrace.load import load_on_demand
from headrace.plan.distribute import split
from headrace.plan.secrets import concealing


def command(
    file: TopologyFile,
    statement: Annotated[str, typer.Argument(help="Such as: select * from Rooms on roomNo == 12")],
    redis: options.RedisUrl,
    name: options.AppName = None,
    format: FormatOption = None,
    imports: Imports = None,
) -> None:
    """Read a table, view, named window or aggregation from the committed state in Redis.

    The workers go on meanwhile, and need not be running.
    """
    topology = load(file, imports)
    request = load_on_demand(statement, topology, imports or ())
    with concealing(topology.variables), closing(RedisHashes(redis)) as hashes:
        answer = run_query(split(topology), name or topology.name, hashes, request)
    printer = printer_for(format)
    printer.writer(Shown(answer.fields))(answer.rows)
    printer.finish()
