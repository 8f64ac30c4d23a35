"""The `avro` mapper: bare records of one schema, or Confluent's wire format with a registry."""

from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO
from typing import Any

from fastavro import schemaless_reader, schemaless_writer
from fastavro.validation import ValidationError, validate

from headrace.connectors.registry.client import Registry
from headrace.errors import Outage, did_you_mean
from headrace.formats.avro.fast import flat_reader
from headrace.formats.avro.schemas import (
    HEADER_BYTES,
    SHARED_OPTIONS,
    Schema,
    derived_schema,
    fetch_schema,
    is_named,
    registry_of,
    written_schema,
)
from headrace.formats.avro.values import from_avro, plain, to_avro
from headrace.formats.fields import missing, printable_float
from headrace.formats.json import mapper as json_format
from headrace.formats.json.mapper import ABSENT
from headrace.formats.options import Options
from headrace.formats.records import MAX_NESTING, BadRecord, Mapping, Writer, text_of
from headrace.formats.templates import one_template
from headrace.plan.expressions import Field, Type


def reader(options: Options, paths: Sequence[str | None]) -> Mapping:
    options.allow(*SHARED_OPTIONS, "fail.on.missing.attribute", prefixes=("schema.registry.",))
    required = options.flag("fail.on.missing.attribute", True)
    wanted, registry, definition = options.get("record.name"), registry_of(options), written_schema(options)
    own = Schema.parse(definition or derived_schema(options)) if definition or not registry else None
    if own and (record := own.record(wanted)) and required:
        _check_members(options, record, [f.name for f, path in zip(options.fields, paths, strict=True) if not path])
    # Beside a registry, `schema.def` is the reader's schema: its defaults and aliases bridge versions.
    target = own.record(wanted) if own and registry else None
    known: dict[bytes, Schema] = {}
    flat: dict[bytes, Callable[[bytes], Any] | None] = {}

    def flat_reader_of(schema: Schema, start: int) -> Callable[[bytes], Any] | None:
        is_simple = not (schema.is_union or target or any(paths)) and is_named(schema.branches[0], wanted)
        return flat_reader(schema.branches[0], options.fields, start) if is_simple else None

    def quick(value: bytes) -> Any:
        return (read := flat[value[:HEADER_BYTES]]) and read(value)

    def schema_of(header: bytes) -> Schema:
        assert registry
        if len(header) < HEADER_BYTES or header[0]:
            raise BadRecord("invalid-avro", "the record does not start with a zero byte and a schema id")
        known[header] = fetch_schema(registry, int.from_bytes(header[1:]))
        flat[header] = flat_reader_of(known[header], HEADER_BYTES)
        return known[header]

    def split(value: bytes, wanted: str | None = wanted, target: Any = target) -> Sequence[Any]:
        data = BytesIO(value)
        schema = (known.get(header := data.read(HEADER_BYTES)) or schema_of(header)) if registry else own
        assert schema
        try:
            branch = schema.branches[_branch_index(data) if schema.is_union else 0]
            if wanted and not is_named(branch, wanted):
                return ()
            event = schemaless_reader(data, branch, target)
        except RecursionError:
            raise BadRecord("too-deep", f"the record is nested more than {MAX_NESTING} levels deep") from None
        except Exception as error:
            raise BadRecord("invalid-avro", f"invalid Avro: {type(error).__name__}: {error!s:.200}") from None
        if data.tell() != len(value):
            raise BadRecord("invalid-avro", "bytes are left after the Avro record, so it has another schema")
        return (event,)

    def getter(field: Field, path: str | None) -> Callable[[Any], Any]:
        convert, name = from_avro(field), field.name
        read = json_format.path_reader(path, options) if path else None

        def get(event: Any) -> Any:
            value = read(event) if read else event.get(name, ABSENT) if type(event) is dict else ABSENT
            if value is not ABSENT:
                return convert(value)
            if required:
                raise missing(field)
            return None

        return get

    def key(data: bytes) -> Any:
        # Producers that use a registry often write their keys in Avro too, and no text key starts with a zero.
        return plain(split(data, None, None)[0]) if registry and data.startswith(b"\0") else text_of(data)

    getters = list(map(getter, options.fields, paths))
    return Mapping(split, getters, flat_reader_of(own, 0) if own and not registry else quick, key)


def _branch_index(data: BytesIO) -> int:
    index = schemaless_reader(data, "long", None)
    if not isinstance(index, int) or index < 0:
        raise IndexError("no such branch of the union")
    return index


def _check_members(options: Options, record: Any, names: Sequence[str]) -> None:
    members = [member["name"] for member in record["fields"]]
    for name in names:
        if name not in members:
            raise options.error(f"the Avro schema has no field `{name}`", did_you_mean(name, members))


def writer(options: Options) -> Writer:
    options.allow(*SHARED_OPTIONS, "schema.subject", prefixes=("schema.registry.",))
    registry, schema_id, name = registry_of(options), options.number("schema.id"), options.get("record.name")
    definition = None if schema_id is not None else written_schema(options) or derived_schema(options)
    if definition and not (record := Schema.parse(definition).record(name)):
        raise options.error("`schema.def` must be a record, or a union with the record that `record.name` names")
    if definition and options.mapper.payload is None:
        for member in record["fields"]:
            if "default" not in member:
                options.position(member["name"], "the Avro schema")
    as_dict = _dict_writer(options)
    always_fits = schema_id is None and options.get("schema.def") is None and options.mapper.payload is None

    @cache
    def resolved() -> tuple[bytes, Any, dict[str, Any]]:
        """The bytes before each record, its schema and the named types. The registry is first asked here."""
        if not registry:
            schema, start = Schema.parse(definition), b""
        elif schema_id is None:
            schema = Schema.parse(definition)
            start = registry.register(options.values["schema.subject"], definition).to_bytes(HEADER_BYTES)
        else:
            schema, start = _named_by_sink(registry, schema_id, name), schema_id.to_bytes(HEADER_BYTES)
        record, index = schema.record(name), BytesIO()
        if schema.is_union:
            schemaless_writer(index, "long", schema.branches.index(record))
        return start + index.getvalue(), record, schema.named

    def write(row: Sequence[Any]) -> bytes:
        start, record, named = resolved()
        event = as_dict(row)
        if not always_fits:
            _check_fit(event := to_avro(event, record, named), record)
        data = BytesIO()
        schemaless_writer(data, record, event)
        return start + data.getvalue()

    return Writer(write)


def _check_fit(event: Any, record: Any) -> None:
    """Left alone, fastavro's writer would turn null into false and let a long through as an int."""
    try:
        # Asking for the reason makes a union many times slower, even when the row fits.
        if not validate(event, record, raise_errors=False):
            validate(event, record)
    except ValidationError as error:
        raise BadRecord("unwritable", f"the row does not fit the Avro schema: {error.errors[0]}") from None


def _named_by_sink(registry: Registry, schema_id: int, name: str | None) -> Schema:
    """A wrong `schema.id` is no fault of the rows, so it holds them back rather than dead-lettering them."""
    try:
        schema = fetch_schema(registry, schema_id)
    except BadRecord as error:
        raise Outage(error.message, "check the sink's `schema.id`") from None
    if not schema.record(name):
        raise Outage(f"schema {schema_id} has no record type `{name}`", "check `schema.id` and `record.name`")
    return schema


def _dict_writer(options: Options) -> Callable[[Sequence[Any]], Any]:
    if (template := one_template(options)) is not None:
        fill = json_format.template_writer(template, options)
        return lambda row: json_format.parse(fill(row).decode())
    fields = options.fields
    return lambda row: {
        f.name: printable_float(row[i]) if f.type is Type.FLOAT else row[i] for i, f in enumerate(fields)
    }
