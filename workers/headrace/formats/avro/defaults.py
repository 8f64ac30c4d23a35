"""A field's default is JSON in its schema. fastavro writes it as it stands, and reads it without its logical type."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from headrace.formats.avro.logical import meaning_of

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
    for member in {id(own): own for own in _members([*branches, *named.values()])}.values():
        # One that does not fit its type matters only to a record that needs it.
        with suppress(LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            member["default"] = _converted(member["default"], member["type"], named, leaf)


def _members(schema: Any) -> Iterator[Any]:
    if isinstance(schema, list):
        for inner in schema:
            yield from _members(inner)
    elif isinstance(schema, dict):
        yield from (members := schema.get("fields", []))
        yield from _members([schema.get("items"), schema.get("values"), *(own["type"] for own in members)])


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
