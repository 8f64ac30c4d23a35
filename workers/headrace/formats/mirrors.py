"""The other end of a topic: what writes records that a source reads, and what reads those that a sink writes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from headrace.errors import HeadraceError
from headrace.formats.codec import Decoder, Encoder, Outgoing, decoder, encoder
from headrace.formats.events import Event
from headrace.formats.options import Options
from headrace.formats.tombstones import record_fields
from headrace.functions.values import printable
from headrace.plan.model import Mapper, Sink, Source, Stream
from headrace.rows import Row

_BOTH_WAYS = ("enclosing.element", "delimiter", "new.line.character", "event.grouping.enabled", "record.name")
_DOTTED = re.compile(r"(\$\.)?(?P<names>[\w-]+(\.[\w-]+)*)")


def _shared(options: Options, also: Collection[str] = ()) -> dict[str, str]:
    names = (*_BOTH_WAYS, "schema.def", *also)
    return {name: v for name, v in options.values.items() if name in names or name.startswith("schema.registry")}


class SourceWriter:
    """Writes for the first topic of a stream's first source. Records are keyed as that source expects."""

    def __init__(self, stream: Stream, topic_prefix: str) -> None:
        self._stream, self._source, self._topic_prefix = stream, stream.sources[0], topic_prefix
        self.topic = self._source.topics[0]

    @cached_property
    def _encoder(self) -> Encoder:
        return _encoder_for(self._stream, self._source, self._topic_prefix)

    def records(self, event: Event) -> list[Outgoing]:
        """Raises `BadRecord` if any row can't be written."""
        if event.rows is None:
            return [Outgoing((), None, _key_bytes(event.key))]
        if self._source.deletes_by:
            records = [self._for_table(row) for row in event.rows]
        else:
            records = list(self._encoder.encode(event.rows, _key_bytes(event.key)))
        for record in records:
            if record.error:
                raise record.error
        return records

    def unchecked(self, event: Event) -> list[Outgoing]:
        """For an event whose rows each hold a record's value."""
        return [Outgoing((), row[0], _key_bytes(event.key)) for row in event.rows or ()]

    def _for_table(self, row: Row) -> Outgoing:
        """A row and its tombstone must have the same key, or compaction would keep the row."""
        fields = self._stream.fields
        members = {fields[i].name: printable(row[i], fields[i].type) for i in self._source.deletes_by}
        key = _key_bytes(members if len(members) > 1 else next(iter(members.values())))
        if row[-1]:
            return Outgoing([row], None, key)
        record = next(self._encoder.encode([row]))
        return record if record.key is not None else record._replace(key=key)


def _key_bytes(key: Any) -> bytes | None:
    if key is None:
        return None
    return key.encode(errors="surrogateescape") if isinstance(key, str) else msgspec.json.encode(key)


def _encoder_for(stream: Stream, source: Source, topic_prefix: str) -> Encoder:
    fields = tuple(record_fields(stream, source))
    options = Options(source, fields)
    mapped, placing = _shared(options, also=("schema.id",)), {}
    paths = {field.name: source.mapper.attributes.get(field.name) for field in fields}
    if source.key is not None:
        placing["key"] = fields[source.key].name
    for name, path in source.mapper.attributes.items():
        if path.startswith("trp:"):
            del paths[name]
            part = path.removeprefix("trp:")
            if part not in ("topic", "partition", "offset", "timestamp", "event.timestamp"):
                placing["key" if part == "key" else f"headers.{part.removeprefix('header.')}"] = f"{{{{{name}}}}}"
    if source.mapper.type == "avro" and len(paths) < len(fields) and "schema.def" not in mapped:
        from headrace.formats.avro.schemas import derived_schema

        in_value = [field for field in fields if field.name in paths]
        mapped["schema.def"] = msgspec.json.encode(derived_schema(Options(source, in_value))).decode()
    if source.mapper.type in ("json", "csv"):
        mapped["event.grouping.enabled"] = "true"
    if options.flag("header.present", False):
        mapped["header"] = "true"
    payload = _payload(stream.name, source.mapper.type, paths) if source.mapper.attributes else None
    sink = Sink("kafka", source.topics[0], Mapper(source.mapper.type, False, mapped, {}, payload), placing)
    return encoder(replace(stream, fields=fields), sink, topic_prefix)


def _payload(stream: str, format: str, paths: Mapping[str, str | None]) -> str | dict[str, str] | None:
    if format == "csv":
        return {name: path or str(column) for column, (name, path) in enumerate(paths.items())}
    if format != "json" and not any(paths.values()):
        return None
    document: dict[str, Any] = {}
    for name, path in paths.items():
        dotted, inner = _DOTTED.fullmatch(path or name), document
        *parents, last = dotted["names"].split(".") if dotted else [""]
        for parent in parents:
            inner = inner.setdefault(parent, {}) if isinstance(inner, dict) else inner
        if format == "text" or not dotted or not isinstance(inner, dict) or last in inner:
            hint = "write the record yourself, and pass --raw"
            raise HeadraceError(f"no record for `{stream}` can be made from the path `{path}`", hint)
        inner[last] = msgspec.Raw(f" {{{{{name}}}}} ".encode())
    return msgspec.json.encode(document).decode()


def decoder_for(stream: Stream, sink: Sink) -> Decoder | None:
    """None for a template, whose fields can't be told apart again."""
    if isinstance(sink.mapper.payload, str):
        return None
    options = Options(sink, stream.fields)
    mapped = _shared(options)
    if options.flag("header", False):
        mapped["header.present"] = "true"
    if sink.mapper.payload or sink.mapper.type == "avro":
        mapped[f"fail.on.{'missing' if sink.mapper.type == 'avro' else 'unknown'}.attribute"] = "false"
    # A field that a CSV payload leaves out is given a column that no record has.
    columns = {f.name: sink.mapper.payload.get(f.name, "9999") for f in stream.fields} if sink.mapper.payload else {}
    return decoder(stream, Source((sink.topic,), Mapper(sink.mapper.type, True, mapped, columns)))
