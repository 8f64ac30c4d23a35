"""The rows that sort first."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from headrace.operators.contracts import Context
from headrace.operators.structures import Sorted
from headrace.operators.windows.base import HELD, OWN, Chunks, Entry, StoredWindow, expired
from headrace.rows import CURRENT, Event, Key, Row

# ORDER gives the rows' ids by rank. Joins see the rows in that order once the window has OVERFLOWED, as in Siddhi.
ORDER, OVERFLOWED = range(OWN, OWN + 2)


class Sort(StoredWindow):
    def __init__(self, context: Context, length: int, fields: Sequence[tuple[int, bool]]) -> None:
        """`fields` holds (position, descending)."""
        super().__init__(context)
        self._length = length
        self._fields = fields
        self._sorted = Sorted(self.pages)

    def new_entry(self) -> Entry:
        return [*super().new_entry(), Sorted.new(), False]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self._sorted.clear(key, entry[ORDER])

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        entry = self.edit[key]
        events: list[Event] = []
        for row in rows:
            place = self.rows.append(key, entry[HELD], row)
            self._sorted.put(key, entry[ORDER], [*self._rank(row), place], place)
            events.append((CURRENT, row))
            if self.rows.count(entry[HELD]) > self._length:
                place = self._sorted.remove(key, entry[ORDER], self._sorted.last(key, entry[ORDER])[0])
                events.append(expired(self.rows.remove(key, entry[HELD], place), now))
                entry[OVERFLOWED] = self._length > 0
        return (events,)

    def contents(self, key: Key) -> Iterable[Row]:
        entry = self.read[key]
        if not entry[OVERFLOWED]:
            return super().contents(key)
        return (self._sorted.get(key, entry[HELD][0], place) for place in self._sorted.values(key, entry[ORDER]))

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        found = super().matching(key, index, value)
        return sorted(found, key=self._rank) if self.read[key][OVERFLOWED] else found

    def _rank(self, row: Row) -> list[Any]:
        return [part for position, descending in self._fields for part in _rank_of(row[position], descending)]


def _rank_of(value: Any, descending: bool) -> tuple[int, Any]:
    """Nulls come last either way, and NaN is the greatest number."""
    if value is None:
        return 2, 0
    if value != value:
        return -1 if descending else 1, 0
    if not descending:
        return 0, value
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    # The closing 1 puts a text before its own prefixes.
    return 0, [*(-ord(letter) for letter in value), 1] if isinstance(value, str) else -value
