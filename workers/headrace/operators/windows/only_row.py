"""`unique:ever` and `unique:time`, where rows are kept apart by that very key already."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Final

from headrace.operators.contracts import Context, Postponed, Window
from headrace.operators.windows.base import Chunks, Entry, expired
from headrace.rows import CURRENT, NEVER, Event, Key, Row

# An entry is [the row, the time that its timer is set for]. With lazy expiry, a row that came in overdue adds the
# instant at which it leaves.
ROW: Final = 0
ALARM: Final = 1
_LEAVES: Final = 2
# How long a row that has expired unseen may stay stored, unless the window is shorter.
_LONGEST_STAY_MS: Final = 600_000


class OnlyRow(Window):
    """A row that replaces another leaves its timer as it is. When that fires, it is set again for the new one.

    With lazy expiry a reader checks the row's time, and timers only free memory. They then fire late and together.
    """

    def __init__(self, context: Context, duration_ms: int = NEVER) -> None:
        self._schedule, self.duration_ms = context.schedule, duration_ms
        self._context = context
        self._refuses_late = context.refuses_late and duration_ms < NEVER
        self.lazy_clock = context.lazy_clock if duration_ms < NEVER else None
        self._sweep_ms = max(1, min(duration_ms, _LONGEST_STAY_MS) // 2)
        self.space = context.space("row", lambda: [None, None])
        self._read, self._edit = self.space.read, self.space.edit

    def push_one(self, key: Key, row: Row, now: int) -> Sequence[Row] | None:
        entry, time_ms = self._edit[key], row[-1]
        old, due_ms = entry[ROW], time_ms + self.duration_ms
        if time_ms < now and self._refuses_late and (due_ms <= now or (old and old[-1] > time_ms)):
            return None
        entry[ROW] = row
        if self.lazy_clock and due_ms <= now:
            entry[_LEAVES:] = [now + 1]
        if self.duration_ms < NEVER and (entry[ALARM] is None or self._alarm_ms(due_ms) < entry[ALARM]):
            self._wake(key, entry, due_ms)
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
        alarm_ms = self._read[key][ALARM]
        if alarm_ms is None or alarm_ms > now:
            return ()
        entry = self._edit[key]
        if (due_ms := self._leaves_ms(entry)) > now:
            self._wake(key, entry, due_ms)
            return ()
        row, entry[:] = entry[ROW], (None, None)
        return ([expired(row, now)],)

    def postpone(self, keys: list[Key], now: int) -> Postponed:
        """For lazy expiry, where the order of timers is never seen. A key that is in use only needs a later one."""
        firing: list[Key] = []
        later: defaultdict[int, list[Key]] = defaultdict(list)
        read, edit, sweep_ms = self._read, self._edit, self._sweep_ms
        for key in keys:
            entry = read[key]
            if entry[ALARM] == now and len(entry) == _LEAVES and (due_ms := entry[ROW][-1] + self.duration_ms) > now:
                edit[key][ALARM] = alarm_ms = _sweep_after(due_ms, sweep_ms)
                later[alarm_ms].append(key)
            else:
                firing.append(key)
        return Postponed(firing, later)

    def purge(self, key: Key) -> None:
        self.space.delete(key)

    def contents(self, key: Key) -> Iterable[Row]:
        entry = self._read[key]
        has_left = entry[ROW] and self.lazy_clock and self._leaves_ms(entry) <= self.lazy_clock()
        return () if has_left else self.covered(key)

    def covered(self, key: Key) -> Iterable[Row]:
        return (row,) if (row := self._read[key][ROW]) else ()

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        return self.contents(key)

    def _leaves_ms(self, entry: Entry) -> int:
        due_ms: int = entry[ROW][-1] + self.duration_ms
        return max(due_ms, entry[_LEAVES]) if len(entry) > _LEAVES else due_ms

    def _alarm_ms(self, due_ms: int) -> int:
        return _sweep_after(due_ms, self._sweep_ms) if self.lazy_clock else due_ms

    def _wake(self, key: Key, entry: Entry, due_ms: int) -> None:
        entry[ALARM] = alarm_ms = self._alarm_ms(due_ms)
        self._schedule(key, alarm_ms)


def _sweep_after(due_ms: int, sweep_ms: int) -> int:
    """The second sweep after that time, so that a key that is in use seldom meets its timer."""
    return (due_ms // sweep_ms + 2) * sweep_ms
