"""Sliding windows that hold at most one row for each value of a key."""

from collections.abc import Sequence
from typing import Final

from headrace.operators.contracts import Context, Window
from headrace.operators.last_changes import LastChanges
from headrace.operators.structures import IndexedRows, Map
from headrace.operators.structures.indexed_rows import ROWS
from headrace.operators.windows.base import HELD, OWN, Chunks, Entry, StoredWindow, expired, namer
from headrace.operators.windows.only_row import OnlyRow
from headrace.operators.windows.recent import forget_due
from headrace.operators.windows.sliding import Time
from headrace.plan.expressions import Expr
from headrace.rows import CURRENT, Event, Key, Row

# From a row's name to its id. A row that is replaced leaves this map too, so both are in order of arrival.
PLACES: Final = OWN


class Keyed(StoredWindow):
    def __init__(self, context: Context, keys: Sequence[Expr]) -> None:
        StoredWindow.__init__(self, context)
        self.keep_by(keys)

    def keep_by(self, keys: Sequence[Expr]) -> None:
        self.places = Map(self.pages)
        self.name_of = namer(self.context, keys)

    def new_entry(self) -> Entry:
        return [IndexedRows.new(), None, Map.new()]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self.places.clear(key, entry[PLACES])

    def replace(self, key: Key, entry: Entry, rows: Sequence[Row], now: int, most: int | None = None) -> list[Event]:
        held, places = entry[HELD], entry[PLACES]
        events = []
        for name, row in self.evaluated(self.name_of, key, rows):
            place = self.places.remove(key, places, name)
            if place is not None:
                events.append(expired(self.rows.remove(key, held, place), now))
            elif most is not None and self.rows.count(held) >= most:
                events.append(expired(self.take_oldest(key, entry), now))
            self.places.put(key, places, name, self.rows.append(key, held, row))
            events.append((CURRENT, row))
        return events

    def take_oldest(self, key: Key, entry: Entry) -> Row:
        name, _ = next(self.places.items(key, entry[PLACES]))
        row: Row = self.rows.remove(key, entry[HELD], self.places.remove(key, entry[PLACES], name))
        return row


class Latest(Keyed):
    """With `length`, the oldest row makes way for a new key."""

    def __init__(self, context: Context, keys: Sequence[Expr], length: int | None = None) -> None:
        super().__init__(context, keys)
        self._length = length

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self.replace(key, self.edit[key], rows, now, self._length),)


class LatestInTime(Keyed, Time):
    push_one = Keyed.push_one

    def __init__(self, context: Context, key: Expr, duration_ms: int) -> None:
        Time.__init__(self, context, duration_ms)
        self.keep_by([key])

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        return self.replace(key, entry, (row,), now)

    def has_closed_for(self, key: Key, entry: Entry, row: Row, now: int) -> bool:
        """It would also have left if a later row of its key has come."""
        try:
            name = self.name_of(key, row)
        except Exception:
            # It fails again when it is admitted, and is reported then.
            return False
        place = self.places.get(key, entry[PLACES], name)
        is_replaced = place is not None and self.rows.rows.get(key, entry[HELD][ROWS], place)[-1] > row[-1]
        return is_replaced or super().has_closed_for(key, entry, row, now)

    def take(self, key: Key, entry: Entry, number: int) -> Row:
        row = super().take(key, entry, number)
        self.places.remove(key, entry[PLACES], self.name_of(key, row))
        return row


def latest(context: Context, keys: Sequence[Expr]) -> Window:
    return OnlyRow(context) if list(keys) == [context.apart_by] else Latest(context, keys)


def latest_in_time(context: Context, key: Expr, duration_ms: int) -> Window:
    return OnlyRow(context, duration_ms) if key == context.apart_by else LatestInTime(context, key, duration_ms)


class First(Keyed):
    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        events = []
        for name, row in self.evaluated(self.name_of, key, rows):
            if self.places.get(key, self.read[key][PLACES], name) is None:
                entry = self.edit[key]
                place = self.rows.append(key, entry[HELD], row) if self.context.searched else 0
                self.places.put(key, entry[PLACES], name, place)
                events.append((CURRENT, row))
        return (events,) if events else ()


class Deduplicate(Keyed):
    """It holds no rows: its map gives the time at which each name may pass again."""

    def __init__(self, context: Context, key: Expr, duration_ms: int) -> None:
        super().__init__(context, [key])
        self._duration_ms = duration_ms
        # The same times, for a late row to ask when the map has dropped them.
        known_from_ms = context.passed_ms() and context.passed_ms() + duration_ms + 1
        self._spells = LastChanges(known_from_ms, context.stored_changes)

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        self.tick(key, now)
        events = []
        for name, row in self.evaluated(self.name_of, key, rows):
            time_ms = min(row[-1], now) if self.context.refuses_late else now
            # A repeat that comes exactly one duration later is still dropped.
            free_ms = time_ms + self._duration_ms + 1
            taken_until_ms = self.places.get(key, self.read[key][PLACES], name) or 0
            if time_ms < taken_until_ms <= free_ms + self._duration_ms:
                continue
            if time_ms < taken_until_ms or (time_ms < now and self._spells.is_after((key, name), time_ms)):
                self.context.reject_late(key, row, now - time_ms)
                continue
            entry = self.edit[key]
            if taken_until_ms:
                self.places.remove(key, entry[PLACES], name)
            self.wake(key, entry, self.places.put(key, entry[PLACES], name, free_ms))
            self._spells.note((key, name), free_ms)
            events.append((CURRENT, row))
        return (events,) if events else ()

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        if (due_ms := forget_due(self.places, key, entry[PLACES], now)) is not None:
            self.wake(key, entry, due_ms)
        return ()
