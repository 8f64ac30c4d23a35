"""The `avro` mapper: bare records of one schema, or Confluent's wire format with a registry."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from typing import Any, Final

from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.validation import ValidationError, validate

from headrace.errors import Outage, did_you_mean
from headrace.formats import json_format
from headrace.formats.avro_values import from_avro, to_avro
from headrace.formats.fields import missing, printable_float
from headrace.formats.options import Options
from headrace.formats.records import MAX_NESTING, BadRecord, Mapping, Writer
from headrace.formats.registry import Registry
from headrace.formats.templates import one_template
from headrace.plan.expressions import Field, Type

# A zero byte, then the schema's id in four.
_HEADER_BYTES: Final = 5
_SHARED_OPTIONS: Final = ("schema.def", "schema.registry", "schema.id", "record.name")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Schema:
    """A record schema, or a union of them where a topic holds several types."""

    branches: list[Any]
    is_union: bool
    named: dict[str, Any]

    @classmethod
    def parse(cls, *definitions: Any) -> "Schema":
        """The last definition is the schema; it may refer to those before it."""
        named: dict[str, Any] = {}
        *references, top = definitions
        for reference in references:
            parse_schema(reference, named)
        branches = [parse_schema(branch, named) for branch in (top if isinstance(top, list) else [top])]
        # A branch that is only a name must carry the named types with it, as a parsed record does.
        marks = {"__fastavro_parsed": True, "__named_schemas": named}
        branches = [named[b] | marks if isinstance(b, str) and b in named else b for b in branches]
        return cls(branches, isinstance(top, list), named)

    def record(self, name: str | None) -> Any:
        """The only record type, or in a union the one of that name."""
        records = [branch for branch in self.branches if _is_named(branch, name if self.is_union else None)]
        return records[0] if len(records) == 1 else None


def _is_named(schema: Any, name: str | None) -> bool:
    is_record = isinstance(schema, dict) and schema["type"] == "record"
    return is_record and name in (None, schema["name"], schema["name"].rpartition(".")[2])


def _derived(options: Options) -> Any:
    for field in options.fields:
        if field.type is Type.OBJECT or not _NAME.fullmatch(field.name):
            raise options.error(f"no Avro schema can be derived for `{field.name}`", "give one in `schema.def`")
    types = [{Type.BOOL: "boolean"}.get(field.type, field.type.value) for field in options.fields]
    members = [
        {"name": field.name, "type": ["null", type], "default": None}
        for field, type in zip(options.fields, types, strict=True)
    ]
    return {"type": "record", "name": re.sub(r"[^\w.]", "_", options.get("record.name") or "Event"), "fields": members}


def _written(options: Options) -> Any:
    if (text := options.get("schema.def")) is None:
        return None
    try:
        Schema.parse(definition := json.loads(text))
    # fastavro reports a malformed schema with whatever exception it runs into.
    except Exception as error:
        raise options.error(f"`schema.def` is not an Avro schema: {type(error).__name__}: {error}") from None
    return definition


def _registry(options: Options) -> Registry | None:
    if (url := options.get("schema.registry")) is not None:
        return Registry(url, options)
    if options.get("schema.id") is not None:
        raise options.error("`schema.id` needs `schema.registry`")
    return None


def _fetch(registry: Registry, schema_id: int) -> Schema:
    definitions = registry.schemas(schema_id)
    try:
        return Schema.parse(*definitions)
    except Exception as error:
        raise BadRecord("unknown-schema", f"schema {schema_id} can't be read: {error}") from None


def reader(options: Options, paths: Sequence[str | None]) -> Mapping:
    options.allow(*_SHARED_OPTIONS, "fail.on.missing.attribute", prefixes=("schema.registry.",))
    required = options.flag("fail.on.missing.attribute", True)
    wanted, registry, definition = options.get("record.name"), _registry(options), _written(options)
    own = Schema.parse(definition or _derived(options)) if definition or not registry else None
    if own and (record := own.record(wanted)) and required:
        _check_members(options, record, [f.name for f, path in zip(options.fields, paths, strict=True) if not path])
    # Beside a registry, `schema.def` is the reader's schema: its defaults and aliases bridge versions.
    target = own.record(wanted) if own and registry else None
    known: dict[bytes, Schema] = {}

    def schema_of(header: bytes) -> Schema:
        assert registry
        if len(header) < _HEADER_BYTES or header[0]:
            raise BadRecord("invalid-avro", "the record does not start with a zero byte and a schema id")
        known[header] = _fetch(registry, int.from_bytes(header[1:]))
        return known[header]

    def split(value: bytes) -> Sequence[Any]:
        data = BytesIO(value)
        schema = (known.get(header := data.read(_HEADER_BYTES)) or schema_of(header)) if registry else own
        assert schema
        try:
            branch = schema.branches[_branch_index(data) if schema.is_union else 0]
            if wanted and not _is_named(branch, wanted):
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
            value = read(event) if read else event.get(name, absent) if type(event) is dict else absent
            if value is not absent:
                return convert(value)
            if required:
                raise missing(field)
            return None

        return get

    absent = json_format.ABSENT
    return Mapping(split, list(map(getter, options.fields, paths)))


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
    options.allow(*_SHARED_OPTIONS, "schema.subject", prefixes=("schema.registry.",))
    registry, schema_id, name = _registry(options), options.number("schema.id"), options.get("record.name")
    definition = None if schema_id is not None else _written(options) or _derived(options)
    if definition and not (record := Schema.parse(definition).record(name)):
        raise options.error("`schema.def` must be a record, or a union with the record that `record.name` names")
    if definition and options.mapper.payload is None:
        for member in record["fields"]:
            if "default" not in member:
                options.position(member["name"], "the Avro schema")
    as_dict = _dict_writer(options)

    @cache
    def resolved() -> tuple[bytes, Any, dict[str, Any]]:
        """The bytes before each record, its schema and the named types. The registry is first asked here."""
        if not registry:
            schema, start = Schema.parse(definition), b""
        elif schema_id is None:
            schema = Schema.parse(definition)
            start = registry.register(options.values["schema.subject"], definition).to_bytes(_HEADER_BYTES)
        else:
            schema, start = _named_by_sink(registry, schema_id, name), schema_id.to_bytes(_HEADER_BYTES)
        record, index = schema.record(name), BytesIO()
        if schema.is_union:
            schemaless_writer(index, "long", schema.branches.index(record))
        return start + index.getvalue(), record, schema.named

    def write(row: Sequence[Any]) -> bytes:
        start, record, named = resolved()
        event = to_avro(as_dict(row), record, named)
        try:
            # Left alone, the writer would turn null into false and let a long through as an int.
            validate(event, record)
        except ValidationError as error:
            raise BadRecord("unwritable", f"the row does not fit the Avro schema: {error.errors[0]}") from None
        data = BytesIO()
        schemaless_writer(data, record, event)
        return start + data.getvalue()

    return Writer(write)


def _named_by_sink(registry: Registry, schema_id: int, name: str | None) -> Schema:
    """A wrong `schema.id` is no fault of the rows, so it holds them back rather than dead-lettering them."""
    try:
        schema = _fetch(registry, schema_id)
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
