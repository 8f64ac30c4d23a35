"""Arrays, structs and maps."""

from typing import Any

from headrace.errors import ProgramError
from headrace.functions.limits import check_scatter
from headrace.functions.registry import call, guarded
from headrace.functions.signature import literal
from headrace.plan.catalog import BoundStreamFunction
from headrace.plan.clocks import clock_of
from headrace.plan.expressions import Expr, Field, Type


def unnest(items: Expr, name: Expr | None = None) -> BoundStreamFunction:
    """An event for each item of an array, in order and within the chunk. It adds the members of a struct as fields,
    and any other item as `value`. With `name`, it adds the whole item under that name. A map adds `key` and `value`.
    A null or empty array gives no event."""
    element, is_map = items.type.element, items.type.kind == "map"
    spreads = element.kind == "struct" and name is None and not is_map
    absent = (None,) * len(element.members)
    if name and not literal(name):
        raise ProgramError("the name of the added field is empty", "write #unnest(lines, 'line')", name.span)

    def expand(held: Any, *_: str) -> list[Any]:
        if not held:
            return []
        check_scatter(len(held))
        return [item or absent for item in held] if spreads else list(held.items() if is_map else zip(held))

    clock = clock_of(items)
    whole = (*[Field("key", Type.STRING)] * is_map, Field(str(literal(name)) if name else "value", element, clock))
    adds = tuple(Field(*member, clock) for member in element.members) if spreads else whole
    return BoundStreamFunction(adds, guarded("unnest", expand, 1 + bool(name), "pass"))


def cardinality(items: Expr) -> Expr:
    """The number of items in an array, or of entries in a map. Null gives null."""
    return call("cardinality", len, [items], Type.INT)
