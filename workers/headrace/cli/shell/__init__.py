"""`headrace shell`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.output import FormatOption
from headrace.cli.registry_options import RegistryOptions, RegistrySettings, RegistryUrl
from headrace.cli.shared import Imports
from headrace.cli.shell.commands import Shell
from headrace.cli.shell.queries import Deployed, Queries
from headrace.cli.shell.statements import split_statements
from headrace.cli.shell.workspace import Workspace
from headrace.cli.start_option import StartOption, start_choice
from headrace.connectors.kafka.browser import Browser
from headrace.runtime.settings import Settings


def command(
    brokers: options.Brokers,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A topology to begin with.")] = None,
    topic_prefix: options.TopicPrefix = "",
    start: StartOption = "earliest",
    redis: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="HEADRACE_REDIS", help="Read FILE's tables and views from its workers' state."
        ),
    ] = None,
    name: options.AppName = None,
    format: FormatOption = None,
    history: Annotated[
        Path, typer.Option(metavar="FILE", envvar="HEADRACE_HISTORY", help="Where what is typed is remembered.")
    ] = Path("~/.headrace_history"),
    registry: RegistryUrl = None,
    registry_options: RegistryOptions = None,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Explore topics and try queries at a prompt. Nothing is written to Kafka, Redis or a database."""
    workspace = Workspace(imports or (), topic_prefix)
    if file:
        workspace.open(file)
    running = workspace.topology
    deployed = Deployed(running, name or running.name, redis) if running and redis else None
    kafka = Browser(options.connection(brokers, kafka_config, kafka_options))
    queries = Queries(workspace, kafka, Settings("shell", topic_prefix, start=start_choice(start)), format, deployed)
    shell = Shell(workspace, queries, kafka, RegistrySettings(registry, registry_options))
    if sys.stdin.isatty():
        from headrace.cli.shell.prompt import converse

        converse(shell, history.expanduser())
        return
    # A script stops at its first error.
    for statement in split_statements(sys.stdin.read().removeprefix("\ufeff")):
        if not shell.execute(statement):
            return
