"""`headrace send`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Annotated, Any, Final

import typer

from headrace.cli import cluster_options as options
from headrace.cli import inputs
from headrace.cli.progress import with_progress
from headrace.cli.shared import Imports, TopologyFile, counted, load
from headrace.connectors.files import json_lines
from headrace.connectors.files.inputs import Inputs
from headrace.connectors.files.reading import lines
from headrace.connectors.kafka.log import BY_KEY
from headrace.connectors.kafka.topics import Sender, Topics
from headrace.errors import RowError
from headrace.formats.events import Event, Shapes, find_stream
from headrace.formats.mirrors import SourceWriter
from headrace.plan.model import Stream, Topology
from headrace.plan.secrets import concealing
from headrace.runtime.letter import header_bytes
from headrace.runtime.names import Names, stream_spec
from headrace.runtime.settings import DEFAULT_SLOTS, wall_clock_ms

_RECORD_OVERHEAD_BYTES: Final = 100


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    stream: Annotated[
        str | None, typer.Argument(metavar="STREAM", help="A source, or a table that a topic feeds.")
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="A row as JSON, an array of rows, or null for a tombstone. By default, the lines of standard input.",
        ),
    ] = None,
    specs: Annotated[list[str] | None, typer.Option("--input", "-i", metavar="FILE", help=inputs.INPUT_HELP)] = None,
    key: Annotated[str | None, typer.Option(help="The key of records whose source takes none from a field.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Send each DATA or line as it is, unchecked.")] = False,
    now: Annotated[bool, typer.Option("--now", help="Stamp records with the present time, not the file's.")] = False,
    topic_prefix: options.TopicPrefix = "",
    partitions: Annotated[
        int, typer.Option(min=1, envvar="HEADRACE_PARTITIONS", help="For a topic that must be created.")
    ] = DEFAULT_SLOTS,
    time_column: inputs.TimeColumn = None,
    time_unit: inputs.TimeUnit = None,
    date_order: inputs.DateOrder = None,
    zone: inputs.Zone = "UTC",
    decimal: inputs.Decimal = None,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Write events to a stream's topic, in the format that its source reads.

    \b
      headrace send topology.sql Orders '{"shop": "quay", "amount": 4}'
      headrace send topology.sql --input events.jsonl

    Exits with 3 if some events could not be used. The others are sent.
    """
    if bool(stream) == bool(specs) or (raw and specs):
        raise typer.BadParameter("give either a STREAM with its data, or --input without --raw")
    rejections = inputs.Rejections()
    reading = inputs.reading(rejections, time_column, date_order, zone, decimal, time_unit)
    topology = load(file, imports, topic_prefix)
    with concealing(topology.variables), ExitStack() as opened:
        name = _source_stream(topology, stream).name if stream else ""
        files = opened.enter_context(Inputs(specs or (), topology, reading))
        topics = Topics(options.connection(brokers, kafka_config, kafka_options), topology.name)
        outbox = _Outbox(topology, topics, Names(topology.name, topic_prefix), partitions)
        where = "the arguments" if data else "standard input"
        if raw:
            events = _unchecked(name, data, where)
        elif stream:
            shapes = Shapes(topology, reading.time_ms)
            events = json_lines.read_events(data or _stdin(), where, shapes, shapes[name], reading)
        else:
            events = with_progress(files.events(), files.fraction_read)
        try:
            for event in events:
                event.key = key if event.key is None else event.key
                event.time_ms = None if now else event.time_ms
                try:
                    outbox.send(event, raw=raw)
                except RowError as error:
                    rejections(event.file, event.line, error)
        finally:
            outbox.finish()
    rejections.exit_if_any()


def _source_stream(topology: Topology, name: str) -> Stream:
    if not (stream := find_stream(topology, name)).sources:
        sources = ", ".join(one.name.removesuffix(".feed") for one in topology.streams.values() if one.sources)
        raise RowError(f"no topic feeds `{name}`", f"the sources are {sources or 'none'}")
    return stream


def _stdin() -> Iterator[str]:
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False) as text:
        yield from lines(text, "standard input")


def _unchecked(stream: str, data: Sequence[str] | None, where: str) -> Iterator[Event]:
    """Each has one row, which holds the record's value."""
    texts = data or (line.removesuffix("\n") for line in _stdin())
    for number, text in enumerate(texts, 1):
        yield Event(stream, None, [(text.encode(errors="surrogateescape"),)], None, where, number)


class _Outbox:
    def __init__(self, topology: Topology, topics: Topics, names: Names, partitions: int) -> None:
        self._topology, self._admin, self._names, self._partitions = topology, topics.admin, names, partitions
        self._sender = Sender(topics.connection)
        self._writers: dict[str, SourceWriter] = {}
        self._limits_bytes: dict[str, int] = {}
        self._retention_ms: dict[str, int | None] = {}

    def send(self, event: Event, *, raw: bool) -> None:
        if event.stream is None:
            return
        if event.stream not in self._writers:
            self._writers[event.stream] = SourceWriter(_source_stream(self._topology, event.stream), self._names.prefix)
        writer = self._writers[event.stream]
        records = writer.unchecked(event) if raw else writer.records(event)
        topic = self._names.topic(writer.topic)
        limit_bytes = self._limit_bytes(topic)
        for record in records:
            size_bytes = (
                len(record.key or b"") + len(record.value or b"") + sum(map(header_bytes, record.headers or ()))
            )
            if size_bytes > limit_bytes:
                raise RowError(f"the record has {size_bytes:,} bytes, and {topic} takes at most {limit_bytes:,}")
        # Kafka's client takes a timestamp of 0 to mean the present.
        time_ms = wall_clock_ms() if event.time_ms is None else max(event.time_ms, 1)
        if (kept_ms := self._retention_ms[topic]) is not None and time_ms < wall_clock_ms() - kept_ms:
            message = f"the event is older than the retention.ms of {topic}, so Kafka would delete it"
            raise RowError(message, "raise that setting, or pass --now")
        for record in records:
            # Spread over partitions, keyless records of one millisecond would lose their order.
            placing: dict[str, Any] = {"partition": 0 if record.key is None else BY_KEY, "timestamp": time_ms}
            self._sender.send(topic, key=record.key, value=record.value, headers=record.headers or [], **placing)

    def _limit_bytes(self, topic: str) -> int:
        if topic not in self._limits_bytes:
            if not self._admin.describe_topics([topic]):
                self._admin.create_topics([stream_spec(topic, self._partitions)])
                print(f"created the topic {topic} with {counted(self._partitions, 'partition')}", file=sys.stderr)
            found = self._admin.describe_topics([topic])[topic]
            self._limits_bytes[topic] = found.max_record_bytes - _RECORD_OVERHEAD_BYTES
            self._retention_ms[topic] = found.retention_ms
        return self._limits_bytes[topic]

    def finish(self) -> None:
        try:
            self._sender.flush()
        finally:
            topics = f" to {', '.join(self._limits_bytes)}" if self._limits_bytes else ""
            print(f"sent {counted(self._sender.delivered, 'record')}{topics}", file=sys.stderr)
