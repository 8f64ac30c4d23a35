"""Records to rows and back. Building a decoder or an encoder checks its options and reaches no service."""

from collections.abc import Iterable, Sequence

from headrace.formats.decoder import Decoder
from headrace.formats.encoder import Encoder, Outgoing
from headrace.formats.keys import KEY_TYPES, key_format
from headrace.formats.options import Options
from headrace.formats.protocol import format_of
from headrace.formats.records import BadRecord, Cause, Record
from headrace.formats.tombstones import record_fields
from headrace.plan.expressions import Field
from headrace.plan.model import Sink, Source, Stream
from headrace.plan.physical import Reading

__all__ = ["BadRecord", "Cause", "Decoder", "Encoder", "Outgoing", "Record", "check_formats", "decoder", "encoder"]


def decoder(stream: Stream, source: Source, reading: Reading | None = None) -> Decoder:
    options = Options(source, record_fields(stream, source))
    options.primary_key = [stream.fields[position].name for position in source.deletes_by]
    return Decoder(options, source, reading or Reading())


def encoder(stream: Stream, sink: Sink, topic_prefix: str = "", in_value: Sequence[int] | None = None) -> Encoder:
    """The prefix is needed because a Schema Registry files schemas under the topic's full name."""
    options = Options(sink, stream.fields)
    options.values = {
        "schema.subject": f"{topic_prefix}{sink.topic}-value",
        "default.name": stream.name,
        **options.values,
    }
    return Encoder(options, f"{topic_prefix}{sink.topic}-key", in_value)


def columns(endpoint: Source | Sink, topic_prefix: str = "") -> list[Field]:
    """Those that the value's schema describes, after any that only the key's has. This may ask the registry."""
    topic = topic_prefix + (endpoint.topics[0] if isinstance(endpoint, Source) else endpoint.topic)
    options = Options(endpoint, ())
    in_value = _described(options, f"{topic}-value")
    listed = [name.strip() for name in (options.get("key.fields") or "").split(",") if name.strip()]
    wanted = [name for name in listed if all(field.name != name for field in in_value)]
    if not wanted or not (format := key_format(options)):
        return in_value
    if format in KEY_TYPES:
        return [Field(wanted[0], KEY_TYPES[format]), *in_value]
    in_key = _described(options.for_key(format, ()), f"{topic}-key")
    if len(in_key) == len(listed) == 1:
        return [Field(wanted[0], in_key[0].type), *in_value]
    return [field for field in in_key if field.name in wanted] + in_value


def _described(options: Options, subject: str) -> list[Field]:
    options.values.setdefault("schema.subject", subject)
    if (describe := format_of(options).columns) is None:
        hint = "list them, or name a schema in avro, protobuf or json-schema"
        raise options.error(f"{options.format} has no schema to take the columns from", hint)
    try:
        fields = list(describe(options))
    except ValueError as error:
        raise options.error(f"the schema can't be turned into columns: {error}", "list those that you need") from None
    if not fields:
        raise options.error("the schema describes no column", "list the columns")
    return fields


def check_formats(streams: Iterable[Stream]) -> None:
    """Raise `ProgramError` for the first source or sink whose mapping can't work."""
    for stream in streams:
        for source in stream.sources:
            decoder(stream, source)
        for sink in stream.sinks:
            encoder(stream, sink)
