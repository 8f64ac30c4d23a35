"""A field's default is JSON in its schema. fastavro writes it as it stands, and reads it without its logical type."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from headrace.formats.avro.logical import meaning_of
from headrace.formats.avro.walk import objects_in

# Takes a value of a type that is not nested, and that type's schema.
_Leaf = Callable[[Any, Any], Any]


def as_written(default: Any, schema: Any) -> Any:
    """JSON has a character for each byte, and text for NaN and the infinities."""
    if schema["type"] in ("bytes", "fixed"):
        return default.encode("latin-1")
    return float(default) if schema["type"] in ("float", "double") else default


def as_read(default: Any, schema: Any) -> Any:
    return meaning_of(as_written(default, schema), schema)


def convert_defaults(branches: list[Any], named: dict[str, Any], leaf: _Leaf) -> None:
    """In place, at any depth."""
    for member in (part for part in objects_in(branches, named) if "default" in part):
        # One that does not fit its type matters only to a record that needs it.
        with suppress(LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            member["default"] = _converted(member["default"], member["type"], named, leaf)


def _converted(value: Any, schema: Any, named: dict[str, Any], leaf: _Leaf) -> Any:
    if value is None:
        return None
    if isinstance(schema, list):
        return _converted(value, schema[0], named, leaf)
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    match schema["type"]:
        case "array":
            return [_converted(item, schema["items"], named, leaf) for item in value]
        case "map":
            return {key: _converted(item, schema["values"], named, leaf) for key, item in value.items()}
        case "record":
            types = {own["name"]: own["type"] for own in schema["fields"]}
            return {name: _converted(item, types[name], named, leaf) for name, item in value.items()}
    return leaf(value, schema)
