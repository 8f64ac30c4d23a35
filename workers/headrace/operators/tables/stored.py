"""A table in Headrace's own state."""

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.errors import RowError
from headrace.operators.contracts import Context, Operator
from headrace.operators.expiry import Expiry
from headrace.operators.structures import Map, Pages, Root
from headrace.operators.structures.indexed_rows import SCANNED_ROWS
from headrace.operators.structures.map import INLINE, SPILL
from headrace.operators.tables.indexes import HashIndex, Index, RangeIndex, SpanIndex, check_primary_key, namer
from headrace.operators.tables.memo import Memo
from headrace.plan.model import Table
from headrace.rows import Key, Row
from headrace.state.store import Entries, Space, Store

# A key's entry is the root of a Map from name to row, then these. A row's name is its primary key, or else its number.
# A stored row is its fields, its ticket of the time-to-live or None, and its number.
NEXT_NUMBER, INDEXES, EXPIRY = 2, 3, 4
TICKET, NUMBER = -2, -1

INDEX_KINDS: dict[str, type[Index]] = {"hash": HashIndex, "range": RangeIndex, "span": SpanIndex}
PREFETCHED_ROWS = 1000


def index_name(kind: str, columns: Sequence[int]) -> str:
    """An index is stored under its definition, so it is kept up even after the query that wanted it is gone."""
    return " ".join([kind, *map(str, columns)])


class StoredTable(Operator):
    """Indexes are built when first searched. Rows are passed in with their fields first; the rest is ignored."""

    def __init__(self, table: Table, context: Context, store: Store, builds_indexes: bool = True) -> None:
        # Each change to the table is added to each of these, as (row, weight).
        self.watchers: list[list[tuple[Row, int]]] = []
        # What queries have computed from all the rows of each key.
        self.memos: list[Memo] = []
        self._table = table
        self._store = store
        self._builds_indexes = builds_indexes
        self._width = len(table.fields)
        self._pages = Pages(context.space)
        self._rows = Map(self._pages)
        self._primary = namer(table.fields, table.unique[0]) if table.unique else None
        self._other_unique = [index_name("hash", columns) for columns in table.unique[1:]]
        self._indexes: dict[str, Index] = {}
        self._expiry = None if table.ttl_ms is None else Expiry(self._pages, table.ttl_ms, context.schedule)
        self.space = context.space("rows", lambda: [{}, None, 0, {}, None])
        self._read: Entries = self.space.read
        self._edit: Entries = self.space.edit

    def scan(self, key: Key) -> Iterable[Row]:
        root = self._read[key]
        if root[SPILL] is None:
            rows: Iterable[Row] = root[INLINE].values()
            return rows
        return (row for _, row in self._rows.items(key, root))

    def all_rows(self) -> list[Row]:
        """Those of every key. Slow: it reads all of a slot's addresses."""
        keys = list(self.space.addresses())
        self._store.prefetch([(self.space, keys)])
        return [row for key in keys for row in self.scan(key)]

    def get(self, key: Key, name: Any) -> Sequence[Row]:
        """The row with this primary key, if any."""
        row = self._rows.get(key, self._read[key], name)
        return () if row is None else (row,)

    def search(self, key: Key, index: str, value: Any) -> Iterable[Row]:
        """At least the rows that the index has for the value."""
        root = self._read[key]
        if index not in root[INDEXES]:
            if Map.count(root) <= SCANNED_ROWS or not self._builds_indexes:
                return self.scan(key)
            root = self._edit[key]
            root[INDEXES][index] = self._index(index).new()
            for name, row in self._rows.items(key, root):
                self._index(index).add(key, root[INDEXES][index], row, name)
        return self._named(key, root, list(self._index(index).find(key, root[INDEXES][index], value)))

    def wanted(self, key: Key, names: Iterable[Any]) -> tuple[Space, list[Any]]:
        """The entries that `get` will read for these names."""
        return self._rows.wanted(key, self._read[key], names)

    def insert(self, key: Key, row: Row, now: int) -> int:
        """Gives the row's number."""
        check_primary_key(self._table, row)
        if self._other_unique or (self._primary and self.get(key, self._primary(row))):
            self._check_unique(key, (), [row])
        root = self._edit[key]
        number: int = root[NEXT_NUMBER]
        root[NEXT_NUMBER] = number + 1
        self._write(key, root, None, (*row[: self._width], None, number), now)
        return number

    def put(self, key: Key, row: Row, now: int) -> None:
        """Insert the row, or replace the one with its primary key. The table has no other unique index."""
        root, name = self._edit[key], self._primary(row)  # type: ignore[misc]
        if (old := root[INLINE].get(name)) and not (self._expiry or root[INDEXES] or self.watchers):
            root[INLINE][name] = new = (*row[: self._width], None, old[NUMBER])
            for memo in self.memos:
                memo.note_change(key, old, new)
        elif old := old or self._rows.get(key, root, name):
            self._write(key, root, old, (*row[: self._width], old[TICKET], old[NUMBER]), now)
        else:
            self.insert(key, row, now)

    def replace(self, key: Key, changes: Sequence[tuple[Row, Row]], now: int) -> None:
        """Each (stored row, its new fields), all or none."""
        if len(changes) == 1 and not self._other_unique:
            ((old, new),) = changes
            if not self._primary or self._primary(old) == self._primary(new):
                self._write(key, self._edit[key], old, (*new[: self._width], old[TICKET], old[NUMBER]), now)
                return
        olds, news = zip(*changes, strict=True)
        self._check_unique(key, olds, news)
        root = self._edit[key]
        renamed = {old[NUMBER] for old, new in changes if self._primary and self._primary(old) != self._primary(new)}
        # Names may pass from one row to another, so all are given up before any is taken.
        for old in olds if renamed else ():
            if old[NUMBER] in renamed:
                self._remove(key, root, old)
        for old, new in changes:
            if old[NUMBER] in renamed:
                root[NEXT_NUMBER] += 1
                self._write(key, root, None, (*new[: self._width], None, root[NEXT_NUMBER] - 1), now)
            else:
                self._write(key, root, old, (*new[: self._width], old[TICKET], old[NUMBER]), now)

    def delete(self, key: Key, rows: Sequence[Row]) -> None:
        root = self._edit[key]
        for row in rows:
            self._remove(key, root, row)
        self._tidy(root)

    def tick(self, key: Key, now: int) -> Iterable[Any]:
        root = self._edit[key]
        if self._expiry and root[EXPIRY]:
            for name in self._expiry.due(key, root[EXPIRY], now):
                self._unlink(key, root, self._rows.remove(key, root, name))
            self._tidy(root)
        return ()

    def _name(self, row: Row) -> Any:
        return self._primary(row) if self._primary else row[NUMBER]

    def _index(self, name: str) -> Index:
        if name not in self._indexes:
            kind, *columns = name.split()
            self._indexes[name] = INDEX_KINDS[kind](self._pages, self._table.fields, list(map(int, columns)))
        return self._indexes[name]

    def _named(self, key: Key, root: Root, names: list[Any]) -> Iterable[Row]:
        if len(names) <= PREFETCHED_ROWS:
            return self._fetched(key, root, names)
        batches = (names[start : start + PREFETCHED_ROWS] for start in range(0, len(names), PREFETCHED_ROWS))
        return (row for batch in batches for row in self._fetched(key, root, batch))

    def _fetched(self, key: Key, root: Root, names: Iterable[Any]) -> list[Row]:
        names = [tuple(name) if type(name) is list else name for name in names]
        if root[SPILL] and not self._store.all_cached:
            self._store.prefetch([self.wanted(key, names)])
        return self._rows.get_all(key, root, names)

    def _write(self, key: Key, root: Root, old: Row | None, row: Row, now: int) -> None:
        name = self._name(row)
        if self._expiry:
            root[EXPIRY] = root[EXPIRY] or Expiry.new()
            row = (*row[:TICKET], self._expiry.touch(key, root[EXPIRY], name, row[TICKET], now), row[NUMBER])
        for stored_name, index_root in root[INDEXES].items():
            index = self._index(stored_name)
            if old is None or index.value_of(old) != index.value_of(row):
                if old is not None:
                    index.remove(key, index_root, old)
                index.add(key, index_root, row, name)
        self._rows.put(key, root, name, row)
        for memo in self.memos:
            memo.note_change(key, old, row)
        for changes in self.watchers:
            changes += ((row, 1),) if old is None else ((old, -1), (row, 1))

    def _remove(self, key: Key, root: Root, row: Row) -> None:
        self._rows.remove(key, root, self._name(row))
        self._unlink(key, root, row)
        if self._expiry and root[EXPIRY]:
            self._expiry.forget(key, root[EXPIRY], row[TICKET])

    def _unlink(self, key: Key, root: Root, row: Row) -> None:
        for memo in self.memos:
            memo.note_change(key, row, None)
        for changes in self.watchers:
            changes.append((row, -1))
        for stored_name, index_root in root[INDEXES].items():
            self._index(stored_name).remove(key, index_root, row)

    def _tidy(self, root: Root) -> None:
        if not Map.count(root):
            root[NEXT_NUMBER:] = 0, {}, None

    def _check_unique(self, key: Key, olds: Sequence[Row], news: Sequence[Row]) -> None:
        for row in news:
            check_primary_key(self._table, row)
        for columns, index in zip(self._table.unique, [None, *self._other_unique], strict=False):
            value_of = self._index(index).value_of if index else self._primary
            assert value_of
            freed, taken = set(map(value_of, olds)), set()
            # As in SQL, a null equals nothing, so it clashes with nothing.
            for row in (row for row in news if all(row[column] is not None for column in columns)):
                value = value_of(row)
                if value in taken or (
                    value not in freed
                    and any(
                        value_of(r) == value
                        for r in (self.search(key, index, value) if index else self.get(key, value))
                    )
                ):
                    names = ", ".join(self._table.fields[column].name for column in columns)
                    raise RowError(
                        f"table `{self._table.name}` already has a row with this {names}",
                        "use `update or insert into` to replace it",
                    )
                taken.add(value)
