"""A view's changes on their way to its table in a database.

They are stored with the view's state and written only once that is committed, so a crash can repeat a write but never
change it. The database notes how many pages it has taken, in the transaction that takes them.
"""

from collections.abc import Callable
from typing import Final

from headrace.errors import RowError
from headrace.operators.tables.external import ExternalTable
from headrace.operators.views.changes import Change, State
from headrace.rows import WHOLE, Row

_PAGE_CHANGES: Final = 64
# The header: when the table's contents began, and the numbers of the first page and of the next.
_BEGAN_MS, _FIRST, _NEXT = range(3)


class Outbox:
    def __init__(self, state: State, table: ExternalTable, reject: Callable[[RowError, Row], None]) -> None:
        self._store, self._table, self._reject = state.store, table, reject
        self._header, self._pages = state.space("header", list), state.space("pages", list)
        self._written: int | None = None

    def begin(self, now_ms: int) -> None:
        """The next write empties the table first."""
        header = self._header.edit[WHOLE]
        for number in range(*header[_FIRST:]) if header else ():
            self._pages.delete(number)
        header[:] = max(now_ms, header[_BEGAN_MS] + 1) if header else now_ms, 0, 0
        self._written = None

    def add(self, changes: list[Change]) -> None:
        header = self._header.edit[WHOLE]
        for start in range(0, len(changes), _PAGE_CHANGES):
            self._pages.delete(header[_NEXT])
            self._pages.edit[header[_NEXT]][:] = changes[start : start + _PAGE_CHANGES]
            header[_NEXT] += 1

    def write(self, *, despite_gap: bool) -> bool:
        """Call it while all state is committed. False if the database has lost pages that it once took."""
        header = self._header.read[WHOLE]
        if not header or header[_NEXT] == self._written:
            return True
        began_ms, first, end = header
        numbers = range(first if self._written is None else self._written, end)
        self._store.prefetch([(self._pages, numbers)])
        pages = [self._pages.read[number] for number in numbers]
        if not self._table.take_pages(began_ms, numbers.start, pages, self._reject, despite_gap):
            return False
        self._written = end
        return True

    def drop_written(self) -> None:
        if self._written is not None and (first := self._header.read[WHOLE][_FIRST]) < self._written:
            for number in range(first, self._written):
                self._pages.delete(number)
            self._header.edit[WHOLE][_FIRST] = self._written
