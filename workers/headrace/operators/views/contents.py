"""The rows that a view holds, for `headrace query` and for whatever is added to a running app."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from headrace.operators.tables.stored import StoredTable
from headrace.operators.views.changes import Change, Deadlines, State
from headrace.plan.views.circuit import Horizon, View
from headrace.rows import NEVER, WHOLE
from headrace.state.packing import hashable, pack


def identity(view: View) -> Sequence[int]:
    """The positions of the fields that a row is stored under."""
    return range(len(view.fields)) if view.key is None else view.key


class Contents:
    """An entry is a row and its count. With a `retention`, a row goes once nothing can change it."""

    def __init__(self, state: State, view: View) -> None:
        self._state, self._space = state, state.space("rows", list)
        self._repeats = view.key is None
        self._address: Callable[[Any], Any] = itemgetter(*identity(view)) if identity(view) else lambda row: WHOLE
        self._time, self._deadlines = 0, None
        if view.retention_ms is not None and view.lags_us:
            self._time = min(view.lags_us, key=lambda at: (at not in identity(view), view.lags_us[at]))
            self._deadlines = Deadlines(state, Horizon(view.output.row[self._time], view.lags_us[self._time]), 1)

    @property
    def due_ms(self) -> int:
        return self._deadlines.queue.due_ms if self._deadlines else NEVER

    def apply(self, changes: list[Change]) -> list[int]:
        """The removals come first. Where rows can repeat, gives how many of each there were before."""
        address_of, edit, delete = self._address, self._space.edit, self._space.delete
        before = []
        if self._repeats:
            self._state.store.prefetch([(self._space, [address_of(row) for row, _ in changes])])
            for row, weight in changes:
                entry = edit[address_of(row)]
                before.append(count := entry[1] if entry else 0)
                entry[:] = (row, count + weight) if count + weight > 0 else ()
        else:
            for row, weight in changes:
                # Deleting first saves loading an entry that is to be replaced.
                delete(address := address_of(row))
                if weight > 0:
                    edit[address][:] = row, 1
        for row, weight in changes if self._deadlines else ():
            if self._deadlines and weight > 0 and row[self._time] is not None:
                self._deadlines.add(address_of(row), row[self._time])
        return before

    def expire(self, now_ms: int) -> None:
        if deadlines := self._deadlines:
            for address in deadlines.take(now_ms, self._space):
                entry = self._space.read[address]
                if entry and (time := entry[0][self._time]) is not None and deadlines.due_ms(time) <= now_ms:
                    self._space.delete(address)

    def rows(self, addresses: Sequence[Any] | None) -> list[Change]:
        return [(hashable(entry[0]), entry[1]) for _, entry in self._state.entries(self._space, addresses) if entry]


class JoinedRows:
    """Keeps the table that event queries search equal to a view. An entry has the numbers of a row's copies there."""

    def __init__(self, state: State, table: StoredTable, removes: bool) -> None:
        self._table = table
        self._numbers = state.space("numbers", list) if removes else None

    def apply(self, changes: list[Change], now_ms: int) -> None:
        table = self._table
        for row, weight in changes:
            numbers = self._numbers.edit[pack(row)] if self._numbers else []
            for _ in range(-weight):
                table.delete(WHOLE, table.get(WHOLE, numbers.pop()))
            numbers += [table.insert(WHOLE, row, now_ms) for _ in range(weight)]
