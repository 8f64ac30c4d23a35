"""One prepared search of an external table: batched, and cached if the table asks for that."""

from collections.abc import Iterable, MutableMapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Final, Protocol

import sqlalchemy as sa

from headrace.connectors.sql.conditions import Parameters, Pushdown
from headrace.connectors.sql.database import Database
from headrace.connectors.sql.options import Options
from headrace.connectors.sql.schema import Schema
from headrace.errors import RowError
from headrace.plan.expressions import Expr
from headrace.rows import Row

# A batch is padded to one of these sizes, so that few statements are ever compiled. SQLite allows 500 in a UNION.
_BATCH_SIZES: Final = (1, 16, 128, 400)

# The values that a search binds. Requests that differ only in what the database is not asked share one.
Request = tuple[Any, ...]
Answers = MutableMapping[tuple["Search", Request], Sequence[Row]]


class Searchable(Protocol):
    options: Options
    database: Database
    fetched_ahead: Answers
    cache: Answers | None

    def connect(self) -> Schema: ...

    def search(self, conditions: Sequence[Expr]) -> "Search": ...


class Search:
    """Joins the table to a relation of numbered requests, so that the database says which request each row answers."""

    def __init__(self, schema: Schema, conditions: Sequence[Expr], database: Database, options: Options) -> None:
        self._schema = schema
        self._pushdown = Pushdown(schema.columns, conditions)
        self._database = database
        self._max_rows = options.max_rows
        self._limit = options.max_rows + 1 if options.first_rows is None else options.first_rows
        self._statements: dict[int, sa.Select[Any]] = {}

    def request(self, parameters: Parameters) -> Request:
        return tuple([binding.value(parameters) for binding in self._pushdown.bindings])

    def run(self, requests: Sequence[Request]) -> list[list[Row]]:
        size = next(size for size in _BATCH_SIZES if size >= len(requests))
        padding = [(None,) * len(self._pushdown.bindings)] * (size - len(requests))
        values = {
            f"v{number}_{position}": value
            for number, request in enumerate([*requests, *padding])
            for position, value in enumerate(request)
        }
        if size not in self._statements:
            self._statements[size] = self._statement(size)
        name = self._schema.table.name
        with self._database.connection() as connection:
            try:
                found: Sequence[Any] = connection.execute(
                    self._statements[size], values | {"requests": len(requests)}
                ).all()
            except ValueError as error:
                # SQLite lets a column of dates or JSON hold anything.
                raise RowError(f"a value in `{name}` does not fit its column's type: {error}") from None
        if len(found) > self._max_rows:
            raise RowError(
                f"a look-up in `{name}` finds more than {self._max_rows} rows: "
                "narrow its condition, or raise the table's max.rows"
            )
        answers: list[list[Row]] = [[] for _ in requests]
        readers = [column.read for column in self._schema.columns]
        for number, *stored in found:
            answers[number].append((*[read(value) for read, value in zip(readers, stored, strict=True)], 0))
        return answers

    def _statement(self, size: int) -> sa.Select[Any]:
        table, columns = self._schema.table, self._schema.columns
        wanted = sa.union_all(*map(self._request_row, range(size))).subquery("wanted")
        return (
            sa.select(wanted.c.number, *(column.selected for column in columns))
            .select_from(wanted.join(table, self._pushdown.clause))
            .where(wanted.c.number < sa.bindparam("requests", type_=sa.Integer()))
            .order_by(*([columns[position].column for position in self._schema.key] or table.primary_key))
            .limit(min(self._limit, self._max_rows + 1))
        )

    def _request_row(self, number: int) -> sa.Select[Any]:
        values: list[sa.ColumnElement[Any]] = [sa.literal_column(str(number), sa.Integer()).label("number")]
        for position, binding in enumerate(self._pushdown.bindings):
            value: sa.ColumnElement[Any] = sa.bindparam(f"v{number}_{position}", type_=binding.column.type)
            if self._database.dialect == "postgresql":
                # It would take a null here for text.
                value = sa.cast(value, binding.column.type)
            values.append(value.label(binding.column.name))
        return sa.select(*values)


class SqlLookup:
    def __init__(self, table: Searchable, conditions: Sequence[Expr]) -> None:
        self._table = table
        self._conditions = conditions

    @cached_property
    def _search(self) -> Search:
        return self._table.search(self._conditions)

    def find(self, parameters: Parameters) -> Sequence[Row]:
        request = self._search.request(parameters)
        rows = self._known(request)
        if rows is None:
            [rows] = self._search.run([request])
            self._remember(request, rows)
        return rows

    def prefetch(self, batch: Iterable[Parameters]) -> None:
        search, ahead = self._search, self._table.fetched_ahead
        requests = [request for request in dict.fromkeys(map(search.request, batch)) if self._known(request) is None]
        # What a batch holds is bounded like one look-up. The rest is fetched when its turn comes.
        room_rows = self._table.options.max_rows - len(ahead) - sum(map(len, ahead.values()))
        for start in range(0, len(requests), _BATCH_SIZES[-1]):
            if room_rows <= 0:
                return
            some = requests[start : start + _BATCH_SIZES[-1]]
            # If one request is at fault, `find` meets it alone, and only that event fails.
            with suppress(RowError):
                for request, rows in zip(some, search.run(some), strict=True):
                    ahead[search, request] = rows
                    self._remember(request, rows)
                    room_rows -= len(rows) + 1

    def _known(self, request: Request) -> Sequence[Row] | None:
        rows = self._table.fetched_ahead.get((self._search, request))
        if rows is None and self._table.cache is not None:
            return self._table.cache.get((self._search, request))
        return rows

    def _remember(self, request: Request, rows: Sequence[Row]) -> None:
        if self._table.cache is not None and len(rows) <= self._table.options.cache_rows:
            self._table.cache[self._search, request] = rows
