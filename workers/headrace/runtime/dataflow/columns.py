"""Passes over a whole column of a batch, each in the way that CPython does most quickly."""

from collections.abc import Callable, Sequence
from operator import countOf, itemgetter
from typing import Any, Final, TypeVar

from headrace.rows import Row

T = TypeVar("T")

_SAMPLED_VALUES: Final = 64
_SAMPLED_SIZES: Final = 8


def times_of(rows: Sequence[Row]) -> list[int]:
    """For rows of one stream, one at least. `itemgetter` has no fast path for a negative index."""
    return list(map(itemgetter(len(rows[0]) - 1), rows))


def extremes(times_ms: Sequence[int]) -> tuple[int, int]:
    """Times are mostly in order, and sorting those takes a third of the time of `min` and `max`."""
    in_order = sorted(times_ms)
    return in_order[0], in_order[-1]


def has_repeats(column: Sequence[Any]) -> bool:
    """Judging by its first values."""
    return 4 * len(set(sample := column[:_SAMPLED_VALUES])) <= 3 * len(sample)


def for_distinct(convert_all: Callable[[Sequence[Any]], list[T]], column: Sequence[Any]) -> list[T]:
    """`convert_all(column)`. If the column `has_repeats`, each distinct one is converted only once."""
    if not has_repeats(column):
        return convert_all(column)
    distinct = list(set(column))
    return list(map(dict(zip(distinct, convert_all(distinct), strict=True)).__getitem__, column))


def sample_of(column: Sequence[T]) -> Sequence[T]:
    """A few of its items, to estimate their size by."""
    return column[:: max(1, len(column) // _SAMPLED_SIZES)]


def are_all(kind: type, column: Sequence[Any]) -> bool:
    return countOf(map(type, column), kind) == len(column)


def is_constant(column: Sequence[Any]) -> bool:
    """For a column with one value at least. It is quick where the items are one object."""
    return bool(column[0] == column[-1]) and column.count(column[0]) == len(column)
