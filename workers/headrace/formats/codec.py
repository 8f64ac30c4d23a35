"""Records to rows and back. Building a decoder or an encoder checks its options and reaches no service."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any, Final

from headrace.errors import did_you_mean
from headrace.formats.decoder import Decoder
from headrace.formats.encoder import Encoder, Outgoing
from headrace.formats.options import Options
from headrace.formats.records import BadRecord, Cause, Record
from headrace.formats.tombstones import record_fields
from headrace.plan.model import Sink, Source, Stream

__all__ = ["BadRecord", "Cause", "Decoder", "Encoder", "Outgoing", "Record", "check_formats", "decoder", "encoder"]

# Each has `reader(options, paths)` and `writer(options)`, and is imported only when a topology uses it.
_MODULES: Final = ("json", "avro", "csv", "text")


def _format(options: Options) -> Any:
    name = options.mapper.type
    if name.lower() not in _MODULES:
        hint = did_you_mean(name, _MODULES) or "the mappers are json, avro, csv and text"
        raise options.error(f"the mapper `{name}` is not supported", hint)
    return import_module(f"headrace.formats.{name.lower()}.mapper")


def decoder(stream: Stream, source: Source) -> Decoder:
    options = Options(source, record_fields(stream, source))
    return Decoder(options, source, _format(options))


def encoder(stream: Stream, sink: Sink, topic_prefix: str = "") -> Encoder:
    """The prefix is needed because a Schema Registry files schemas under the topic's full name."""
    options = Options(sink, stream.fields)
    options.values.setdefault("schema.subject", f"{topic_prefix}{sink.topic}-value")
    options.values.setdefault("record.name", stream.name)
    return Encoder(options, _format(options).writer(options))


def check_formats(streams: Iterable[Stream]) -> None:
    """Raise `ProgramError` for the first source or sink whose mapping can't work."""
    for stream in streams:
        for source in stream.sources:
            decoder(stream, source)
        for sink in stream.sinks:
            encoder(stream, sink)
