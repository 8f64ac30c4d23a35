"""The options of the commands that reach a cluster."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from headrace.connectors.kafka.config import Connection, read_options

Brokers = Annotated[
    str, typer.Option(metavar="HOST:PORT", envvar="HEADRACE_BROKERS", help="Kafka brokers, with commas between them.")
]
RedisUrl = Annotated[
    str,
    typer.Option(
        "--redis",
        metavar="URL",
        envvar="HEADRACE_REDIS",
        help="redis://HOST:PORT of a server or any node of a cluster, or redis+sentinel://HOST:PORT/PRIMARY. "
        "rediss for TLS.",
    ),
]
AppName = Annotated[
    str | None,
    typer.Option(
        "--name",
        envvar="HEADRACE_NAME",
        help="Names the group, the internal topics and the Redis keys. By default @App:name, else the file's stem.",
    ),
]
TopicPrefix = Annotated[str, typer.Option(envvar="HEADRACE_TOPIC_PREFIX", help="Put before the name of every topic.")]
KafkaOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--kafka-option",
        "-X",
        metavar="NAME=VALUE",
        envvar="HEADRACE_KAFKA_OPTION",
        help="A librdkafka setting. May be repeated. Give secrets as variables, such as HEADRACE_KAFKA_SASL_PASSWORD.",
    ),
]
KafkaConfig = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", envvar="HEADRACE_KAFKA_CONFIG", help="librdkafka settings, a NAME=VALUE on each line."
    ),
]


def connection(brokers: str, kafka_config: Path | None, kafka_options: Sequence[str] | None) -> Connection:
    return Connection(brokers, read_options(kafka_config, os.environ, kafka_options or ()))
