"""A table in a database, as the engine's `ExternalTable`."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Final

import sqlalchemy as sa
from cachetools import TTLCache

from headrace.connectors.sql.database import Database, DatabaseRefusal
from headrace.connectors.sql.fence import Fence
from headrace.connectors.sql.lookup import Answers, Search, SqlLookup
from headrace.connectors.sql.options import Options
from headrace.connectors.sql.schema import Schema, find_schema
from headrace.connectors.sql.view_table import ViewTable
from headrace.errors import RowError
from headrace.plan.expressions import Expr
from headrace.plan.model import Table
from headrace.plan.views.circuit import View
from headrace.rows import Row

# The hidden column that tells equal rows apart, and a test of it.
_ROW_IDS: Final = {"postgresql": ("ctid", "ctid = CAST(:row_id AS tid)"), "sqlite": ("rowid", "rowid = :row_id")}


class SqlTable:
    def __init__(
        self,
        declared: Table,
        options: Options,
        database: Database,
        is_written: bool,
        clock: Callable[[], float],
        view: View | None = None,
    ) -> None:
        """`view` is the one that the table is kept equal to, if any."""
        self.options = options
        self.database = database
        self.fetched_ahead: Answers = {}
        self.cache: Answers | None = None
        if options.cache_rows:
            self.cache = TTLCache(options.cache_rows, options.cache_ttl_ms / 1000, clock, lambda rows: len(rows) or 1)
        self._declared = declared
        self._is_written = is_written
        self._view = view
        self._view_table: ViewTable | None = None
        self._schema: Schema | None = None
        self._searches: dict[tuple[Expr, ...], Search] = {}
        self._fence: Fence | None = None

    def behind(self, fence: Fence) -> "SqlTable":
        """The same table, with the same cache, for one slot. It writes only while the fence is held."""
        self.connect()
        fenced = copy(self)
        fenced._fence = fence
        return fenced

    def connect(self) -> Schema:
        if self._schema is None:
            schema = find_schema(self._declared, self.options, self.database, may_create=self._is_written)
            if self._view:
                self._view_table = ViewTable(self.database, schema, self._view, self.delete)
            self._schema = schema
        return self._schema

    def search(self, conditions: Sequence[Expr]) -> Search:
        """Shared by the tasks of all slots, and so are its cached answers."""
        alike = tuple(conditions)
        if alike not in self._searches:
            self._searches[alike] = Search(self.connect(), conditions, self.database, self.options)
        return self._searches[alike]

    def lookup(self, conditions: Sequence[Expr]) -> SqlLookup:
        return SqlLookup(self, conditions)

    def end_batch(self) -> None:
        self.fetched_ahead.clear()

    def insert(self, row: Row) -> None:
        """With a key this is an upsert, so that an event replayed after a crash leaves the same row."""
        schema = self.connect()
        if schema.key and self._update(self._by_key(row), row):
            return
        try:
            self._check_fence(self._write(self._insertion(row)))
        except RowError:
            # Another writer may have inserted the key since the update found none.
            if not (schema.key and self._check_fence(self._update(self._by_key(row), row))):
                raise

    def replace(self, old: Row, new: Row) -> None:
        self._check_fence(self._update(self._identity(old), new))

    def delete(self, row: Row) -> None:
        self._check_fence(self._write(self.connect().table.delete().where(self._fenced(self._identity(row)))))

    def _insertion(self, row: Row) -> sa.Insert:
        insert, values = self.connect().table.insert(), self._values(row)
        typed = (sa.type_coerce(value, column.type) for column, value in values.items())
        return insert.from_select(list(values), sa.select(*typed).where(self._fenced(sa.true())))

    def _fenced(self, which: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        return which if self._fence is None else sa.and_(which, self._fence.is_held)

    def _check_fence(self, changed_rows: int) -> int:
        if self._fence and not changed_rows:
            self._fence.check()
        return changed_rows

    def take_pages(
        self,
        began_ms: int,
        first: int,
        pages: Sequence[Sequence[tuple[Row, int]]],
        reject: Callable[[RowError, Row], None],
        despite_gap: bool,
    ) -> bool:
        self.connect()
        assert self._view_table
        return self._view_table.take_pages(began_ms, first, pages, reject, despite_gap)

    def _update(self, which: sa.ColumnElement[bool], row: Row) -> int:
        return self._write(self.connect().table.update().where(self._fenced(which)).values(self._values(row)))

    def _write(self, statement: sa.Insert | sa.Update | sa.Delete) -> int:
        # Any answer may be changed by it.
        self.fetched_ahead.clear()
        if self.cache:
            self.cache.clear()
        with self.database.connection() as connection:
            return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount

    def _values(self, row: Row) -> dict[Any, Any]:
        # The row ends in its timestamp, which has no column.
        return {bound.column: bound.written(value) for bound, value in zip(self.connect().columns, row, strict=False)}

    def _identity(self, row: Row) -> sa.ColumnElement[bool]:
        return self._by_key(row) if self.connect().key else self._by_row_id(row)

    def _by_key(self, row: Row) -> sa.ColumnElement[bool]:
        schema = self.connect()
        return sa.and_(*(schema.columns[at].column == schema.columns[at].written(row[at]) for at in schema.key))

    def _by_row_id(self, row: Row) -> sa.ColumnElement[bool]:
        """Picks one row that reads as `row`. The engine writes each of several equal rows in turn."""
        if self.database.dialect not in _ROW_IDS:
            raise DatabaseRefusal(
                f"rows of `{self._declared.name}` can't be updated or deleted, since it has no primary key",
                "declare one",
            )
        row_id, is_that_row = _ROW_IDS[self.database.dialect]
        columns, wanted = self.connect().columns, list(row[: len(self._declared.fields)])
        candidates = sa.select(sa.literal_column(row_id), *(bound.selected for bound in columns)).where(
            *(
                bound.column == bound.written(value)
                for bound, value in zip(columns, wanted, strict=True)
                if bound.comparable in ("number", "text", "bool", "uuid")
            )
        )
        with self.database.connection() as connection:
            found = connection.execute(candidates).all()
        for found_id, *stored in found:
            if [bound.read(value) for bound, value in zip(columns, stored, strict=True)] == wanted:
                return sa.and_(sa.text(is_that_row).bindparams(row_id=found_id))
        return sa.false()
