"""Avro schemas: parsed, derived from columns, and turned into columns."""

import json
import re
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from fastavro import parse_schema
from fastavro.schema import SchemaParseException, UnknownType

from headrace.connectors.registry.client import Definition
from headrace.formats.avro.defaults import as_read, as_written, convert_defaults
from headrace.formats.avro.indexes import check_indexes
from headrace.formats.avro.logical import logical_type, use_own_readers
from headrace.formats.avro.walk import objects_in
from headrace.formats.debezium.values import PLAIN, Encoding
from headrace.formats.options import Options
from headrace.language.types import MAX_PRECISION
from headrace.plan.expressions import Type

_SHAPE: Final = 'one looks like {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}'
_NAME: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DERIVED: Final = {
    "bool": "boolean",
    "timestamp": {"type": "long", "logicalType": "timestamp-micros"},
    "date": {"type": "int", "logicalType": "date"},
}
_COLUMN_TYPES: Final = {
    **{name: Type(name) for name in ("string", "int", "long", "float", "double", "boolean", "bytes", "date")},
    **{f"{zone}timestamp-{unit}": Type.TIMESTAMP for zone in ("", "local-") for unit in ("millis", "micros")},
    **dict.fromkeys(["enum", "uuid", "time-millis", "time-micros"], Type.STRING),
    "fixed": Type.BYTES,
}


@dataclass(frozen=True)
class Schema:
    """One type, or a union of them where a topic holds several."""

    branches: list[Any]
    is_union: bool
    named: dict[str, Any]
    # The branches as records are read by them.
    readable: list[Any]
    # The branches as a reader's schema, whose defaults have their logical types.
    targets: list[Any]

    @cached_property
    def is_bytes(self) -> bool:
        top = self.branches[0]
        return not self.is_union and (top["type"] if isinstance(top, dict) else top) == "bytes"

    @cached_property
    def encoding(self) -> Encoding:
        """What Kafka Connect has noted in it."""
        is_one_type = sum(branch != "null" for branch in self.branches) == 1
        return Encoding.of(self.branches, self.named) if is_one_type else PLAIN

    def record(self, name: str | None) -> Any:
        """The only record type, or in a union the one of that name."""
        records = [branch for branch in self.branches if is_named(branch, name if self.is_union else None)]
        return records[0] if len(records) == 1 else None

    def target(self, name: str | None) -> Any:
        """That record type as a reader's schema."""
        return (record := self.record(name)) and self.targets[self.branches.index(record)]


def parse(definition: Definition) -> Schema:
    branches, is_union, named = _parsed(definition)
    (targets, named_targets), (readable, named_readable) = deepcopy((branches, named)), deepcopy((branches, named))
    convert_defaults(branches, named, as_written)
    convert_defaults(targets, named_targets, as_read)
    for part in objects_in(readable, named_readable):
        use_own_readers(part)
        check_indexes(part)
    readable = [one | parsed_marks(named_readable) if isinstance(one, dict) else one for one in readable]
    return Schema(branches, is_union, named, readable, targets)


def parsed_marks(named: dict[str, Any]) -> dict[str, Any]:
    """What fastavro adds to a record's schema when it parses it."""
    return {"__fastavro_parsed": True, "__named_schemas": named}


def _parsed(definition: Definition) -> tuple[list[Any], bool, dict[str, Any]]:
    named: dict[str, Any] = {}
    is_lenient = definition.is_registered
    hook = _without_invalid_decimal if is_lenient else None
    try:
        for text in dict.fromkeys(text for _, text in definition.references):
            parse_schema(json.loads(text, object_hook=hook), named, _ignore_default_error=is_lenient)
        top = json.loads(definition.text, object_hook=hook)
        branches = [
            parse_schema(branch, named, _ignore_default_error=is_lenient)
            for branch in (top if isinstance(top, list) else [top])
        ]
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error}") from None
    except UnknownType as error:
        name = error.name.get("type") if isinstance(error.name, dict) else error.name
        cure = "Avro's own types are in lower case, and a named type must be defined before it is used"
        raise ValueError(f"it has the unknown type `{name}`; {cure}") from None
    # fastavro reports a malformed schema with whatever exception it runs into.
    except Exception as error:
        raise ValueError(f"{error!s:.200}; {_SHAPE}") from None
    if not branches:
        raise ValueError("it is a union of nothing")
    if any(_has_endless_array(one, named) for one in (*branches, *named.values())):
        raise ValueError("it has an array of items that take no bytes, so a few bytes could stand for billions")
    # A branch that is only a name must carry the named types with it, as a parsed record does.
    branches = [named[b] | parsed_marks(named) if isinstance(b, str) and b in named else b for b in branches]
    return branches, isinstance(top, list), named


def _without_invalid_decimal(part: dict[str, Any]) -> dict[str, Any]:
    """Avro's specification says to read it as the type that it annotates."""
    if part.get("logicalType") == "decimal":
        try:
            parse_schema(part, {})
        except SchemaParseException:
            return {name: value for name, value in part.items() if name != "logicalType"}
    return part


def _has_endless_array(schema: Any, named: dict[str, Any]) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(_has_endless_array(branch, named) for branch in schema)
    inner = [schema.get("items"), schema.get("values"), *(member["type"] for member in schema.get("fields", ()))]
    return (schema["type"] == "array" and _is_empty(inner[0], named)) or _has_endless_array(inner, named)


def _is_empty(schema: Any, named: dict[str, Any]) -> bool:
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    if isinstance(schema, list):
        return False
    if schema["type"] == "record":
        return all(_is_empty(member["type"], named) for member in schema["fields"])
    return schema["type"] == "null" or (schema["type"] == "fixed" and not schema["size"])


def is_named(schema: Any, name: str | None) -> bool:
    is_record = isinstance(schema, dict) and schema["type"] == "record"
    return is_record and name in (None, schema["name"], schema["name"].rpartition(".")[2])


def derived_schema(options: Options) -> str:
    def derived(type: Type, name: str, column: str) -> Any:
        if type is Type.OBJECT or not all(_NAME.fullmatch(member) for member, _ in type.members):
            column = column or next(member for member, _ in type.members if not _NAME.fullmatch(member))
            raise options.error(f"no Avro schema can be derived for `{column}`", "give one in `schema.def`")
        match type.kind:
            case "decimal":
                return {"type": "bytes", "logicalType": "decimal", "precision": type.precision, "scale": type.scale}
            case "array" | "map":
                inside = "items" if type.kind == "array" else "values"
                return {"type": type.kind, inside: ["null", derived(type.element, name, column)]}
            case "struct":
                members = [
                    {"name": own, "type": ["null", derived(inner, f"{name}.{own}", column or own)], "default": None}
                    for own, inner in type.members
                ]
                return {"type": "record", "name": name, "fields": members}
        return _DERIVED.get(type.kind, type.kind)

    row = options.fields[0].type if options.is_bare else Type.struct((f.name, f.type) for f in options.fields)
    return json.dumps(derived(row, options.record_name, options.fields[0].name if options.is_bare else ""))


def column_type(schema: Any, named: dict[str, Any], within: tuple[str, ...] = ()) -> Type:
    """A union of several types, or a record that holds itself, is an `object`."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return column_type(branches[0], named, within) if len(branches) == 1 else Type.OBJECT
    if isinstance(schema, str):
        return column_type(named[schema], named, within) if schema in named else _COLUMN_TYPES.get(schema, Type.OBJECT)
    if (logical := schema.get("logicalType")) == "decimal":
        precision = schema.get("precision") or MAX_PRECISION
        return Type.decimal(precision, schema.get("scale") or 0) if precision <= MAX_PRECISION else Type.STRING
    # A logical type on a type that it can't annotate is only a hint, and holds for text such as 2026-03-01.
    logical = logical if schema["type"] == "string" else logical_type(schema)
    match schema["type"]:
        case "array":
            return Type.array(column_type(schema["items"], named, within))
        case "map":
            return Type.map(column_type(schema["values"], named, within))
        case "record" if schema["fields"] and schema["name"] not in within:
            inside = (*within, schema["name"])
            return Type.struct((own["name"], column_type(own["type"], named, inside)) for own in schema["fields"])
    return _COLUMN_TYPES.get(logical or "") or _COLUMN_TYPES.get(schema["type"], Type.OBJECT)
