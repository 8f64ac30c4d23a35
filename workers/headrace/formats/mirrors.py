"""The other end of a topic: what writes records that a source reads, and what reads those that a sink writes."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any, Final

from headrace.errors import HeadraceError
from headrace.formats.codec import Decoder, Encoder, Outgoing, decoder, encoder
from headrace.formats.events import Event
from headrace.formats.fields import from_anything
from headrace.formats.json_text import to_json
from headrace.formats.keys import KEY_TYPES, WIDTHS, key_fields, key_format
from headrace.formats.options import Options
from headrace.formats.printing import json_writer, text_writer
from headrace.formats.protocol import format_of
from headrace.formats.tombstones import record_fields
from headrace.formats.transport import PLACES, PREFIX
from headrace.plan.expressions import Field, Type
from headrace.plan.model import Mapper, Sink, Source, Stream
from headrace.rows import Row

_BOTH_WAYS: Final = (
    *("enclosing.element", "delimiter", "new.line.character", "event.grouping.enabled", "escape.formulas"),
    *("record.name", "schema.def", "key.format"),
)
_OF_SCHEMAS: Final = ("schema.registry", "key.schema.", "key.record.")


def _shared(options: Options, also: Collection[str] = ()) -> dict[str, str]:
    names = (*_BOTH_WAYS, *also)
    return {name: v for name, v in options.values.items() if name in names or name.startswith(_OF_SCHEMAS)}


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
            return [Outgoing((), None, self._given_key(event.key))]
        if self._source.deletes_by:
            records = [self._for_table(row) for row in event.rows]
        else:
            records = list(self._encoder.encode(event.rows, self._given_key(event.key)))
        for record in records:
            if record.error:
                raise record.error
        return records

    def unchecked(self, event: Event) -> list[Outgoing]:
        """For an event whose rows each hold a record's value."""
        return [Outgoing((), row[0], self._given_key(event.key)) for row in event.rows or ()]

    def _for_table(self, row: Row) -> Outgoing:
        """A row and its tombstone must have the same key, or compaction would keep the row."""
        own = self._encoder.key and self._encoder.key(row)
        key = _primary_key(self._stream, self._source, row) if own is None else own
        return Outgoing([row], None, key) if row[-1] else next(self._encoder.encode([row]))._replace(key=key)

    def _given_key(self, key: Any) -> bytes | None:
        if key is None:
            return None
        if (format := key_format(Options(self._source, ()))) in WIDTHS:
            number: int = from_anything(Field("the key", KEY_TYPES[format]))(key) or 0
            return number.to_bytes(WIDTHS[format], signed=True)
        return key.encode(errors="surrogateescape") if isinstance(key, str) else to_json(key)


def _primary_key(stream: Stream, source: Source, row: Row) -> bytes:
    """Its text, or a JSON object if it has several fields or would be taken for JSON."""
    (first, *others), fields = source.deletes_by, stream.fields
    if not others and fields[first].type is Type.BYTES:
        return bytes(row[first])
    text = text_writer(fields[first].type)(row[first])
    if not others and text.isprintable() and not text.lstrip().startswith(("{", '"')):
        return text.encode()
    members = Type.struct((fields[i].name, fields[i].type) for i in source.deletes_by)
    return json_writer(members)([row[i] for i in source.deletes_by]).encode()


def _placing(source: Source, options: Options) -> dict[str, str]:
    """The sink's options that put fields where the source looks for them, in the key and the headers."""
    fields, format = options.fields, key_format(options)
    placing = {}
    if listed := options.get("key.fields"):
        placing["key.fields"] = listed
    elif source.key is not None:
        placing["key"] = fields[source.key].name
    elif format and source.deletes_by:
        placing["key"] = ",".join(fields[i].name for i in source.deletes_by)
    for name, path in source.mapper.attributes.items():
        if not path.startswith(PREFIX) or (part := path.removeprefix(PREFIX)) in PLACES:
            continue
        if format and part.startswith("key."):
            if part != f"key.{name}":
                raise HeadraceError(f"no key can be made from the path `{path}`", "name the field as the key does")
            placing["key.fields"] = ",".join(filter(None, [placing.pop("key.fields", ""), name]))
            placing.pop("key", None)
        else:
            placing["key" if part == "key" else f"headers.{part.removeprefix('header.')}"] = f"{{{{{name}}}}}"
    return placing


def _encoder_for(stream: Stream, source: Source, topic_prefix: str) -> Encoder:
    fields = tuple(record_fields(stream, source))
    options = Options(source, fields)
    format, attributes, placing = options.format, source.mapper.attributes, _placing(source, options)
    mapped = _shared(options, also=("schema.id", "schema.version", "schema.subject"))
    if not placing.keys() & {"key", "key.fields"}:
        mapped = {name: value for name, value in mapped.items() if not name.startswith("key.")}
        if format_of(options).columns is None or format == "json":
            mapped = {name: value for name, value in mapped.items() if not name.startswith("schema.")}
    if format == "debezium":
        mapped = {name: value for name, value in mapped.items() if name.startswith("key.")}
    if format in ("json", "csv", "xml"):
        mapped["event.grouping.enabled"] = "true"
    if options.flag("header.present", False):
        mapped["header"] = "true"
    in_key = key_fields(options)
    in_value = [
        i for i, f in enumerate(fields) if i not in in_key and not attributes.get(f.name, "").startswith(PREFIX)
    ]
    options.fields = [fields[i] for i in in_value]
    payload = None
    if any(paths := [attributes.get(field.name) for field in options.fields]):
        if (payload := format_of(options).payload(options, paths)) is None:
            hint = "write the record yourself, and pass --raw"
            raise HeadraceError(f"no record for `{stream.name}` can be made from the paths of its mapping", hint)
        if format == "xml":
            mapped.pop("enclosing.element", None)
            mapped["event.grouping.enabled"] = "false"
    placing |= {name: mapped.pop(name) for name in list(mapped) if name.startswith("key.")}
    sink = Sink("kafka", source.topics[0], Mapper(format, False, mapped, {}, payload), placing)
    return encoder(
        replace(stream, fields=fields), sink, topic_prefix, None if len(in_value) == len(fields) else in_value
    )


def decoder_for(stream: Stream, sink: Sink) -> Decoder | None:
    """None for a template, whose fields can't be told apart again."""
    if isinstance(sink.mapper.payload, str):
        return None
    options = Options(sink, stream.fields)
    mapped = _shared(options)
    placing = {name: mapped.pop(name) for name in list(mapped) if name.startswith("key.")}
    if options.flag("header", False):
        mapped["header.present"] = "true"
    if sink.mapper.payload or format_of(options).columns:
        mapped[f"fail.on.{'unknown' if sink.mapper.payload else 'missing'}.attribute"] = "false"
    if options.format == "xml":
        mapped["enclosing.element"] = "/*"
    if placing.get("key.format") in ("avro", "protobuf") and not any("schema" in name for name in (*placing, *mapped)):
        placing = {}
    # A field that a CSV payload leaves out is given a column that no record has.
    columns = {f.name: sink.mapper.payload.get(f.name, "9999") for f in stream.fields} if sink.mapper.payload else {}
    mapper = Mapper(options.format, True, mapped, columns)
    return decoder(stream, Source((sink.topic,), mapper, options=placing))
