"""`headrace tail`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any

import msgspec
import typer

from headrace.cli import cluster_options as options
from headrace.cli.shared import Imports, TopologyFile, load, warn
from headrace.connectors.kafka.topics import Topics
from headrace.errors import HeadraceError
from headrace.formats import codec
from headrace.formats.events import find_stream, line_writer
from headrace.formats.json_text import to_json
from headrace.formats.meanings import as_sent
from headrace.formats.mirrors import decoder_for
from headrace.formats.records import BadRecord, Record, headers_of, readable
from headrace.formats.tombstones import record_fields
from headrace.plan.model import Stream
from headrace.plan.secrets import concealing
from headrace.plan.views.outputs import written_streams
from headrace.runtime.names import Names


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    streams: Annotated[
        list[str] | None, typer.Argument(metavar="STREAM", help="Sinks or sources. By default, every sink.")
    ] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with what the topics already hold.")] = False,
    no_follow: Annotated[bool, typer.Option("--no-follow", help="Print what the topics hold, then stop.")] = False,
    count: Annotated[int | None, typer.Option("--count", "-n", min=1, help="Stop after this many lines.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print each record's place, key, value and headers.")] = False,
    topic_prefix: options.TopicPrefix = "",
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Print the rows of streams on Kafka as they are committed.

    Whatever their format, they look as `headrace run` prints them. They keep their order within a partition only.
    """
    topology = load(file, imports, topic_prefix)
    with concealing(topology.variables):
        chosen = [find_stream(topology, name) for name in dict.fromkeys(streams or ())]
        chosen = chosen or [one for one in topology.streams.values() if any(s.type == "kafka" for s in one.sinks)]
        if not chosen:
            raise HeadraceError(f"{file} has no sink on Kafka", "name a source to watch")
        names = Names(topology.name, topic_prefix)
        views: dict[str, list[_View]] = {}
        written = {stream.name: stream for stream in written_streams(topology)}
        for stream in (written[one.name] for one in chosen):
            for topic, decoder in _topics_of(stream):
                views.setdefault(names.topic(topic), []).append(_View(stream, None if raw else decoder))
        topics = Topics(options.connection(brokers, kafka_config, kafka_options), topology.name)
        records = topics.read(views) if no_follow else _follow(topics, list(views), from_start)
        lines = (line for record in records for view in views[record.topic()] for line in view.lines(record))
        for line in islice(lines, count):
            print(line, end="", flush=not no_follow)


def _topics_of(stream: Stream) -> list[tuple[str, codec.Decoder | None]]:
    """Every sink of a stream carries all its rows, so one is enough, and one that can be read back is better."""
    if sinks := [(sink.topic, decoder_for(stream, sink)) for sink in stream.sinks if sink.type == "kafka"]:
        return [min(sinks, key=lambda sink: sink[1] is None)]
    if not stream.sources:
        hint = "give it a sink, or watch it on files with `headrace run --show`"
        raise HeadraceError(f"`{stream.name}` has no topic", hint)
    return [(topic, codec.decoder(stream, source)) for source in stream.sources for topic in source.topics]


def _follow(topics: Topics, names: list[str], from_start: bool) -> Iterator[Record]:
    partitions = topics.partitions(names)
    start = topics.admin.start_offsets(partitions) if from_start else topics.admin.end_offsets(partitions)
    print(f"watching {', '.join(names)}; Ctrl-C stops", file=sys.stderr, flush=True)
    return topics.follow(start)


class _View:
    """Without a decoder, records are shown as they are."""

    def __init__(self, stream: Stream, decoder: codec.Decoder | None) -> None:
        self._name, self._decoder = stream.name.removesuffix(".feed"), decoder
        fields = tuple(record_fields(stream, next(iter(stream.sources), None)))
        self._line = line_writer(replace(stream, name=self._name, fields=fields))

    def lines(self, record: Record) -> Iterable[str]:
        if self._decoder is None:
            place = {"topic": record.topic(), "partition": record.partition(), "offset": record.offset()}
            headers = [[name, readable(data)] for name, data in headers_of(record)]
            return [self._json(record, **place, value=readable(record.value()), headers=headers)]
        if record.value() is None:
            return [self._json(record, data=None)]
        try:
            return map(self._line, self._decoder.decode(record) or ())
        except BadRecord as error:
            warn(f"{record.topic()} partition {record.partition()} offset {record.offset()}: {error.message}")
            return ()

    def _json(self, record: Record, **members: Any) -> str:
        line = {"stream": self._name, "time": record.timestamp()[1], "key": self._key(record.key()), **members}
        return to_json(line).decode() + "\n"

    def _key(self, key: bytes | None) -> Any:
        if key is not None and self._decoder and self._decoder.read_key:
            with suppress(BadRecord, ValueError, TypeError):
                return msgspec.Raw(to_json(as_sent(self._decoder.read_key(key))))
        return readable(key)
