"""The `json-schema` mapper: JSON that is checked against a schema, bare or in Confluent's wire format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, cast

from jsonschema import ValidationError

from headrace.formats.json import mapper as json_format
from headrace.formats.json.fast import object_writer
from headrace.formats.json_schema.schemas import Schema, derived_schema
from headrace.formats.json_text import parse, to_json
from headrace.formats.options import Options
from headrace.formats.printing import json_writer
from headrace.formats.protocol import ABSENT, Format, Mapping, Paths, Writer
from headrace.formats.records import MAX_NESTING, BadRecord, is_framed
from headrace.formats.schemas import Schemas
from headrace.formats.templates import one_template
from headrace.functions.json_path import compile_path
from headrace.plan.expressions import Field

_SOURCE_OPTIONS = ("enclosing.element", "fail.on.missing.attribute", "validate.json")


class _Documents:
    """A property that the schema has and the record leaves out takes its default, or is null."""

    def __init__(self, options: Options, are_events: bool = False, unwraps: bool = False) -> None:
        self._schemas = Schemas(options, "JSON", Schema, *_SOURCE_OPTIONS)
        self._validates = options.flag("validate.json", True)
        self._are_events, self._unwraps = are_events, unwraps

    def schemas_of(self, data: bytes) -> list[Schema]:
        """The program's own comes first, since its defaults count. The last is the one to check against."""
        own = self._schemas.of_record(data) if self._schemas.registry and is_framed(data) else None
        return [schema for schema in (self._schemas.written, own) if schema]

    def read(self, data: bytes) -> Any:
        schemas, found = self.schemas_of(data), json_format.document(data)
        if not schemas:
            return found
        if self._are_events and type(found) is list and schemas[-1].top.properties:
            if self._validates:
                schemas[-1].check(found)
            return [self._completed(event, schemas) for event in found]
        return self._completed(found, schemas)

    def _completed(self, found: Any, schemas: list[Schema]) -> Any:
        if self._are_events and self._unwraps and schemas[-1].top.is_wrapped(found):
            found = found["event"]
        if self._validates:
            schemas[-1].check(found)
        try:
            for schema in schemas:
                found = schema.top.filled(found, self._unwraps) if schema.has_defaults else found
        except RecursionError:
            raise BadRecord("too-deep", f"the JSON is nested more than {MAX_NESTING} levels deep") from None
        for schema in schemas:
            if type(found) is dict and not schema.top.properties.keys() <= found.keys():
                found = found | {name: None for name in schema.top.properties if name not in found}
        return found


def document(options: Options) -> Callable[[bytes], Any]:
    return _Documents(options).read


def reader(options: Options, paths: Paths) -> Mapping:
    enclosing = options.get("enclosing.element") or "$"
    unwraps = not any(paths) and all(field.name != "event" for field in options.fields)
    documents = _Documents(options, enclosing == "$", unwraps)
    mapping = json_format.mapping(options, paths, documents.read)

    def split(value: bytes) -> Sequence[Any]:
        schemas = documents.schemas_of(value)
        return [(event, schemas) for event in mapping.split(value)]

    def getter(get: Callable[[Any], Any], field: Field, path: str | None) -> Callable[[Any], Any]:
        """Inner nulls are not put into the document, where a map or a string column would take them too."""
        around, within = _steps(enclosing), _steps(path) if path else [field.name]
        if around is None or within is None:
            return lambda held: get(held[0])

        def or_null(held: Any) -> Any:
            event, schemas = held
            value = get(event)
            is_left_out = (
                value is ABSENT and type(event) is dict and any(one.top.has(around, within) for one in schemas)
            )
            return None if is_left_out else value

        return or_null

    return Mapping(split, list(map(getter, mapping.getters, options.fields, paths)), mapping.required)


def _steps(path: str) -> Sequence[str | int] | None:
    """None unless the path names one place."""
    return getattr(compile_path("$" if path == "." else path), "steps", None)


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
        value = (
            as_bare(row[0]).encode() if options.is_bare and (always_fits or not schema.top.properties) else as_json(row)
        )
        return header + (_fitted(value, schema) if validates else value)

    return Writer(write)


def _fitted(value: bytes, schema: Schema) -> bytes:
    """Many schemas let a property be left out, but not be null."""
    found = parse(value.decode())
    try:
        if not (faults := schema.faults(found)):
            return value
        # A null that is allowed stays: it may be required, and left out it would be read as the default.
        for holder, name in list(_refused_nulls(faults, found)):
            holder.pop(name, None)
        if schema.faults(found):
            schema.check(found := _without_nulls(found))
    except BadRecord as error:
        raise BadRecord("unwritable", error.message) from None
    return to_json(found)


def _refused_nulls(faults: Iterable[ValidationError], document: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Each as its object and its name."""
    for fault in faults:
        *parents, name = fault.absolute_path or [0]
        if fault.instance is None and isinstance(name, str):
            yield reduce(getitem, parents, document), name
        elif fault.validator == "additionalProperties":
            holder, stated = cast(Any, fault.instance), cast(Any, fault.schema).get("properties", ())
            yield from ((holder, own) for own, held in holder.items() if held is None and own not in stated)
        else:
            yield from _refused_nulls(fault.context or (), document)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


FORMAT = Format(reader, writer, json_format.payload, document, columns)
