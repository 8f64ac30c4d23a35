"""Batches that the clock ends."""

from collections.abc import Callable, Sequence
from itertools import chain

from headrace.operators.contracts import Context
from headrace.operators.cron import next_after
from headrace.operators.windows.base import ALARM, HELD, Chunks, Entry, all_current
from headrace.operators.windows.batches import OPEN, Batching, OnePerKey
from headrace.operators.windows.early_rows import EarlyRows
from headrace.operators.windows.periods import Periods, boundaries
from headrace.rows import NEVER, RESET_EVENT, Key, Row


class Timed(Batching):
    """A key has a timer only while it has rows to give out or to expire."""

    # Whether `admit` can give rows out.
    gives_on_arrival = False

    def __init__(self, context: Context, end_after: Callable[[int], int], unique: OnePerKey | None = None) -> None:
        super().__init__(context, unique)
        self.end_after = end_after
        self._periods = Periods(context, end_after)
        self._early = EarlyRows(self.pages, len(self.new_entry()))
        # Such rows are not kept waiting unless results of the closing period can still follow them.
        self._holds_early = not (self.gives_on_arrival and context.refuses_late)

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self._early.take(key, entry)

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        due_ms = self.read[key][ALARM]
        if due_ms is not None and due_ms > now and min([row[-1] for row in rows], default=now) >= now:
            return self.admit(key, rows, now)
        return self._place(key, rows, now)

    def tick(self, key: Key, now: int) -> Chunks:
        if len(self.read[key]) > self._early.usual_length:
            return self._close_and_admit(key, now)
        return super().tick(key, now)

    def admit(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        """Take rows of the open period."""
        self.collect(key, self.edit[key], rows)
        return ()

    def replaces(self, row: Row, kept: Row) -> bool:
        is_earlier: bool = row[-1] < kept[-1]
        return is_earlier != super().replaces(row, kept)

    def closing_ms(self, now: int) -> int:
        entries = (self.read[key] for key in self.space.addresses())
        return max([now, *(entry[ALARM] for entry in entries if entry[ALARM] and self.is_open(entry))])

    def is_open(self, entry: Entry) -> bool:
        return self.rows.count(entry[OPEN]) > 0

    def _close_and_admit(self, key: Key, now: int) -> Chunks:
        chunks = self._early.take(key, self.edit[key])
        yield from super().tick(key, now)
        for rows in chunks:
            yield from self.push(key, rows, now)

    def _place(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        run: list[Row] = []
        is_closing, begins_chunk = self._holds_early and self._periods.is_closing(now), True
        for row in rows:
            if (end_ms := self._periods.end_ms(key, row, now)) is None:
                continue
            due_ms = self.read[key][ALARM]
            if is_closing and end_ms > now:
                if due_ms is None and begins_chunk:
                    self.context.schedule_exactly(key, now)
                self._early.hold(key, self.edit[key], row, begins_chunk)
                begins_chunk = False
                continue
            # The key's timer can be overdue where rows don't wait for it, or come round a cycle from another key's.
            if due_ms is not None and due_ms <= now < end_ms:
                yield from self.admit(key, run, now) if run else ()
                yield from self.tick(key, now)
                run = []
            if self.read[key][ALARM] is None and end_ms < NEVER:
                self.edit[key][ALARM] = end_ms
                self.context.schedule_exactly(key, end_ms)
            run.append(row)
        if run:
            yield from self.admit(key, run, now)


class TimeBatch(Timed):
    def __init__(self, context: Context, period_ms: int, start_ms: int | str, unique: OnePerKey | None = None) -> None:
        super().__init__(context, boundaries(period_ms, start_ms), unique)

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        events = self.flush(key, entry, now)
        if self.holds and self.rows.count(entry[HELD]):
            self.wake(key, entry, self.end_after(now))
        return (events,)


class StreamingTimeBatch(TimeBatch):
    gives_on_arrival = True

    def admit(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        for row in rows if self.holds else ():
            self.rows.append(key, self.edit[key][HELD], row)
        return (all_current(rows),)

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        return (chain(self.release(key, entry, now), (RESET_EVENT,)),)

    def is_open(self, entry: Entry) -> bool:
        return self.rows.count(entry[HELD]) > 0


class TimeLengthBatch(TimeBatch):
    gives_on_arrival = True

    def __init__(self, context: Context, period_ms: int, start_ms: int, length: int, unique: OnePerKey) -> None:
        super().__init__(context, period_ms, start_ms, unique)
        self._length = length

    def admit(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return self.fill(key, rows, now, self._length)


class Cron(Timed):
    def __init__(self, context: Context, expression: str) -> None:
        super().__init__(context, lambda time_ms: next_after(expression, time_ms) or NEVER)
        # It sends no RESET, so aggregates fall only through expired rows.
        self.wants_expired = self.holds = True

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        return (chain(self.release(key, entry, now), all_current(self.close(key, entry))),)
