"""Rows in order of arrival, with the indexes that joins probe."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from headrace.operators.contracts import Compiled
from headrace.operators.structures.map import Map
from headrace.operators.structures.pages import Pages
from headrace.operators.structures.sorted import COUNT, HEIGHT, VALUES, Root, Sorted
from headrace.operators.structures.spans import Spans
from headrace.rows import Key, Row

# Testing this many rows is cheaper than keeping an index of them.
SCANNED_ROWS = 8

# A root is [rows by id, {index name: Map from value to its rows by id}]. A bucket holds copies, so that a probe reads
# one entry rather than a page for each match.
ROWS, INDEXES = range(2)
# An index whose name starts with this maps a row to a (low, high), and is a `Spans` of copies.
SPAN_INDEX = "span "


class IndexedRows:
    """An index is built when it is first probed, so one that is added to a topology later works on stored rows.

    To read the rows in other ways, use `self.rows` on `root[0]`.
    """

    def __init__(self, pages: Pages, indexes: Mapping[str, Compiled]) -> None:
        self.rows = Sorted(pages)
        self._buckets = Map(pages)
        self._spans = Spans(pages)
        self._indexes = indexes

    @staticmethod
    def new() -> Root:
        return [[[], [], 0, 0, 0], {}]

    @staticmethod
    def count(root: Root) -> int:
        count: int = root[ROWS][COUNT]
        return count

    def append(self, key: Key, root: Root, row: Row) -> int:
        """Returns the row's id. Ids start again from 0 once the rows are all gone."""
        number = self.rows.append(key, root[ROWS], row)
        if root[INDEXES]:
            for name in self._kept_indexes(key, root):
                self._link(key, root, name, number, row)
        return number

    def remove(self, key: Key, root: Root, number: int) -> Any:
        """Take out the row of that id and return it, or None."""
        row = self.rows.remove(key, root[ROWS], number)
        if root[INDEXES] and row is not None:
            self._unlink(key, root, number, row)
        return row

    def first(self, key: Key, root: Root) -> Any:
        return self.first_few(key, root)[0]

    def first_few(self, key: Key, root: Root) -> Sequence[Row]:
        """The oldest rows, as many as are stored together. Empty only if there are none."""
        rows = root[ROWS]
        few: Sequence[Row] = (self.rows.first_page(key, rows) if rows[HEIGHT] else rows)[VALUES]
        return few

    def pop_first(self, key: Key, root: Root) -> Any:
        number, row = self.rows.pop_first(key, root[ROWS])
        if root[INDEXES]:
            self._unlink(key, root, number, row)
        return row

    def values(self, key: Key, root: Root) -> Iterable[Row]:
        return self.rows.values(key, root[ROWS])

    def matching(self, key: Key, root: Root, index: str, value: Any, edit: Callable[[], Root]) -> Iterable[Row]:
        """At least the rows that the index maps to the value. `edit` gives this same root, to be changed."""
        if index not in root[INDEXES]:
            if root[ROWS][COUNT] <= SCANNED_ROWS:
                return self.values(key, root)
            root = edit()
            root[INDEXES][index] = Spans.new() if index.startswith(SPAN_INDEX) else Map.new()
            for number, row in self.rows.items(key, root[ROWS]):
                self._link(key, root, index, number, row)
        if index.startswith(SPAN_INDEX):
            return self._spans.find(key, root[INDEXES][index], value)
        bucket = self._buckets.get(key, root[INDEXES][index], value)
        return self.rows.values(key, bucket) if bucket else ()

    def drain(self, key: Key, root: Root) -> Iterable[Row]:
        """Empty the root now, and give its rows while freeing their pages. Read the result to its end."""
        self._drop_indexes(key, root, list(root[INDEXES]))
        return self.rows.drain(key, root[ROWS])

    def clear(self, key: Key, root: Root) -> None:
        self._drop_indexes(key, root, list(root[INDEXES]))
        self.rows.clear(key, root[ROWS])

    def _kept_indexes(self, key: Key, root: Root) -> Iterable[str]:
        if not root[INDEXES].keys() <= self._indexes.keys():
            self._drop_indexes(key, root, root[INDEXES].keys() - self._indexes.keys())
        names: Iterable[str] = root[INDEXES]
        return names

    def _link(self, key: Key, root: Root, name: str, number: int, row: Row) -> None:
        buckets, value = root[INDEXES][name], self._indexes[name](key, row)
        if value is None:
            return
        if name.startswith(SPAN_INDEX):
            self._spans.add(key, buckets, value, number, row)
        else:
            bucket = self._buckets.edit(key, buckets, value) or self._buckets.put(key, buckets, value, Sorted.new())
            self.rows.put(key, bucket, number, row)

    def _unlink(self, key: Key, root: Root, number: int, row: Row) -> None:
        for name in self._kept_indexes(key, root):
            buckets = root[INDEXES][name]
            if (value := self._indexes[name](key, row)) is None:
                continue
            if name.startswith(SPAN_INDEX):
                self._spans.remove(key, buckets, value, number)
            else:
                bucket = self._buckets.edit(key, buckets, value)
                self.rows.remove(key, bucket, number)
                if not bucket[COUNT]:
                    self._buckets.remove(key, buckets, value)
        if not root[ROWS][COUNT]:
            root[INDEXES] = {}

    def _drop_indexes(self, key: Key, root: Root, names: Iterable[str]) -> None:
        for name in names:
            buckets = root[INDEXES].pop(name)
            if name.startswith(SPAN_INDEX):
                self._spans.clear(key, buckets)
                continue
            for _, bucket in self._buckets.items(key, buckets):
                self.rows.clear(key, bucket[:])
            self._buckets.clear(key, buckets)
