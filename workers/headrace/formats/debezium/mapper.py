"""The `debezium` mapper: a database's changes, for a stream or for a table."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from headrace.formats.debezium.envelopes import Encodings, Envelopes, wrapper_schema
from headrace.formats.debezium.fast import ChangeLoops
from headrace.formats.debezium.repeats import Repeats
from headrace.formats.debezium.restores import Restores
from headrace.formats.debezium.rows import Columns, TableChanges
from headrace.formats.debezium.values import OPTIONS
from headrace.formats.json.fast import has_plain_names, object_writer
from headrace.formats.json.mapper import finite
from headrace.formats.options import Options
from headrace.formats.protocol import Batching, DecodeBatch, Format, Mapping, Paths, Writer
from headrace.formats.records import BadRecord, is_framed
from headrace.formats.schemas import registry_of
from headrace.plan.expressions import Field

_OPTIONS = (*OPTIONS, "fail.on.missing.attribute", "schema.id", "schema.subject", "schema.version")


def reader(options: Options, paths: Paths) -> Mapping:
    options.allow(*_OPTIONS, "schema.registry", prefixes=("schema.registry.",))
    registry_of(options)
    required, names = options.flag("fail.on.missing.attribute", True), [field.name for field in options.fields]
    if options.primary_key and (
        options.under("key.") or any("trp:" in path for path in options.mapper.attributes.values())
    ):
        raise options.error("a Debezium table takes all its columns from the changes, and none from `trp:` or the key")
    columns, envelopes = Columns(options, paths), Envelopes(options)
    primary_key = [names.index(name) for name in options.primary_key]
    table = TableChanges(columns, envelopes, primary_key, required)
    shows_op = any(origin.envelope_steps == ["op"] for origin in columns.origins)

    def split(value: bytes) -> Sequence[Any]:
        change = envelopes.change(value)
        # A truncate has no row, so only its `op` can show it. A message is no change at all.
        is_event = change.op != "m" and (change.op != "t" or shows_op)
        return [(change, columns.converters(change.encodings))] if is_event else ()

    def batch(batching: Batching) -> DecodeBatch | None:
        @lru_cache(maxsize=64)
        def loop(schema: bytes | None, encodings: Encodings) -> DecodeBatch:
            loops = ChangeLoops(columns, primary_key, schema, encodings)
            return loops.for_table(batching, table.other_key) if primary_key else loops.for_stream(batching)

        def read(records: Sequence[Any]) -> tuple[list[Any], bool]:
            """The last record with a value shows which form the batch is likely to be in."""
            value = next(filter(None, (record.value() for record in reversed(records))), None)
            chosen = None
            if value and not is_framed(value):
                with suppress(BadRecord):
                    chosen = loop(wrapper_schema(value), envelopes.read(value, "after")[1])
            return chosen(records) if chosen else batching.one_by_one(records)

        return read if has_plain_names(options.fields) and not any(paths) else None

    getters = list(map(columns.stream_getter, range(len(names))))
    if primary_key:
        return Mapping(split, getters, required, batch, table.rows, partial(Restores, envelopes))
    return Mapping(split, getters, required, batch, history=partial(Repeats, envelopes))


def writer(options: Options) -> Writer:
    """Each row is a create, in bare JSON."""
    options.allow()
    after = finite(object_writer(options.fields), options.fields)
    return Writer(lambda row: b'{"before":null,"after":%s,"op":"c"}' % after(row))


def columns(options: Options) -> list[Field]:
    from headrace.formats.debezium import avro

    return avro.columns(options)


FORMAT = Format(reader, writer, columns=columns)
