"""The `json-schema` mapper: JSON that is checked against a schema, bare or in Confluent's wire format."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace.formats.json import mapper as json_format
from headrace.formats.json.fast import object_writer
from headrace.formats.json_schema.schemas import Schema, derived_schema
from headrace.formats.json_text import parse, to_json
from headrace.formats.options import Options
from headrace.formats.printing import json_writer
from headrace.formats.protocol import Format, Mapping, Paths, Writer
from headrace.formats.records import BadRecord, is_framed
from headrace.formats.schemas import Schemas
from headrace.formats.templates import one_template
from headrace.plan.expressions import Field

_SOURCE_OPTIONS = ("enclosing.element", "fail.on.missing.attribute", "validate.json")


def document(options: Options) -> Callable[[bytes], Any]:
    """A property that the schema has and the record leaves out takes its default, or is null."""
    schemas = Schemas(options, "JSON", Schema, *_SOURCE_OPTIONS)
    validates = options.flag("validate.json", True)

    def read(data: bytes) -> Any:
        schema = schemas.of_record(data) if schemas.registry and is_framed(data) else schemas.written
        found = json_format.document(data)
        if schema and validates:
            schema.check(found)
        for known in (schemas.written, schema):
            if known and type(found) is dict and not known.defaults.keys() <= found.keys():
                found = found | {name: value for name, value in known.defaults.items() if name not in found}
        return found

    return read


def reader(options: Options, paths: Paths) -> Mapping:
    return json_format.mapping(options, paths, document(options))


def columns(options: Options) -> list[Field]:
    schema = Schemas(options, "JSON", Schema, *_SOURCE_OPTIONS).for_columns()
    return [Field(name, type) for name, type in schema.members()]


def writer(options: Options) -> Writer:
    schemas = Schemas(options, "JSON", Schema, "validate.json")
    resolve, template = schemas.for_sink(derived_schema), one_template(options)
    always_fits = not (schemas.is_named or schemas.written) and template is None
    validates = options.flag("validate.json", True) and not always_fits
    as_object = json_format.finite(object_writer(options.fields), options.fields)
    as_json = as_object if template is None else json_format.template_writer(template, options)
    as_bare = json_writer(options.fields[0].type)

    def write(row: Sequence[Any]) -> bytes:
        header, schema = resolve()
        value = as_bare(row[0]).encode() if options.is_bare and (always_fits or not schema.defaults) else as_json(row)
        return header + (_fitted(value, schema) if validates else value)

    return Writer(write)


def _fitted(value: bytes, schema: Schema) -> bytes:
    """Many schemas let a property be left out, but not be null."""
    found = parse(value.decode())
    try:
        schema.check(found)
    except BadRecord:
        try:
            schema.check(found := _without_nulls(found))
        except BadRecord as error:
            raise BadRecord("unwritable", error.message) from None
        return to_json(found)
    return value


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


FORMAT = Format(reader, writer, json_format.payload, document, columns)
