"""Batches that are timed by a field of their rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from headrace.operators.contracts import Context
from headrace.operators.windows.base import HELD, Chunks, Entry, all_current, next_boundary, time_evaluator
from headrace.operators.windows.batches import OPEN, PLACES, Batching, OnePerKey
from headrace.operators.windows.field_clock import field_clock, in_milliseconds, units_per_ms
from headrace.plan.expressions import Column, Expr
from headrace.rows import Event, Key, Row

# START, END and LATEST are on the rows' clock. OPENED is when the batch began on the task's, which times the timeout.
# UNSENT says that the open batch has grown since a timeout sent it.
START, END, LATEST, OPENED, UNSENT = range(PLACES + 1, PLACES + 6)


@dataclass(frozen=True)
class Timing:
    time: Column
    period_ms: int
    start: Expr | None
    timeout_ms: int
    replaces_time: bool


class ExternalTimeBatch(Batching):
    def __init__(self, context: Context, timing: Timing, unique: OnePerKey | None = None) -> None:
        super().__init__(context, unique)
        self._timing = timing
        self._time_of = in_milliseconds(field_clock(context, timing.time), timing.time)
        start = timing.start or timing.time
        self._start_of = in_milliseconds(time_evaluator(context, start), start)
        self._input_has_ended = False

    def new_entry(self) -> Entry:
        return [*super().new_entry(), None, None, None, None, False]

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        timing = self._timing
        entry = self.edit[key]
        for time_ms, row in self.evaluated(self._time_of, key, rows):
            if entry[END] is None and not self._begin(key, entry, row, time_ms, now):
                continue
            if time_ms < entry[END] - timing.period_ms:
                self.context.reject_late(key, row, entry[LATEST] - time_ms)
                continue
            entry[LATEST] = max(entry[LATEST], time_ms)
            if time_ms >= entry[END]:
                yield from self._finish(key, entry)
                entry[END], entry[OPENED] = next_boundary(time_ms, timing.period_ms, entry[START]), now
            if timing.replaces_time:
                end = entry[END] * units_per_ms(timing.time)
                row = (*row[: timing.time.index], end, *row[timing.time.index + 1 :])
            self.collect(key, entry, (row,))
            entry[UNSENT] = True
            if timing.timeout_ms:
                self.wake(key, entry, next_boundary(now, timing.timeout_ms, entry[OPENED]))

    def replaces(self, row: Row, kept: Row) -> bool:
        is_later: bool = row[self._timing.time.index] >= kept[self._timing.time.index]
        return is_later

    def closing_ms(self, now: int) -> int:
        self._input_has_ended = True
        keys = [key for key in self.space.addresses() if self.read[key][UNSENT]]
        for key in keys:
            self.wake(key, self.edit[key], now + 1)
        return now + bool(keys)

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        if not entry[UNSENT]:
            return ()
        if not self._input_has_ended and (now == entry[OPENED] or (now - entry[OPENED]) % self._timing.timeout_ms):
            # This timer was set for an earlier batch.
            self.wake(key, entry, next_boundary(now, self._timing.timeout_ms, entry[OPENED]))
            return ()
        entry[UNSENT] = False
        return (self._send_early(key, entry),)

    def _begin(self, key: Key, entry: Entry, row: Row, time_ms: int, now: int) -> bool:
        for start_ms, _ in self.evaluated(self._start_of, key, (row,)):
            entry[START:UNSENT] = start_ms, next_boundary(time_ms, self._timing.period_ms, start_ms), time_ms, now
        return entry[END] is not None

    def _finish(self, key: Key, entry: Entry) -> Chunks:
        if entry[UNSENT]:
            yield self.framed(self.release(key, entry, entry[LATEST]), all_current(self.close(key, entry)))
        else:
            self.rows.clear(key, entry[OPEN])
            self.places.clear(key, entry[PLACES])

    def _send_early(self, key: Key, entry: Entry) -> Iterable[Event]:
        """The batch stays open, and is sent whole again if it grows."""
        leaving = self.release(key, entry, entry[LATEST])
        for row in self.rows.values(key, entry[OPEN]) if self.holds else ():
            self.rows.append(key, entry[HELD], row)
        return self.framed(leaving, all_current(self.rows.values(key, entry[OPEN])))
