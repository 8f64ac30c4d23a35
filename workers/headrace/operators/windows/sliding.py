"""Windows whose rows leave in the order that they came."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from headrace.operators.contracts import Context
from headrace.operators.windows.base import ALARM, HELD, Chunks, Entry, StoredWindow, expired, stamped
from headrace.operators.windows.field_clock import field_clock, units_per_ms
from headrace.operators.windows.stragglers import Stragglers
from headrace.plan.expressions import Column
from headrace.rows import CURRENT, EXPIRED, RESET_EVENT, Event, Key, Row

# The alarm for a row that was already due when it came. It stays for the rest of that instant.
OVERDUE = -2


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

    def push_one(self, key: Key, row: Row, now: int) -> Sequence[Row] | None:
        if not self._length:
            return None
        held = self.edit[key][HELD]
        leaving = (self.rows.pop_first(key, held),) if self.rows.count(held) >= self._length else ()
        self.rows.append(key, held, row)
        return leaving


class Time(StoredWindow):
    """A key has one timer, for its oldest row.

    Where expiry need not be punctual, rows leave when their key is next used. The timer then only frees what is left
    over, a page of rows at a time.
    """

    leaves_as = EXPIRED
    # With a number, the oldest row also leaves to make room.
    most_rows: int | None = None

    def __init__(self, context: Context, duration_ms: int) -> None:
        super().__init__(context)
        self.duration_ms = duration_ms
        self._lazy_clock = context.lazy_clock if self.leaves_as == EXPIRED else None
        self._refuses_late = context.refuses_late
        self._stragglers = Stragglers(self, -1)
        self._usual_length = self._stragglers.usual_length

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self._stragglers.clear(key, entry)

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self.slide(key, self.edit[key], rows, now),)

    def push_one(self, key: Key, row: Row, now: int) -> Sequence[Row] | None:
        entry = self.edit[key]
        held, alarm_ms, due_up_to_ms = entry[HELD], entry[ALARM], now - self.duration_ms
        if row[-1] <= due_up_to_ms or (alarm_ms is not None and alarm_ms <= now):
            return None
        if (row[-1] < now and self._refuses_late) or len(entry) > self._usual_length:
            return None
        rows, leaving = self.rows, []
        while (oldest := rows.first_few(key, held)) and oldest[0][-1] <= due_up_to_ms:
            leaving.append(rows.pop_first(key, held))
        if oldest and self.most_rows and rows.count(held) >= self.most_rows:
            leaving.append(rows.pop_first(key, held))
        rows.append(key, held, row)
        if alarm_ms is None or (leaving and not self._lazy_clock):
            self.watch_oldest(key, entry, now)
        return leaving

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        return (self.due(key, entry, now),)

    def contents(self, key: Key) -> Iterable[Row]:
        return self.rows.values(key, self._caught_up(key)[HELD])

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        self._caught_up(key)
        return super().matching(key, index, value)

    def slide(self, key: Key, entry: Entry, rows: Sequence[Row], now: int) -> Iterator[Event]:
        for row in rows:
            if entry[ALARM] is not None and (self._lazy_clock or entry[ALARM] <= now):
                yield from self.due(key, entry, now)
            is_late = row[-1] < now and self._refuses_late
            if is_late and self.has_closed_for(key, entry, row, now):
                self.context.reject_late(key, row, now - row[-1])
                continue
            may_straggle = is_late or len(entry) > self._usual_length
            latest_ms = self._stragglers.latest_ms(key, entry) if may_straggle else None
            events = self.admit(key, entry, row, now)
            self._stragglers.note_arrival(key, entry, latest_ms)
            yield from events
            self.watch_oldest(key, entry, now)

    def has_closed_for(self, key: Key, entry: Entry, row: Row, now: int) -> bool:
        """Whether a late row would have left by now."""
        has_left: bool = row[-1] + self.duration_ms <= now
        return has_left

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        self.rows.append(key, entry[HELD], row)
        return ((CURRENT, row),)

    def take_oldest(self, key: Key, entry: Entry) -> Row:
        row: Row = self.rows.pop_first(key, entry[HELD])
        return row

    def take(self, key: Key, entry: Entry, number: int) -> Row:
        row: Row = self.rows.remove(key, entry[HELD], number)
        return row

    def due(self, key: Key, entry: Entry, now: int) -> Iterator[Event]:
        held, until_ms = entry[HELD], now - self.duration_ms
        while True:
            number = self._stragglers.pop_due(key, entry, until_ms) if len(entry) > self._usual_length else None
            if number is not None:
                yield self.leaves_as, stamped(self.take(key, entry, number), now)
            elif self.rows.count(held) and self.rows.first(key, held)[-1] <= until_ms:
                yield self.leaves_as, stamped(self.take_oldest(key, entry), now)
            else:
                break
        self.watch_oldest(key, entry, now)

    def watch_oldest(self, key: Key, entry: Entry, now: int) -> None:
        if oldest := self.rows.first_few(key, entry[HELD]):
            is_sorted = len(entry) == self._usual_length
            due_ms = (oldest[0][-1] if is_sorted else self._stragglers.oldest_ms(key, entry)) + self.duration_ms
            if self._lazy_clock:
                due_ms = OVERDUE if due_ms <= now else max(due_ms, oldest[-1][-1] + self.duration_ms)
            self.wake(key, entry, due_ms)

    def _caught_up(self, key: Key) -> Entry:
        entry: Entry = self.read[key]
        if self._lazy_clock and self.rows.count(entry[HELD]):
            now = self._lazy_clock()
            if self._stragglers.oldest_ms(key, entry) + self.duration_ms <= now <= entry[ALARM]:
                entry = self.edit[key]
                for _ in self.due(key, entry, now):
                    pass
        return entry


class TimeLength(Time):
    def __init__(self, context: Context, duration_ms: int, length: int) -> None:
        super().__init__(context, duration_ms)
        self._length = self.most_rows = length

    def push_one(self, key: Key, row: Row, now: int) -> Sequence[Row] | None:
        return Time.push_one(self, key, row, now) if self._length else None

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        if not self._length:
            return (CURRENT, row), expired(row, now)
        full = self.rows.count(entry[HELD]) >= self._length
        leaving = [expired(self.take_oldest(key, entry), now)] if full else []
        return *leaving, *super().admit(key, entry, row, now)


class Delay(Time):
    leaves_as = CURRENT
    push_one = StoredWindow.push_one

    def closing_ms(self, now: int) -> int:
        held = (row for key in self.space.addresses() for row in self.rows.values(key, self.read[key][HELD]))
        return max((max(row[-1] + self.duration_ms, now + 1) for row in held), default=now)

    def has_closed_for(self, key: Key, entry: Entry, row: Row, now: int) -> bool:
        return False

    def admit(self, key: Key, entry: Entry, row: Row, now: int) -> Sequence[Event]:
        self.rows.append(key, entry[HELD], row)
        return ()


class ExternalTime(StoredWindow):
    def __init__(self, context: Context, time: Column, duration_ms: int) -> None:
        super().__init__(context)
        self._time_of = field_clock(context, time)
        self._field = time.index
        self._units_per_ms = units_per_ms(time)
        self._duration = duration_ms * self._units_per_ms
        self._stragglers = Stragglers(self, time.index)

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self._stragglers.clear(key, entry)

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self._slide(key, rows),)

    def _slide(self, key: Key, rows: Sequence[Row]) -> Iterator[Event]:
        entry = self.edit[key]
        for time, row in self.evaluated(self._time_of, key, rows):
            latest = self._stragglers.latest_ms(key, entry)
            if latest is not None and latest - time >= max(self._duration, 1):
                self.context.reject_late(key, row, (latest - time) // self._units_per_ms)
                continue
            time_ms = time // self._units_per_ms
            yield from (expired(old, time_ms) for old in self._due(key, entry, time - self._duration))
            self.rows.append(key, entry[HELD], row)
            self._stragglers.note_arrival(key, entry, latest)
            yield CURRENT, row

    def _due(self, key: Key, entry: Entry, until_ms: int) -> Iterator[Row]:
        held = entry[HELD]
        while True:
            if (number := self._stragglers.pop_due(key, entry, until_ms)) is not None:
                yield self.rows.remove(key, held, number)
            elif self.rows.count(held) and self.rows.first(key, held)[self._field] <= until_ms:
                yield self.rows.pop_first(key, held)
            else:
                return
