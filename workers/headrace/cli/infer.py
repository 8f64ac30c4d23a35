"""`headrace infer`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.registry_options import RegistryOptions, RegistrySettings, RegistryUrl
from headrace.cli.shared import counted, warn
from headrace.connectors.kafka.browser import Browser
from headrace.connectors.registry.client import Definition
from headrace.discovery.inference import Wishes, infer
from headrace.discovery.sampling import DEFAULT_RECORDS, sample
from headrace.discovery.source import is_writable
from headrace.errors import HeadraceError
from headrace.runtime.names import Names


def command(
    topic: Annotated[str, typer.Argument(metavar="TOPIC", help="Without --topic-prefix.")],
    brokers: options.Brokers,
    topic_prefix: options.TopicPrefix = "",
    name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="By default the topic's name.")] = None,
    table: Annotated[bool, typer.Option("--table", help="Define a table, with the last row of each key.")] = False,
    time: Annotated[str | None, typer.Option(metavar="FIELD", help="The field with each event's time.")] = None,
    records: Annotated[int, typer.Option("--sample", min=1, help="How many records to judge by.")] = DEFAULT_RECORDS,
    registry: RegistryUrl = None,
    registry_options: RegistryOptions = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .avsc or .proto file, for records that name no schema.")
    ] = None,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
) -> None:
    """Print a CREATE SOURCE that reads a topic, judged by its oldest and newest records."""
    if name is not None and not is_writable(name):
        raise typer.BadParameter("a stream can't have this name", param_hint="--as")
    wishes = Wishes(schema=_definition(schema) if schema else None, as_table=table, time=time)
    kafka = Browser(options.connection(brokers, kafka_config, kafka_options))
    print(
        definition_of(kafka, topic_prefix, topic, name, RegistrySettings(registry, registry_options), wishes, records)
    )


def definition_of(
    kafka: Browser,
    prefix: str,
    topic: str,
    name: str | None,
    registry: RegistrySettings,
    wishes: Wishes,
    most_records: int = DEFAULT_RECORDS,
) -> str:
    """Its notes go to standard error."""
    full_name = Names("", prefix).topic(topic)
    records = sample(kafka, full_name, most_records)
    inferred = infer(full_name, records, replace(wishes, registry=registry.used))
    written = {key: value for name, value in registry.written.items() for key in (name, f"key.{name}")}
    written = {key: value for key, value in written.items() if key in inferred.options}
    for note in (f"{inferred.format}, judged by {counted(len(records), 'record')}", *inferred.notes):
        print(f"note: {note}", file=sys.stderr)
    for warning in inferred.warnings:
        warn(warning)
    for variable in registry.unset if written else ():
        warn(f"a secret is not printed: set {variable} to it")
    return inferred.text(name or topic, topic, written)


def _definition(file: Path) -> Definition:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise HeadraceError(f"{file} is not UTF-8 text") from None
    if '"""' in text or "${" in text:
        raise HeadraceError(f'{file} holds `"""` or `${{`, which a topology\'s string can\'t', "take that out of it")
    return Definition("AVRO" if text.lstrip().startswith(("{", "[", '"')) else "PROTOBUF", text)
