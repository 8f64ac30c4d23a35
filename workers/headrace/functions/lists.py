"""`list:`"""

from collections.abc import Hashable
from itertools import zip_longest
from typing import Any

from headrace.errors import RowError
from headrace.functions.limits import check_scatter
from headrace.functions.objects import as_list, identity, without_repeats
from headrace.functions.registry import Registry
from headrace.functions.signature import choice_at, chosen

LIST = Registry(
    "list",
    "An edit gives a new list and leaves the old one as it was. Positions start at 0. Anything but a list in a list's "
    "place fails the row.",
)
_ORDERS = ("ASC", "DESC", "REV")

LIST.function("create([value any, ...]) -> list", "A list of the values.")(lambda *values: list(values))
LIST.function("clone(l list) -> list", "The same values.")(as_list)
LIST.function("clear(l list) -> list", "An empty list.")(lambda values: [])
LIST.function("size(l list) -> int", "The number of values.")(lambda values: len(as_list(values)))
LIST.function("isEmpty(l list) -> bool", "Whether it has no value.")(lambda values: not as_list(values))
LIST.function("isList(x any) -> bool", "Whether `x` is a list.")(lambda x: isinstance(x, list | tuple))


def _members(values: Any) -> set[Hashable]:
    return set(map(identity, as_list(values)))


def _spliced(values: Any, position: int | None, dropped: int, *added: Any) -> list[Any]:
    items = as_list(values)
    if position is None or not 0 <= position <= len(items) - dropped:
        raise RowError(f"a list of {len(items)} values has no position {'null' if position is None else position}")
    return [*items[:position], *added, *items[position + dropped :]]


@LIST.function("get(l list, position int) -> object")
def get(values: Any, position: int | None) -> Any:
    """The value at a position; null if there is none."""
    items = as_list(values)
    return items[position] if position is not None and 0 <= position < len(items) else None


@LIST.function("indexOf(l list, value any) -> int")
def index_of(values: Any, value: Any) -> int:
    """The first position of a value, or -1."""
    wanted = identity(value)
    return next((at for at, item in enumerate(as_list(values)) if item == value and identity(item) == wanted), -1)


@LIST.function("lastIndexOf(l list, value any) -> int")
def last_index_of(values: Any, value: Any) -> int:
    """The last position of a value, or -1."""
    from_end = index_of(as_list(values)[::-1], value)
    return -1 if from_end < 0 else len(values) - 1 - from_end


@LIST.function("contains(l list, value any) -> bool")
def contains(values: Any, value: Any) -> bool:
    """Whether the value is there."""
    return index_of(values, value) >= 0


@LIST.function("containsAll(l list, other list) -> bool")
def contains_all(values: Any, others: Any) -> bool:
    """Whether every value of `other` is there."""
    return _members(values) >= _members(others)


@LIST.function("containsAny(l list, other list) -> bool")
def contains_any(values: Any, others: Any) -> bool:
    """Whether some value of `other` is there."""
    return not _members(values).isdisjoint(_members(others))


@LIST.function("add(l list, value any [, position int]) -> list")
def add(values: Any, value: Any, position: int | None = None) -> list[Any]:
    """Adds a value at the end, or at a position."""
    return [*as_list(values), value] if position is None else _spliced(values, position, 0, value)


@LIST.function("setValue(l list, position int, value any) -> list")
def set_value(values: Any, position: int | None, value: Any) -> list[Any]:
    """Replaces the value at a position."""
    return _spliced(values, position, 1, value)


@LIST.function("remove(l list, value any) -> list")
def remove(values: Any, value: Any) -> Any:
    """Without the first occurrence of a value."""
    position = index_of(values, value)
    return values if position < 0 else _spliced(values, position, 1)


@LIST.function("removeByIndex(l list, position int) -> list")
def remove_by_index(values: Any, position: int | None) -> list[Any]:
    """Without the value at a position."""
    return _spliced(values, position, 1)


@LIST.function("addAll(to list, from list [, distinct bool]) -> list")
def add_all(values: Any, others: Any, distinct: bool = False) -> list[Any]:
    """Appends the values of `from`; with `distinct`, only those that are not yet there."""
    return as_list(values) + (without_repeats(remove_all(others, values)) if distinct else as_list(others))


@LIST.function("removeAll(l list, other list) -> list")
def remove_all(values: Any, others: Any) -> list[Any]:
    """Without the values of `other`."""
    gone = _members(others)
    return [value for value in as_list(values) if identity(value) not in gone]


@LIST.function("retainAll(l list, other list) -> list")
def retain_all(values: Any, others: Any) -> list[Any]:
    """Only the values that `other` has too."""
    kept = _members(others)
    return [value for value in as_list(values) if identity(value) in kept]


@LIST.function("sort(l list [, order string]) -> list", check=choice_at(1, _ORDERS))
def sort(values: Any, order: str | None = "ASC") -> list[Any]:
    """In the order `'ASC'` (the default) or `'DESC'`, or with `'REV'` back to front."""
    order = chosen(order, _ORDERS)
    try:
        return as_list(values)[::-1] if order == "REV" else sorted(as_list(values), reverse=order == "DESC")
    except TypeError:
        raise RowError("the values must be all numbers or all strings") from None


@LIST.stream_function("tokenize(l list, ...) -> index int, value object")
def tokenize(*lists: Any) -> list[tuple[int, Any]]:
    """An event for each position. With several lists, `value` is a list of what each has there, or null."""
    values = as_list(lists[0]) if len(lists) == 1 else [list(row) for row in zip_longest(*map(as_list, lists))]
    check_scatter(len(values))
    return list(enumerate(values))
