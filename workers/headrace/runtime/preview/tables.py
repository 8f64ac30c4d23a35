"""A SQL table for a preview: it reads the database, and keeps its own changes in memory."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import Any

from headrace.errors import RowError
from headrace.operators.tables.external import ExternalLookup, ExternalTable
from headrace.plan.expressions import Comparison, Expr, Parameter, TableColumn
from headrace.rows import Row
from headrace.state.packing import pack


class ShadowedTable:
    """Implements `ExternalTable`. `stored` is None for a table that a worker would create, and `key` may be empty."""

    def __init__(self, stored: ExternalTable | None, key: Sequence[int]) -> None:
        self._stored, self._key = stored, key
        # The rows that the preview wrote, by their identity and then a number, since rows with no key may be equal.
        self._written: dict[bytes, dict[int, Row]] = {}
        self._numbers = count()
        # How many of the database's rows of each identity it has replaced or deleted.
        self._hidden: Counter[bytes] = Counter()
        # The written rows by the values of some columns.
        self._indexes: dict[tuple[int, ...], dict[Hashable, dict[int, Row]]] = {}

    def lookup(self, conditions: Sequence[Expr]) -> ExternalLookup:
        pinned = dict(filter(None, map(_pinned_column, conditions)))
        if (columns := tuple(pinned)) not in self._indexes:
            index = self._indexes[columns] = {}
            for number, row in (item for rows in self._written.values() for item in rows.items()):
                index.setdefault(_values(row, columns), {})[number] = row
        stored = self._stored.lookup(conditions) if self._stored else None
        return _Lookup(stored, self._visible, self._indexes[columns], tuple(pinned.values()))

    def insert(self, row: Row) -> None:
        if self._key:
            self.delete(row)
        number = next(self._numbers)
        self._written.setdefault(self._identity(row), {})[number] = row
        for columns, index in self._indexes.items():
            index.setdefault(_values(row, columns), {})[number] = row

    def replace(self, old: Row, new: Row) -> None:
        self.delete(old)
        self.insert(new)

    def delete(self, row: Row) -> None:
        if not (rows := self._written.get(identity := self._identity(row))):
            self._hidden[identity] += 1
            return
        number, row = rows.popitem()
        if not rows:
            del self._written[identity]
        for columns, index in self._indexes.items():
            del (alike := index[_values(row, columns)])[number]
            if not alike:
                del index[_values(row, columns)]

    def take_pages(
        self,
        began_ms: int,
        first: int,
        pages: Sequence[Sequence[tuple[Row, int]]],
        reject: Callable[[RowError, Row], None],
        despite_gap: bool,
    ) -> bool:
        """A view's rows are read from the view, and never from its table."""
        return True

    def _identity(self, row: Row) -> bytes:
        return pack([row[at] for at in self._key] if self._key else list(row[:-1]))

    def _visible(self, rows: Sequence[Row]) -> list[Row]:
        if not self._hidden:
            return list(rows)
        seen, visible = Counter[bytes](), []
        for row in rows:
            seen[identity := self._identity(row)] += 1
            if seen[identity] > self._hidden[identity]:
                visible.append(row)
        return visible


class _Lookup:
    def __init__(
        self,
        stored: ExternalLookup | None,
        visible: Callable[[Sequence[Row]], list[Row]],
        index: dict[Hashable, dict[int, Row]],
        parameters: tuple[int, ...],
    ) -> None:
        self._stored, self._visible, self._index, self._parameters = stored, visible, index, parameters

    def find(self, parameters: tuple[Any, ...]) -> Sequence[Row]:
        stored = self._visible(self._stored.find(parameters)) if self._stored else []
        return [*stored, *self._index.get(_values(parameters, self._parameters), {}).values()]

    def prefetch(self, batch: Iterable[tuple[Any, ...]]) -> None:
        if self._stored:
            self._stored.prefetch(batch)


def _values(row: Sequence[Any], positions: Sequence[int]) -> Hashable:
    return tuple([row[at] for at in positions])


def _pinned_column(condition: Expr) -> tuple[int, int] | None:
    """For `column == parameter`, their positions, if Python finds their values equal whenever the engine does."""
    if isinstance(condition, Comparison) and condition.operator == "==":
        for column, given in (condition.left, condition.right), (condition.right, condition.left):
            if isinstance(column, TableColumn) and isinstance(given, Parameter):
                is_alike = column.type is given.type or {column.type.kind, given.type.kind} == {"int", "long"}
                if is_alike and not column.type.is_nested and column.type.kind != "object":
                    return column.index, given.index
    return None
