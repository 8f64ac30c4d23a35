"""`headrace rescale`."""

from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.deployed import deployed
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.deployment.description import MOST_SLOTS
from headrace.deployment.rescale import rescale
from headrace.plan.distribute import split
from headrace.runtime.settings import Settings
from headrace.service.logs import configure_logs


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    redis: options.RedisUrl,
    partitions: Annotated[int, typer.Option(min=1, max=MOST_SLOTS, help="The new number of slots.")],
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    max_ahead: Annotated[int, typer.Option(min=0, envvar="HEADRACE_MAX_AHEAD", help="As the workers have it.")] = 600,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Move a stopped app's state to another number of slots.

    If it is interrupted, nothing is lost: run it again, with this number or the old one.
    """
    topology = load(file, imports, topic_prefix)
    settings = Settings(name or topology.name, topic_prefix, max_ahead_ms=max_ahead * 1000)
    configure_logs("text", "info")
    with deployed(topology, settings, options.connection(brokers, kafka_config, kafka_options), redis) as app:
        rescale(app, split(topology), partitions)
