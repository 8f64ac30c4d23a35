"""The rows of a sliding window that came after later ones, and so must leave before them."""

from typing import Final

from headrace.operators.structures import Sorted
from headrace.operators.structures.indexed_rows import ROWS
from headrace.operators.windows.base import HELD, Entry, StoredWindow
from headrace.rows import Key

# Only while there are any does an entry end with these: their ids by [time, id], and the latest time of any row.
_IDS: Final = -2
_LATEST: Final = -1


class Stragglers:
    """They stay among the window's rows, in order of arrival. `field` is the position of a row's time."""

    def __init__(self, window: StoredWindow, field: int) -> None:
        self._rows, self._sorted, self._field = window.rows, window.rows.rows, field
        # An entry that is longer than this has some.
        self.usual_length = len(window.new_entry())

    def latest_ms(self, key: Key, entry: Entry) -> int | None:
        if len(entry) > self.usual_length:
            latest_ms: int = entry[_LATEST]
            return latest_ms
        return self._sorted.last(key, entry[HELD][ROWS])[1][self._field] if self._rows.count(entry[HELD]) else None

    def note_arrival(self, key: Key, entry: Entry, latest_ms: int | None) -> None:
        """A row was appended. `latest_ms` is from before it came."""
        if latest_ms is None or not self._rows.count(entry[HELD]):
            return
        number, row = self._sorted.last(key, entry[HELD][ROWS])
        if row[self._field] < latest_ms:
            if len(entry) == self.usual_length:
                entry += Sorted.new(), latest_ms
            self._sorted.put(key, entry[_IDS], [row[self._field], number], number)
        elif len(entry) > self.usual_length:
            entry[_LATEST] = row[self._field]

    def oldest_ms(self, key: Key, entry: Entry) -> int:
        """No row of the window, which must have one, is older."""
        oldest_ms: int = self._rows.first(key, entry[HELD])[self._field]
        if len(entry) > self.usual_length:
            oldest_ms = min(oldest_ms, self._sorted.first(key, entry[_IDS])[0][0])
        return oldest_ms

    def pop_due(self, key: Key, entry: Entry, until_ms: int) -> int | None:
        """The id of the row that is to leave next, if it is a straggler from this time or before."""
        if not self._rows.count(entry[HELD]):
            self.clear(key, entry)
        while len(entry) > self.usual_length:
            (time_ms, _), number = self._sorted.first(key, entry[_IDS])
            if time_ms > min(until_ms, self._rows.first(key, entry[HELD])[self._field]):
                break
            self._sorted.pop_first(key, entry[_IDS])
            if not Sorted.count(entry[_IDS]):
                self.clear(key, entry)
            # It may have left already, to make room or for a newer row of its key.
            if (row := self._sorted.get(key, entry[HELD][ROWS], number)) and row[self._field] == time_ms:
                return int(number)
        return None

    def clear(self, key: Key, entry: Entry) -> None:
        if len(entry) > self.usual_length:
            self._sorted.clear(key, entry[_IDS])
            del entry[self.usual_length :]
