"""The other end of a topic: what writes records that a source reads, and what reads those that a sink writes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from headrace.errors import HeadraceError
from headrace.formats.codec import Decoder, Encoder, decoder, encoder
from headrace.formats.options import Options
from headrace.formats.tombstones import record_fields
from headrace.plan.model import Mapper, Sink, Source, Stream

_BOTH_WAYS = ("enclosing.element", "delimiter", "new.line.character", "event.grouping.enabled", "record.name")
_DOTTED = re.compile(r"(\$\.)?(?P<names>[\w-]+(\.[\w-]+)*)")


def _shared(options: Options, also: Collection[str] = ()) -> dict[str, str]:
    names = (*_BOTH_WAYS, "schema.def", *also)
    return {name: v for name, v in options.values.items() if name in names or name.startswith("schema.registry")}


def encoder_for(stream: Stream, source: Source, topic_prefix: str) -> Encoder:
    """Records are keyed by the source's `key`, or by the primary key of the table that it feeds."""
    fields = tuple(record_fields(stream, source))
    options = Options(source, fields)
    mapped, placing = _shared(options, also=("schema.id",)), {}
    paths = {field.name: source.mapper.attributes.get(field.name) for field in fields}
    key = [source.key] if source.key is not None else source.deletes_by
    if len(key) == 1:
        placing["key"] = fields[key[0]].name
    for name, path in source.mapper.attributes.items():
        if path.startswith("trp:"):
            del paths[name]
            part = path.removeprefix("trp:")
            if part not in ("topic", "partition", "offset", "timestamp", "event.timestamp"):
                placing["key" if part == "key" else f"headers.{part.removeprefix('header.')}"] = f"{{{{{name}}}}}"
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
