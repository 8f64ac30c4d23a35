"""A key is read before it is known which column takes it, and some of its values depend on that column's type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from headrace.plan.expressions import Field, Type


@dataclass(frozen=True)
class Meant:
    """A value of which a schema says more than its form shows, such as a count that stands for a day."""

    sent: Any
    for_column: Callable[[Field], Any]


def as_sent(key: Any) -> Any:
    return for_column(key, Field("", Type.OBJECT))


def for_column(value: Any, field: Field) -> Any:
    """Of a key or one of its members."""
    if type(value) is Meant:
        return value.sent if field.type is Type.OBJECT else value.for_column(field)
    inner = field.type.element if field.type.kind in ("array", "map") else Type.OBJECT
    if type(value) is list:
        return [for_column(held, Field(field.name, inner)) for held in value]
    if type(value) is dict:
        types = dict(field.type.members)
        return {name: for_column(held, Field(name, types.get(name, inner))) for name, held in value.items()}
    return value
