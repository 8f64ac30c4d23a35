"""SQL's functions of arrays and maps."""

import math
from functools import partial
from typing import Any

from headrace.errors import ProgramError
from headrace.functions import decimals
from headrace.functions.conversion import fitted
from headrace.functions.limits import check_scatter, check_text
from headrace.functions.registry import Nulls, Registry, call
from headrace.functions.signature import literal
from headrace.functions.sql.casts import cast, one_type, sql_text_writer
from headrace.plan.check.operators import is_ordered, member, subscript
from headrace.plan.coercion import adopted, common_type, decimal_of, is_number, widened
from headrace.plan.expressions import Call, Expr, Type, as_compared

COLLECTIONS = Registry(title="SQL: arrays and maps", doc="A null argument gives null, unless stated.", nulls="null")


def _element(name: str, value: Expr, kind: str) -> Type:
    if value.type.kind != kind:
        raise ProgramError(f"`{name}` does not take a {value.type.kind}", f"give it a value of type {kind}", value.span)
    return value.type.element


@COLLECTIONS.binder("list_value([x any, ...]) -> any")
def list_value(*values: Expr) -> Expr:
    """An array of the values, which may be null. Also written `[1, 2]` or `ARRAY[1, 2]`. It takes the type of an array
    beside it that can hold its values, as `[]` does in `coalesce(items, [])`."""
    if not values:
        return Call("list_value", (), list, type=Type.array(Type.OBJECT))
    items = one_type("an array", *values)
    if items[0].type.kind == "interval":
        raise ProgramError("an array can't hold intervals", "take their seconds with `epoch(x)`")
    return Call("list_value", tuple(items), lambda *held: list(held), type=Type.array(items[0].type))


@COLLECTIONS.binder("list_contains(items collection, x any) -> bool")
def contains(items: Expr, value: Expr) -> Expr:
    """Whether the array has the item. `x = ANY(items)` is the same, but null if none matches and one is null."""
    element = _element("list_contains", items, "array")
    value = as_compared(value, element)
    if widened(value, element) is None and (wider := common_type(element, adopted(value, element).type)):
        items, element = cast(items, Type.array(wider)), wider
    if (item := widened(value, element)) is None:
        raise ProgramError(f"these items are {element.value}, not {value.type.value}", "use `CAST`", value.span)
    return call("list_contains", lambda held, wanted: wanted in held, [items, item], Type.BOOL)


@COLLECTIONS.binder("array_length(items collection [, dimension constant int]) -> int")
def array_length(items: Expr, dimension: Expr | None = None) -> Expr:
    """The number of items. The dimension must be 1."""
    if getattr(dimension, "value", 1) != 1:
        raise ProgramError("an array has one dimension", "write `array_length(x[1])` for an array inside it")
    return call("length", len, [items], Type.INT)


@COLLECTIONS.binder("array_to_string(items collection, separator string) -> string")
def array_to_string(items: Expr, separator: Expr) -> Expr:
    """The items that are not null, with the separator between them."""
    write = sql_text_writer(_element("array_to_string", items, "array"))

    def join(held: list[Any], between: str) -> str:
        texts = [write(item) for item in held if item is not None]
        check_text(sum(map(len, texts)) + len(between) * len(texts))
        return between.join(texts)

    return call("array_to_string", join, [items, separator], Type.STRING)


@COLLECTIONS.binder("list_concat(items collection, more collection) -> any")
def concatenated(items: Expr, more: Expr) -> Expr:
    """One null array counts as empty, unlike in `items || more`."""
    return joined_arrays(items, more, "pass")


def joined_arrays(items: Expr, more: Expr, nulls: Nulls) -> Expr:
    _element("list_concat", items, "array")
    both = one_type("list_concat", items, more)

    def join(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
        if first is None or second is None:
            return second if first is None else first
        check_scatter(len(first) + len(second))
        return [*first, *second]

    # Calls with one name and the same arguments are computed once, so the two forms need a name each.
    return call("list_concat" if nulls == "null" else "array_cat", join, both, both[0].type, nulls)


@COLLECTIONS.binder("list_append(items collection, x any) -> any")
def appended(items: Expr, value: Expr) -> Expr:
    """With one more item at its end. A null array counts as empty."""
    return concatenated(items, list_value(value))


@COLLECTIONS.binder("list_prepend(x any, items collection) -> any")
def prepended(value: Expr, items: Expr) -> Expr:
    """With one more item at its start. A null array counts as empty."""
    return concatenated(list_value(value), items)


@COLLECTIONS.binder("list_reverse(items collection) -> any")
def backwards(items: Expr) -> Expr:
    """Back to front."""
    _element("list_reverse", items, "array")
    return call("list_reverse", lambda held: list(reversed(held)), [items], items.type)


@COLLECTIONS.binder("list_sum(items collection) -> any")
def total(items: Expr) -> Expr:
    """The exact sum of the items that are not null, or null if there is none."""
    if not is_number(element := _element("list_sum", items, "array")):
        raise ProgramError(f"`list_sum` needs numbers, not {element.value}", "use `CAST`", items.span)
    is_real = element in (Type.FLOAT, Type.DOUBLE)
    type = (
        decimal_of(38 - element.scale, element.scale) if element.is_decimal else Type.DOUBLE if is_real else Type.LONG
    )

    def add(held: list[Any]) -> Any:
        if not (numbers := [item for item in held if item is not None]):
            return None
        if element.is_decimal:
            return decimals.checked(sum(numbers), type)
        return fitted(type, math.fsum(numbers) if is_real else sum(numbers))

    return call("list_sum", add, [items], type)


@COLLECTIONS.binder("list_count(items collection) -> long")
def count_present(items: Expr) -> Expr:
    """The number of items that are not null."""
    _element("list_count", items, "array")
    return call("list_count", lambda held: len(held) - held.count(None), [items], Type.LONG)


@COLLECTIONS.binder("list_avg(items collection) -> double")
def mean(items: Expr) -> Expr:
    """The mean of the items that are not null, or null if there is none."""
    if not is_number(element := _element("list_avg", items, "array")):
        raise ProgramError(f"`list_avg` needs numbers, not {element.value}", "use `CAST`", items.span)
    unit = 10**element.scale
    return call(
        "list_avg", lambda added, count: added / (count * unit), [total(items), count_present(items)], Type.DOUBLE
    )


@COLLECTIONS.binder("array_remove(items collection, x any) -> any")
def without(items: Expr, value: Expr) -> Expr:
    """Without the items that equal `x`, or if that is null, without the nulls."""
    test = contains(items, value)
    assert isinstance(test, Call)

    def remove(held: list[Any] | None, unwanted: Any) -> list[Any] | None:
        return held and [item for item in held if item != unwanted]

    return call("array_remove", remove, test.arguments, test.arguments[0].type, "pass")


@COLLECTIONS.binder("flatten(arrays collection) -> any")
def flattened(arrays: Expr) -> Expr:
    """The items of an array of arrays, as one array."""
    if (inner := _element("flatten", arrays, "array")).kind != "array":
        raise ProgramError(f"`flatten` needs an array of arrays, not of {inner.value}", "leave it out", arrays.span)
    return call("flatten", lambda held: [item for items in held for item in items or ()], [arrays], inner)


@COLLECTIONS.function("generate_series(first long, last long [, step long]) -> array<long>")
def series(first: int, last: int, step: int = 1) -> list[int]:
    """The numbers from `first` to `last`."""
    if not step:
        raise ValueError("the step must not be 0")
    check_scatter((last - first) // step)
    return list(range(first, last + (1 if step > 0 else -1), step))


@COLLECTIONS.binder("list_distinct(items collection) -> any")
def without_repeats(items: Expr) -> Expr:
    """Each item once, in the order in which they first occur, and no null."""
    _ordered_element(items)
    return call("list_distinct", lambda held: [x for x in dict.fromkeys(held) if x is not None], [items], items.type)


@COLLECTIONS.binder("list_has_any(items collection, others collection) -> bool")
def overlap(items: Expr, others: Expr) -> Expr:
    """Whether they share an item that is not null. In a view also written `items && others`."""
    _ordered_element(items)
    both = one_type("list_has_any", items, others)
    return call("list_has_any", lambda first, second: bool({*first} & {*second} - {None}), both, Type.BOOL)


@COLLECTIONS.binder("list_intersect(items collection, others collection) -> any")
def shared(items: Expr, others: Expr) -> Expr:
    """The items that both have, each once and in the order of the first, and no null."""
    _ordered_element(items)
    both = one_type("list_intersect", items, others)

    def intersect(first: list[Any], second: list[Any]) -> list[Any]:
        wanted = {*second} - {None}
        return [item for item in dict.fromkeys(first) if item in wanted]

    return call("list_intersect", intersect, both, both[0].type)


@COLLECTIONS.binder("list_has_all(items collection, others collection) -> bool")
def includes(items: Expr, others: Expr) -> Expr:
    """Whether it has each of the others that is not null. In a view also written `items @> others`."""
    _ordered_element(items)
    both = one_type("list_has_all", items, others)
    return call("list_has_all", lambda first, second: {*first} >= {*second} - {None}, both, Type.BOOL)


COLLECTIONS.binder("list_extract(items collection, n long) -> any", "`items[n]`.")(subscript)
COLLECTIONS.binder("struct_extract(x any, name constant string) -> any", "`x.name`.")(
    lambda value, name: member(value, name.value)
)


@COLLECTIONS.binder("array_slice(x any, first long, last long) -> any")
def array_slice(value: Expr, *bounds: Expr) -> Expr:
    """Those items or characters, with -1 for the last. Also written `x[2:4]`."""
    if value.type is not Type.STRING:
        _element("array_slice", value, "array")

    def cut(held: Any, first: int, last: int) -> Any:
        return held[first - (first > 0) : last if last >= 0 else last + 1 or None]

    return call("array_slice", cut, [value, *bounds], value.type)


@COLLECTIONS.binder("list_position(items collection, x any) -> int")
def position(items: Expr, value: Expr) -> Expr:
    """Where the item first occurs, or null."""
    test = contains(items, value)
    assert isinstance(test, Call)
    return call("list_position", lambda held, x: held.index(x) + 1 if x in held else None, test.arguments, Type.INT)


def _ordered_element(items: Expr) -> Type:
    if not is_ordered(element := _element("sorting", items, "array")):
        raise ProgramError(f"{element.kind}s have no order", "give an array of numbers, times or texts", items.span)
    return element


def _in_order(items: Expr, direction: Expr | None = None) -> Expr:
    _ordered_element(items)
    if (word := str(literal(direction)).upper() if direction else "ASC") not in ("ASC", "DESC"):
        raise ProgramError("this is not a direction", "write 'ASC' or 'DESC'")

    def descending(held: list[Any], _: str) -> list[Any]:
        return sorted(held, key=lambda item: (item is not None, item), reverse=True)

    if direction and word == "DESC":
        return call("list_sort", descending, [items, direction], items.type)
    return call("list_sort", lambda held: sorted(held, key=lambda item: (item is None, item)), [items], items.type)


def _extreme(pick: Any, items: Expr) -> Expr:
    def find(held: list[Any]) -> Any:
        return pick((item for item in held if item is not None), default=None)

    return call(f"list_{pick.__name__}", find, [items], _ordered_element(items))


COLLECTIONS.binder(
    "list_sort(items collection [, direction constant string]) -> any",
    "Ascending, or with `'DESC'` descending. Nulls come last.",
)(_in_order)
COLLECTIONS.binder("list_min(items collection) -> any", "The smallest item.")(partial(_extreme, min))
COLLECTIONS.binder("list_max(items collection) -> any", "The largest item.")(partial(_extreme, max))


@COLLECTIONS.binder("map_keys(entries collection) -> any")
def map_keys(entries: Expr) -> Expr:
    """A map's keys, as an array."""
    _element("map_keys", entries, "map")
    return call("map_keys", list, [entries], Type.array(Type.STRING))


@COLLECTIONS.binder("map_values(entries collection) -> any")
def map_values(entries: Expr) -> Expr:
    """A map's values, as an array."""
    element = _element("map_values", entries, "map")
    return call("map_values", lambda held: list(held.values()), [entries], Type.array(element))


@COLLECTIONS.binder("map_contains(entries collection, key string) -> bool")
def map_contains(entries: Expr, key: Expr) -> Expr:
    """Whether the map has the key."""
    _element("map_contains", entries, "map")
    return call("map_contains", dict.__contains__, [entries, key], Type.BOOL)


COLLECTIONS.aliases = {
    "list_prepend": ("array_prepend",),
    "list_reverse": ("array_reverse",),
    "list_contains": ("array_contains", "list_has"),
    "list_append": ("array_append",),
    "list_distinct": ("array_distinct",),
    "list_concat": ("array_cat",),
    "list_position": ("array_position",),
    "list_intersect": ("array_intersect",),
    "list_sort": ("array_sort",),
    "array_slice": ("list_slice",),
}
