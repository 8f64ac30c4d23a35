"""`headrace preview`."""

from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.inputs import Rejections
from headrace.cli.output import FormatOption, printer_for
from headrace.cli.previewing import watch
from headrace.cli.results import Final, Results, Show
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.cli.start_option import StartOption, start_choice
from headrace.connectors.kafka.browser import Browser
from headrace.plan.secrets import concealing
from headrace.runtime.settings import Settings
from headrace.runtime.time_rules import HISTORY_WAIT_MS


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    topic_prefix: options.TopicPrefix = "",
    start: StartOption = "earliest",
    no_follow: Annotated[bool, typer.Option("--no-follow", help="Run on what the topics hold, then stop.")] = False,
    show: Show = None,
    count: Annotated[int | None, typer.Option("--count", "-n", min=1, help="Stop after this many rows.")] = None,
    final: Final = False,
    format: FormatOption = None,
    history_wait: Annotated[
        float, typer.Option(envvar="HEADRACE_HISTORY_WAIT", min=0, help="As for a worker, in seconds.")
    ] = HISTORY_WAIT_MS / 1000,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Try a topology on live topics, and print its results. Nothing is written to Kafka, Redis or a database.

    It follows the topics until Ctrl-C. Exits with 3 if some records could not be used.
    """
    topology = load(file, imports, topic_prefix)
    printer, rejections = printer_for(format), Rejections()
    results = Results(topology, printer, final=final)
    # A file with no results yet, such as `infer` prints, shows what it reads.
    shown = show or results.usual_streams() or list(topology.views)
    shown = shown or [name for name, stream in topology.streams.items() if stream.sources]
    settings = Settings(
        topology.name, topic_prefix, start=start_choice(start), history_wait_ms=round(history_wait * 1000)
    )
    with concealing(topology.variables):
        kafka = Browser(options.connection(brokers, kafka_config, kafka_options))
        watch(topology, shown, kafka, settings, results, rejections, follows=not no_follow, most_rows=count)
    rejections.exit_if_any()
