"""A table in a SQL database, written to as a stored one is."""

from collections.abc import Sequence

from headrace.engine.host import ExternalTable
from headrace.engine.rows import Key, Row
from headrace.plan.model import Table


class LinkedTable:
    def __init__(self, table: Table, database: ExternalTable) -> None:
        self.database = database
        self._width = len(table.fields)

    def insert(self, key: Key, row: Row, now: int) -> None:
        self.database.insert((*row[: self._width], 0))

    def replace(self, key: Key, changes: Sequence[tuple[Row, Row]], now: int) -> None:
        for old, new in changes:
            self.database.replace(old, (*new[: self._width], 0))

    def delete(self, key: Key, rows: Sequence[Row]) -> None:
        for row in rows:
            self.database.delete(row)
