"""`headrace reset`."""

import sys
from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.deployed import deployed
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.deployment.reset import check_resettable, reset_app, reset_queries
from headrace.deployment.views import with_dependents
from headrace.errors import HeadraceError
from headrace.plan.distribute import traits
from headrace.plan.model import Partition, Topology
from headrace.runtime.settings import Settings


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    redis: options.RedisUrl,
    queries: Annotated[
        list[str] | None,
        typer.Option(
            "--query", metavar="NAME", help="Only this query, table, view, window or aggregation. May be repeated."
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Delete the state of a stopped app, or of some of its queries."""
    topology = load(file, imports, topic_prefix)
    settings = Settings(name or topology.name, topic_prefix)
    queries = _with_aggregates_over(queries or [], topology)
    with deployed(topology, settings, options.connection(brokers, kafka_config, kafka_options), redis) as app:
        check_resettable(app, queries)
        doomed, then = "all state and input positions", "The next worker reads its sources again, and repeats results"
        if queries:
            queries += sorted(with_dependents(app.description(), queries).difference(queries))
            doomed, then = f"the state of {', '.join(f'`{one}`' for one in queries)}", "Past input is not read again"
        if not yes:
            _confirm(f"This deletes {doomed} in `{settings.name}`. {then}.")
        if queries:
            reset_queries(app, _with_members(queries, topology))
        else:
            reset_app(app)
    print(f"deleted {doomed} in `{settings.name}`", file=sys.stderr)


def _with_members(names: list[str], topology: Topology) -> list[str]:
    """A partition's state is mostly that of the queries inside it."""
    blocks = (node for node in topology.nodes if isinstance(node, Partition) and node.name in names)
    return [*names, *(query.name for block in blocks for query in block.queries)]


def _with_aggregates_over(names: list[str], topology: Topology) -> list[str]:
    """An emptied window never takes its rows out of the aggregates that have counted them."""
    windows = topology.windows.keys() & names
    queries = (query for node in topology.nodes for query in traits.queries(node) if query.selector.aggregates)
    over = (query for query in queries if traits.remembers(topology, query))
    return list(
        dict.fromkeys([*names, *(q.name for q in over if any(one.name in windows for one in traits.inputs(q)))])
    )


def _confirm(warning: str) -> None:
    print(f"{warning}\nGo on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise HeadraceError("nothing was deleted", hint="answer yes, or pass --yes")
