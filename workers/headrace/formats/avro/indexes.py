"""Makes fastavro refuse a negative index of an enum or a union, which as Python's index would count from the end."""

from collections.abc import Iterable
from typing import Any, Final

# A union must be a list, so it ends in a type that no schema has, once for each negative index of one byte.
_NO_BRANCHES: Final = ["no such branch"] * 64


def check_indexes(schemas: Iterable[Any]) -> None:
    """Changes parsed schemas in place, and costs a record nothing. They can't be parsed again afterwards."""
    for schema in schemas:
        if not isinstance(schema, dict):
            continue
        if schema.get("type") == "enum" and isinstance(schema["symbols"], list):
            schema["symbols"] = dict(enumerate(schema["symbols"]))
        for inner in map(schema.get, ("type", "items", "values")):
            if isinstance(inner, list) and inner[-1:] != _NO_BRANCHES[-1:]:
                inner.extend(_NO_BRANCHES)
            check_indexes(inner if isinstance(inner, list) else [inner])
        check_indexes(schema.get("fields", ()) if schema.get("type") in ("record", "error") else ())
