"""`unique:ever` and `unique:time`, where rows are kept apart by that very key already."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Final

from headrace.operators.contracts import Context, Window
from headrace.operators.windows.base import Chunks, expired
from headrace.rows import CURRENT, NEVER, Event, Key, Row

# An entry is [the row, the time that its timer is set for].
ROW: Final = 0
ALARM: Final = 1


class OnlyRow(Window):
    """A row that replaces another leaves its timer as it is. When that fires, it is set again for the new one."""

    def __init__(self, context: Context, duration_ms: int = NEVER) -> None:
        self._schedule, self._duration_ms = context.schedule, duration_ms
        self._context = context
        self._refuses_late = context.refuses_late and duration_ms < NEVER
        self.space = context.space("row", lambda: [None, None])
        self._read, self._edit = self.space.read, self.space.edit

    def push_one(self, key: Key, row: Row, now: int) -> Sequence[Row] | None:
        entry, time_ms = self._edit[key], row[-1]
        old, alarm_ms = entry
        has_closed = time_ms + self._duration_ms <= now or (old and old[-1] > time_ms)
        if time_ms < now and self._refuses_late and has_closed:
            return None
        entry[ROW] = row
        if self._duration_ms < NEVER and (alarm_ms is None or time_ms + self._duration_ms < alarm_ms):
            entry[ALARM] = time_ms + self._duration_ms
            self._schedule(key, entry[ALARM])
        return (old,) if old else ()

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        events: list[Event] = []
        for row in rows:
            if (leaving := self.push_one(key, row, now)) is None:
                self._context.reject_late(key, row, now - row[-1])
            else:
                events += *(expired(old, now) for old in leaving), (CURRENT, row)
        return (events,)

    def tick(self, key: Key, now: int) -> Chunks:
        row, alarm_ms = self._read[key]
        if alarm_ms is None or alarm_ms > now:
            return ()
        if (due_ms := row[-1] + self._duration_ms) > now:
            self._edit[key][ALARM] = due_ms
            self._schedule(key, due_ms)
            return ()
        self._edit[key][:] = None, None
        return ([expired(row, now)],)

    def purge(self, key: Key) -> None:
        self.space.delete(key)

    def contents(self, key: Key) -> Iterable[Row]:
        return (row,) if (row := self._read[key][ROW]) else ()

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        return self.contents(key)
