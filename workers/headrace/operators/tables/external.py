"""A table in a SQL database, written to as a stored one is."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from headrace.errors import RowError
from headrace.operators.tables.indexes import check_primary_key
from headrace.plan.expressions import Expr
from headrace.plan.model import Table
from headrace.rows import Key, Row


class ExternalLookup(Protocol):
    def find(self, parameters: tuple[Any, ...]) -> Sequence[Row]:
        """At least the rows that satisfy the condition, each with a timestamp of 0. The engine tests them again."""

    def prefetch(self, batch: Iterable[tuple[Any, ...]]) -> None:
        """These look-ups are about to come: answer them with one statement."""


class ExternalTable(Protocol):
    """A table in a database. A failed connection raises `Outage`, and a row that the database refuses `RowError`."""

    def lookup(self, conditions: Sequence[Expr]) -> ExternalLookup:
        """Prepare a search for rows that satisfy all `conditions`, made of `TableColumn`, `Parameter` and operators."""

    def insert(self, row: Row) -> None: ...

    def replace(self, old: Row, new: Row) -> None: ...

    def delete(self, row: Row) -> None: ...

    def take_pages(
        self,
        began_ms: int,
        first: int,
        pages: Sequence[Sequence[tuple[Row, int]]],
        reject: Callable[[RowError, Row], None],
        despite_gap: bool,
    ) -> bool:
        """For a view: apply, in one transaction, those pages of (row, weight) that the table has not had.

        They are numbered from `first`, and a new `began_ms` empties the table. Returns False, with nothing done, if it
        lacks earlier pages, unless told to go on `despite_gap`.
        """


class LinkedTable:
    def __init__(self, table: Table, database: ExternalTable) -> None:
        self.database = database
        self._table = table
        self._width = len(table.fields)

    def insert(self, key: Key, row: Row, now: int) -> None:
        check_primary_key(self._table, row)
        self.database.insert((*row[: self._width], 0))

    def replace(self, key: Key, changes: Sequence[tuple[Row, Row]], now: int) -> None:
        for _, new in changes:
            check_primary_key(self._table, new)
        for old, new in changes:
            self.database.replace(old, (*new[: self._width], 0))

    def delete(self, key: Key, rows: Sequence[Row]) -> None:
        for row in rows:
            self.database.delete(row)
