"""`headrace topics`."""

import sys
from typing import Annotated, Final

import typer

from headrace.cli import cluster_options as options
from headrace.cli.output import Format, FormatOption, Shown, chosen_format, printer_for
from headrace.cli.output.printer import time_text
from headrace.cli.output.table import Columns
from headrace.cli.registry_options import RegistryOptions, RegistrySettings, RegistryUrl
from headrace.cli.shared import size_text
from headrace.connectors.kafka.browser import Browser
from headrace.discovery.overview import TopicFigures, is_internal, survey
from headrace.discovery.registered import registry_for
from headrace.functions.instants import MAX_US
from headrace.plan.expressions import Field, Type

_FIELDS: Final = (
    Field("topic", Type.STRING),
    Field("partitions", Type.INT),
    Field("records", Type.LONG),
    Field("bytes", Type.LONG),
    Field("records_per_s", Type.DOUBLE),
    Field("newest", Type.TIMESTAMP),
    Field("format", Type.STRING),
)


def command(
    brokers: options.Brokers,
    part: Annotated[str, typer.Argument(metavar="[TEXT]", help="List only the topics whose name holds this.")] = "",
    topic_prefix: Annotated[
        str, typer.Option(envvar="HEADRACE_TOPIC_PREFIX", help="List only the topics with this prefix, and without it.")
    ] = "",
    everything: Annotated[bool, typer.Option("--all", help="Also list Kafka's and Headrace's own topics.")] = False,
    format: FormatOption = None,
    registry: RegistryUrl = None,
    registry_options: RegistryOptions = None,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
) -> None:
    """List the topics, with their size, rate and likely format."""
    kafka = Browser(options.connection(brokers, kafka_config, kafka_options))
    print_topics(kafka, topic_prefix, part, RegistrySettings(registry, registry_options), format, everything=everything)


def print_topics(
    kafka: Browser, prefix: str, part: str, registry: RegistrySettings, format: Format | None, *, everything: bool
) -> None:
    counts = kafka.partition_counts()
    wanted = {
        name: count
        for name, count in counts.items()
        if name.startswith(prefix) and part.lower() in name.lower() and (everything or not is_internal(name, counts))
    }
    if not wanted:
        print(f"there is no {'such ' * bool(prefix or part)}topic at {kafka.brokers}", file=sys.stderr)
        return
    topics = survey(kafka, wanted, registry_for(registry.used))
    if chosen_format(format) is Format.table:
        headings = "topic", "partitions", "records", "size", "a second", "newest", "format"
        columns = Columns(headings, [field.type.kind in ("int", "long", "double") for field in _FIELDS])
        print("\n".join(columns.lines([_cells(one, prefix) for one in topics], with_headings=True)))
        return
    printer = printer_for(format)
    printer.writer(Shown(_FIELDS))([_row(one, prefix) for one in topics])
    printer.finish()


def _row(topic: TopicFigures, prefix: str) -> tuple[object, ...]:
    rate = topic.records_per_s and round(topic.records_per_s, 2)
    newest_us = topic.newest_ms and min(topic.newest_ms * 1000, MAX_US)
    return (
        topic.name.removeprefix(prefix),
        topic.partitions,
        topic.records,
        topic.size_bytes,
        rate,
        newest_us,
        topic.format,
        0,
    )


def _cells(topic: TopicFigures, prefix: str) -> list[str]:
    start = [topic.name.removeprefix(prefix), str(topic.partitions)]
    if topic.records is None or topic.records_per_s is None:
        return [*start, "-", "-", "-", "-", "can't be read"]
    rate = f"{topic.records_per_s:,.{0 if topic.records_per_s >= 10 or not topic.records_per_s else 2}f}"
    newest = "-" if topic.newest_ms is None else time_text(topic.newest_ms // 1000 * 1000)
    return [*start, f"{topic.records:,}", size_text(topic.size_bytes), rate, newest, topic.format or "-"]
