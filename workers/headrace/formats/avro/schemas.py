"""Where an Avro schema comes from: the program, the fields or a registry."""

import json
import re
from dataclasses import dataclass
from typing import Any, Final

from fastavro import parse_schema
from fastavro.schema import UnknownType

from headrace.connectors.registry.client import Registry
from headrace.formats.options import Options
from headrace.formats.records import BadRecord
from headrace.plan.expressions import Type

# A zero byte, then the schema's id in four.
HEADER_BYTES: Final = 5
SHARED_OPTIONS: Final = ("schema.def", "schema.registry", "schema.id", "record.name")
_SHAPE: Final = 'one looks like {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}'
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
        records = [branch for branch in self.branches if is_named(branch, name if self.is_union else None)]
        return records[0] if len(records) == 1 else None


def is_named(schema: Any, name: str | None) -> bool:
    is_record = isinstance(schema, dict) and schema["type"] == "record"
    return is_record and name in (None, schema["name"], schema["name"].rpartition(".")[2])


def derived_schema(options: Options) -> Any:
    for field in options.fields:
        if field.type is Type.OBJECT or not _NAME.fullmatch(field.name):
            raise options.error(f"no Avro schema can be derived for `{field.name}`", "give one in `schema.def`")
    types = [{Type.BOOL: "boolean"}.get(field.type, field.type.value) for field in options.fields]
    members = [
        {"name": field.name, "type": ["null", type], "default": None}
        for field, type in zip(options.fields, types, strict=True)
    ]
    return {"type": "record", "name": re.sub(r"[^\w.]", "_", options.get("record.name") or "Event"), "fields": members}


def written_schema(options: Options) -> Any:
    if (text := options.get("schema.def")) is None:
        return None
    try:
        Schema.parse(definition := json.loads(text))
    except json.JSONDecodeError as error:
        raise options.error(f"`schema.def` is not JSON: {error}") from None
    except UnknownType as error:
        name = error.name.get("type") if isinstance(error.name, dict) else error.name
        hint = "Avro's own types are in lower case, and a named type must be defined before it is used"
        raise options.error(f"`schema.def` is not an Avro schema: it has the unknown type `{name}`", hint) from None
    # fastavro reports a malformed schema with whatever exception it runs into.
    except Exception as error:
        raise options.error(f"`schema.def` is not an Avro schema: {error!s:.200}", _SHAPE) from None
    return definition


def registry_of(options: Options) -> Registry | None:
    if (url := options.get("schema.registry")) is not None:
        return Registry(url, options)
    if options.get("schema.id") is not None:
        raise options.error("`schema.id` needs `schema.registry`")
    return None


def fetch_schema(registry: Registry, schema_id: int) -> Schema:
    definitions = registry.schemas(schema_id)
    try:
        return Schema.parse(*definitions)
    except Exception as error:
        raise BadRecord("unknown-schema", f"schema {schema_id} can't be read: {error}") from None
