"""Windows whose rows leave in the order that they came."""

from collections.abc import Iterator, Sequence

from headrace.engine.operators import Context
from headrace.engine.rows import CURRENT, EXPIRED, RESET_EVENT, Event, Key, Row
from headrace.engine.windows.base import ALARM, HELD, Chunks, Entry, StoredWindow, expired, stamped, time_reader
from headrace.plan.expressions import Column


class Length(StoredWindow):
    def __init__(self, context: Context, length: int) -> None:
        super().__init__(context)
        self._length = length

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        if not self._length:
            return ([event for row in rows for event in ((CURRENT, row), (EXPIRED, row), RESET_EVENT)],)
        held = self.edit[key][HELD]
        events = []
        for row in rows:
            if self.rows.count(held) >= self._length:
                events.append(expired(self.rows.pop_first(key, held), now))
            self.rows.append(key, held, row)
            events.append((CURRENT, row))
        return (events,)


class Time(StoredWindow):
    """A key has one timer, for its oldest row."""

    leaves_as = EXPIRED

    def __init__(self, context: Context, duration_ms: int) -> None:
        super().__init__(context)
        self.duration_ms = duration_ms

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        entry = self.edit[key]
        if len(rows) == 1 and entry[ALARM] is not None and entry[ALARM] > now:
            self.rows.append(key, entry[HELD], rows[0])
            return (((CURRENT, rows[0]),),)
        return (self.slide(key, entry, rows, now),)

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        return (self.due(key, entry, now),)

    def slide(self, key: Key, entry: Entry, rows: Sequence[Row], now: int) -> Iterator[Event]:
        for row in rows:
            if entry[ALARM] is not None and entry[ALARM] <= now:
                yield from self.due(key, entry, now)
            yield from self.admit(key, entry, row, now)
            self.watch_oldest(key, entry)

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        self.rows.append(key, entry[HELD], row)
        return ((CURRENT, row),)

    def take_oldest(self, key: Key, entry: Entry) -> Row:
        row: Row = self.rows.pop_first(key, entry[HELD])
        return row

    def due(self, key: Key, entry: Entry, now: int) -> Iterator[Event]:
        held = entry[HELD]
        while self.rows.count(held) and self.rows.first(key, held)[-1] + self.duration_ms <= now:
            yield self.leaves_as, stamped(self.take_oldest(key, entry), now)
        self.watch_oldest(key, entry)

    def watch_oldest(self, key: Key, entry: Entry) -> None:
        if self.rows.count(entry[HELD]):
            self.wake(key, entry, self.rows.first(key, entry[HELD])[-1] + self.duration_ms)


class TimeLength(Time):
    def __init__(self, context: Context, duration_ms: int, length: int) -> None:
        super().__init__(context, duration_ms)
        self._length = length

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self.slide(key, self.edit[key], rows, now),)

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        if not self._length:
            return ((CURRENT, row),)
        full = self.rows.count(entry[HELD]) >= self._length
        leaving = [expired(self.take_oldest(key, entry), now)] if full else []
        return *leaving, *super().admit(key, entry, row, now)


class Delay(Time):
    leaves_as = CURRENT

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self.slide(key, self.edit[key], rows, now),)

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        self.rows.append(key, entry[HELD], row)
        return ()


class ExternalTime(StoredWindow):
    def __init__(self, context: Context, time: Column, duration_ms: int) -> None:
        super().__init__(context)
        self._time_of = time_reader(context, time)
        self._field = time.index
        self._duration_ms = duration_ms

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self._slide(key, rows),)

    def _slide(self, key: Key, rows: Sequence[Row]) -> Iterator[Event]:
        held = self.edit[key][HELD]
        for time_ms, row in self.evaluated(self._time_of, key, rows):
            while self.rows.count(held) and self.rows.first(key, held)[self._field] + self._duration_ms <= time_ms:
                yield expired(self.rows.pop_first(key, held), time_ms)
            self.rows.append(key, held, row)
            yield CURRENT, row
