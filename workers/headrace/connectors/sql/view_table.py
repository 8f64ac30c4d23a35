"""Applies the pages of a view's changes to its table, each exactly once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, Final

import sqlalchemy as sa

from headrace.connectors.sql.database import Database, DatabaseRefusal
from headrace.connectors.sql.schema import Schema
from headrace.errors import HeadraceError, RowError
from headrace.plan.views.circuit import View
from headrace.plan.views.terms import is_scalar
from headrace.rows import Row
from headrace.state.packing import pack

_PROGRESS: Final = "headrace_views"

Change = tuple[Row, int]


class ViewTable:
    """`delete_one` removes one of several equal rows."""

    def __init__(self, database: Database, schema: Schema, view: View, delete_one: Callable[[Row], None]) -> None:
        self._database, self._schema, self._delete_one = database, schema, delete_one
        is_searchable = view.key is not None and all(is_scalar(view.fields[at].type) for at in view.key)
        self._key = view.key if is_searchable else None
        self._progress = sa.Table(
            _PROGRESS,
            sa.MetaData(),
            sa.Column("table_name", sa.String(255), primary_key=True),
            sa.Column("began_ms", sa.BigInteger()),
            sa.Column("pages", sa.BigInteger()),
            schema=schema.table.schema,
        )
        self._own = self._progress.c.table_name == schema.table.name
        try:
            self._create_progress()
        except HeadraceError:
            # Workers that start together race to create it.
            self._create_progress()
        if schema.is_new:
            self._execute(self._progress.update().where(self._own).values(began_ms=0, pages=0))

    def take_pages(
        self,
        began_ms: int,
        first: int,
        pages: Sequence[Sequence[Change]],
        reject: Callable[[RowError, Row], None],
        despite_gap: bool,
    ) -> bool:
        progress, refused = self._progress, list[tuple[RowError, Row]]()
        with self._transaction():
            # An update locks the row, so an ex-owner that wakes up waits, and then finds its pages taken.
            self._execute(progress.update().where(self._own).values(pages=progress.c.pages))
            found = self._execute(sa.select(progress.c.began_ms, progress.c.pages).where(self._own)).one()
            taken = found.pages if found.began_ms == began_ms else 0
            if taken < first and not despite_gap:
                return False
            if found.began_ms != began_ms and not first:
                self._execute(self._schema.table.delete())
            changes = _net(chain.from_iterable(pages[max(0, taken - first) :]))
            if self._attempt(changes):
                refused = [(error, row) for row, n in changes if (error := self._attempt([(row, n)])) and n > 0]
            done = max(taken, first + len(pages))
            self._execute(progress.update().where(self._own).values(began_ms=began_ms, pages=done))
        for error, row in refused:
            reject(error, row)
        return True

    def _create_progress(self) -> None:
        with self._database.connection() as connection:
            self._progress.create(connection, checkfirst=True)
        has_rows = self._execute(sa.select(sa.literal(1)).select_from(self._schema.table).limit(1)).first()
        if not self._execute(sa.select(self._progress).where(self._own)).first():
            if has_rows:
                raise DatabaseRefusal(
                    f"the table `{self._schema.table.name}` in {self._database.address} has rows that no view wrote, "
                    "and a view would delete them",
                    "empty the table, or name another with table='...'",
                )
            self._execute(self._progress.insert().values(table_name=self._schema.table.name, began_ms=0, pages=0))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._execute(sa.text("BEGIN"))
        try:
            if self._database.dialect == "postgresql":
                # A frozen worker must not keep the next owner out.
                self._execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = '15s'"))
            yield
            self._execute(sa.text("COMMIT"))
        except BaseException as error:
            with suppress(HeadraceError):
                self._execute(sa.text("ROLLBACK"))
            if isinstance(error, RowError):
                hint = "remove the constraints and triggers that tie the view's table to others"
                raise DatabaseRefusal(error.message, hint) from None
            raise

    def _attempt(self, changes: Sequence[Change]) -> RowError | None:
        """All of the changes, or none and the cause."""
        self._execute(sa.text("SAVEPOINT attempt"))
        refusal = None
        try:
            self._delete([row for row, weight in changes for _ in range(-weight)])
            if added := [self._values(row) for row, weight in changes for _ in range(weight)]:
                self._execute(self._schema.table.insert(), added)
        except RowError as error:
            refusal = error
            self._execute(sa.text("ROLLBACK TO SAVEPOINT attempt"))
        self._execute(sa.text("RELEASE SAVEPOINT attempt"))
        return refusal

    def _delete(self, rows: Sequence[Row]) -> None:
        if self._key is None:
            for row in rows:
                self._delete_one(row)
            return
        columns = self._schema.columns
        by_nulls: dict[tuple[int, ...], list[dict[str, Any]]] = defaultdict(list)
        for row in rows:
            given = {f"key{at}": columns[at].written(row[at]) for at in self._key if row[at] is not None}
            by_nulls[tuple(at for at in self._key if row[at] is None)].append(given)
        for nulls, keys in by_nulls.items():
            tests = (columns[at].column == (None if at in nulls else sa.bindparam(f"key{at}")) for at in self._key)
            self._execute(self._schema.table.delete().where(*tests), keys)

    def _values(self, row: Row) -> dict[str, Any]:
        return {bound.column.key: bound.written(value) for bound, value in zip(self._schema.columns, row, strict=True)}

    def _execute(self, statement: sa.Executable, parameters: list[dict[str, Any]] | None = None) -> Any:
        with self._database.connection() as connection:
            return connection.execute(statement, parameters)


def _net(changes: Iterator[Change]) -> list[Change]:
    """One change for each row, with the removals first."""
    net: dict[bytes, Change] = {}
    for row, weight in changes:
        name = pack(row)
        net[name] = row, weight + net.get(name, (row, 0))[1]
    return sorted((change for change in net.values() if change[1]), key=lambda change: change[1] > 0)
