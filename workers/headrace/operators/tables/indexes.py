"""A table's secondary indexes. Each leads from field values to the names of rows, in the order of insertion."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from math import isnan
from operator import itemgetter
from typing import Any

from headrace.errors import RowError
from headrace.functions.arithmetic import namer_of
from headrace.operators.structures import Map, Pages, Root, Sorted
from headrace.operators.structures.spans import Spans
from headrace.plan.expressions import Field
from headrace.plan.model import Table
from headrace.rows import Key, Row


def namer(fields: Sequence[Field], columns: Sequence[int]) -> Callable[[Row], Any]:
    """From a row to the Map name of these fields: a scalar for one field, a tuple for several."""
    parts = [(column, namer_of(fields[column].type)) for column in columns]
    if not any(name for _, name in parts):
        return itemgetter(*columns)
    column, name_one = parts[0]
    if name_one and len(parts) == 1:
        return lambda row: name_one(row[column])
    return lambda row: tuple(name(row[column]) if name else row[column] for column, name in parts)


def check_primary_key(table: Table, row: Row) -> None:
    for column in table.unique[0] if table.unique else ():
        if row[column] is None:
            message = f"`{table.fields[column].name}` is null, but it is in the primary key of `{table.name}`"
            raise RowError(message, "leave such rows out with a filter, or give them a key with `coalesce`")


class HashIndex:
    new = staticmethod(Map.new)

    def __init__(self, pages: Pages, fields: Sequence[Field], columns: Sequence[int]) -> None:
        self.value_of = namer(fields, columns)
        self._buckets = Map(pages)
        self._names = Sorted(pages)

    def add(self, key: Key, root: Root, row: Row, name: Any) -> None:
        value = self.value_of(row)
        bucket = self._buckets.edit(key, root, value) or self._buckets.put(key, root, value, Sorted.new())
        self._names.put(key, bucket, row[-1], name)

    def remove(self, key: Key, root: Root, row: Row) -> None:
        value = self.value_of(row)
        bucket = self._buckets.edit(key, root, value)
        self._names.remove(key, bucket, row[-1])
        if not Sorted.count(bucket):
            self._buckets.remove(key, root, value)

    def find(self, key: Key, root: Root, value: Any) -> Iterable[Any]:
        bucket = self._buckets.get(key, root, value)
        return self._names.values(key, bucket) if bucket else ()


class RangeIndex:
    """Over one field that is a number or a time. Null and NaN satisfy no comparison, so they are left out."""

    new = staticmethod(Sorted.new)

    def __init__(self, pages: Pages, fields: Sequence[Field], columns: Sequence[int]) -> None:
        self.value_of = itemgetter(*columns)
        self._names = Sorted(pages)

    def add(self, key: Key, root: Root, row: Row, name: Any) -> None:
        if _comparable(value := self.value_of(row)):
            self._names.put(key, root, [value, row[-1]], name)

    def remove(self, key: Key, root: Root, row: Row) -> None:
        if _comparable(value := self.value_of(row)):
            self._names.remove(key, root, [value, row[-1]])

    def find(self, key: Key, root: Root, value: Any) -> Iterable[Any]:
        """`value` is (least, greatest), both inclusive."""
        low, high = value
        if not (_comparable(low) and _comparable(high)):
            return ()
        found = takewhile(lambda item: item[0][0] <= high, self._names.items(key, root, [low]))
        return [name for _, name in sorted(found, key=lambda item: item[0][1])]


class SpanIndex:
    """Over two numeric fields, a low and a high."""

    new = staticmethod(Spans.new)

    def __init__(self, pages: Pages, fields: Sequence[Field], columns: Sequence[int]) -> None:
        self.value_of = itemgetter(*columns)
        self._names = Spans(pages)
        self.find = self._names.find

    def add(self, key: Key, root: Root, row: Row, name: Any) -> None:
        self._names.add(key, root, self.value_of(row), row[-1], name)

    def remove(self, key: Key, root: Root, row: Row) -> None:
        self._names.remove(key, root, self.value_of(row), row[-1])


Index = HashIndex | RangeIndex | SpanIndex


def _comparable(value: float | None) -> bool:
    return value is not None and not isnan(value)
