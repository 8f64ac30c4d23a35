"""The `avro` mapper: bare records of one schema, or Confluent's wire format with a registry."""

from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO
from typing import Any

from fastavro import schemaless_reader, schemaless_writer
from fastavro.validation import ValidationError, validate

from headrace.errors import Outage
from headrace.formats.avro.fast import flat_reader
from headrace.formats.avro.schemas import Schema, column_type, derived_schema, is_named, parse
from headrace.formats.avro.values import to_avro, untagged
from headrace.formats.batches import ByHeader
from headrace.formats.debezium.keys import with_meanings
from headrace.formats.fields import from_native
from headrace.formats.json import mapper as json_format
from headrace.formats.keys import KEY_NAME
from headrace.formats.options import Options
from headrace.formats.protocol import Batching, DecodeBatch, Format, Mapping, Paths, Writer
from headrace.formats.records import HEADER_BYTES, MAX_NESTING, BadRecord, is_framed
from headrace.formats.schemas import Schemas, check_members
from headrace.plan.expressions import Field


def reader(options: Options, paths: Paths) -> Mapping:
    schemas = Schemas(options, "AVRO", parse, "fail.on.missing.attribute")
    required, wanted = options.flag("fail.on.missing.attribute", True), options.get("record.name")
    own = schemas.written if schemas.registry else schemas.own(derived_schema)
    if own and (record := own.record(wanted)) and required:
        check_members(options, paths, [member["name"] for member in record["fields"]])
    # Beside a registry, `schema.def` is the reader's schema: its defaults and aliases bridge versions.
    target = own.target(wanted) if own and schemas.registry else None

    def flat_reader_of(schema: Schema, header: bytes, batching: Batching) -> DecodeBatch | None:
        is_simple = not (schema.is_union or target or any(paths)) and is_named(schema.branches[0], wanted)
        return flat_reader(schema.branches[0], options.fields, header, batching) if is_simple else None

    def batch(batching: Batching) -> DecodeBatch | None:
        if own and not schemas.registry:
            return flat_reader_of(own, b"", batching)
        return ByHeader(lambda header, given: flat_reader_of(schemas.of_record(header), header, given), batching).read

    def split(value: bytes) -> Sequence[Any]:
        if own and not schemas.registry:
            return events_of(value, own, wanted, target)
        return _framed_events(value, schemas, wanted, target)

    pairs = zip(options.fields, paths, strict=True)
    getters = [json_format.getter(field, path, options, from_native(field)) for field, path in pairs]
    return Mapping(split, getters, required, batch)


def _framed_events(
    value: bytes, schemas: Schemas[Schema], wanted: str | None = None, target: Any = None
) -> Sequence[Any]:
    if not is_framed(value):
        raise BadRecord("invalid-avro", "the record does not start with a zero byte and a schema id")
    schema = schemas.of_record(value)
    return events_of(body_of(value, schema), schema, wanted, target)


def body_of(framed: bytes, schema: Schema) -> bytes:
    """As Avro. Where the whole schema is `bytes`, Confluent's serializers leave out the length."""
    if not schema.is_bytes:
        return framed[HEADER_BYTES:]
    schemaless_writer(body := BytesIO(), "bytes", framed[HEADER_BYTES:])
    return body.getvalue()


def events_of(body: bytes, schema: Schema, wanted: str | None = None, target: Any = None) -> Sequence[Any]:
    data = BytesIO(body)
    try:
        branch = schema.readable[at := _branch_index(data) if schema.is_union else 0]
        if wanted and not is_named(branch, wanted):
            return ()
        event = schemaless_reader(data, branch, None if target is None or target == schema.targets[at] else target)
    except RecursionError:
        raise BadRecord("too-deep", f"the record is nested more than {MAX_NESTING} levels deep") from None
    except KeyError:
        raise BadRecord("invalid-avro", "invalid Avro: it names a symbol or a branch that its schema lacks") from None
    except Exception as error:
        raise BadRecord("invalid-avro", f"invalid Avro: {type(error).__name__}: {error!s:.200}") from None
    if data.tell() != len(body):
        raise BadRecord("invalid-avro", "bytes are left after the Avro record, so it has another schema")
    return (event,)


def _branch_index(data: BytesIO) -> int:
    index = schemaless_reader(data, "long", None)
    if not isinstance(index, int) or index < 0:
        raise IndexError("no such branch of the union")
    return index


def document(options: Options) -> Callable[[bytes], Any]:
    schemas = Schemas(options, "AVRO", parse)
    if schemas.registry:
        return lambda data: with_meanings(_framed_events(data, schemas)[0], schemas.of_record(data).encoding)
    if (own := schemas.written) is None:
        raise options.error("Avro can't be read without its schema", "give `schema.registry` or `key.schema.def`")
    return lambda data: with_meanings(events_of(data, own)[0], own.encoding)


def columns(options: Options) -> list[Field]:
    schema = Schemas(options, "AVRO", parse, "fail.on.missing.attribute").for_columns()
    if not (record := schema.record(options.get("record.name"))):
        if schema.is_union:
            raise ValueError("it is a union, so `record.name` must name one of its records")
        return [Field("value", column_type(schema.branches[0], schema.named))]
    return [Field(name, type) for name, type in column_type(record, schema.named).members]


def writer(options: Options) -> Writer:
    schemas = Schemas(options, "AVRO", parse)
    name = options.get("record.name") or options.get("default.name")
    resolve, as_data = schemas.for_sink(derived_schema), json_format.data_writer(options)

    def written_type(schema: Schema) -> Any:
        """A key of one field may have a schema that is no record."""
        return schema.record(name) or (schema.branches[0] if options.is_bare and not schema.is_union else None)

    if schemas.written and not schemas.is_named:
        if not (record := written_type(schemas.written)):
            raise options.error("`schema.def` must be a record, or a union with the record that `record.name` names")
        for member in record["fields"] if is_named(record, None) and options.mapper.payload is None else ():
            if "default" not in member:
                options.position(member["name"], "the Avro schema")
    always_fits = not (schemas.is_named or schemas.written) and options.mapper.payload is None
    # A key's decimals must be the very bytes that Java writes. A value's are spared the conversion.
    has_decimal_key = options.get("default.name") == KEY_NAME and any("decimal" in f.type.value for f in options.fields)

    @cache
    def resolved() -> tuple[bytes, Any, dict[str, Any], bool]:
        """The bytes before each record, its schema, the named types, and whether it is bytes with no length."""
        header, schema = resolve()
        if not (record := written_type(schema)):
            raise Outage(f"the sink's schema has no record type `{name}`", "check `schema.id` and `record.name`")
        index = BytesIO()
        if schema.is_union:
            schemaless_writer(index, "long", schema.branches.index(record))
        return header + index.getvalue(), record, schema.named, bool(header) and schema.is_bytes

    def write(row: Sequence[Any]) -> bytes:
        start, record, named, is_raw = resolved()
        event = as_data(row)
        if options.is_bare and (always_fits or not is_named(record, None)):
            (event,) = event.values()
        if not always_fits:
            _check_fit(event := to_avro(event, record, named), record)
        elif has_decimal_key:
            event = to_avro(event, record, named)
        data = BytesIO()
        schemaless_writer(data, record, event)
        if is_raw:
            data.seek(0)
            schemaless_reader(data, "long", None)
            return start + data.read()
        return start + data.getvalue()

    return Writer(write)


def _check_fit(event: Any, record: Any) -> None:
    """Left alone, fastavro's writer would turn null into false and let a long through as an int."""
    try:
        # Asking for the reason makes a union many times slower, even when the row fits.
        if not validate(event, record, raise_errors=False):
            validate(untagged(event), record)
    except ValidationError as error:
        raise BadRecord("unwritable", f"the row does not fit the Avro schema: {error.errors[0]}") from None


FORMAT = Format(reader, writer, json_format.payload, document, columns)
