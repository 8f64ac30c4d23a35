"""The objects that a parsed Avro schema is made of."""

from typing import Any


def objects_in(branches: list[Any], named: dict[str, Any]) -> list[dict[str, Any]]:
    """Each type that is more than a name, and each field of a record, once."""
    found: dict[int, dict[str, Any]] = {}
    pending = [*branches, *named.values()]
    while pending:
        if isinstance(part := pending.pop(), list):
            pending += part
        elif isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            pending += map(part.get, ("type", "items", "values", "fields"))
    return list(found.values())
