"""Windows that collect rows and give them out together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Final

from headrace.operators.contracts import Context
from headrace.operators.structures import IndexedRows, Map
from headrace.operators.windows.base import (
    HELD,
    OWN,
    Chunks,
    Entry,
    StoredWindow,
    all_current,
    all_expired,
    expired,
    namer,
    stamped,
)
from headrace.plan.expressions import Expr
from headrace.rows import CURRENT, RESET_EVENT, Event, Key, Row

# HELD is the batch that went out last. OPEN is the one being collected, and PLACES its rows' ids by unique key.
OPEN: Final = OWN
PLACES: Final = OWN + 1


@dataclass(frozen=True)
class OnePerKey:
    key: Expr
    keeps_first: bool = False


class Batching(StoredWindow):
    def __init__(self, context: Context, unique: OnePerKey | None = None) -> None:
        super().__init__(context)
        self.places = Map(self.pages)
        self.unique = unique
        self.name_of = namer(context, [unique.key] if unique else [])
        self.wants_expired = context.wants_expired
        self.holds = context.wants_expired or context.searched

    def new_entry(self) -> Entry:
        return [IndexedRows.new(), None, IndexedRows.new(), Map.new()]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self.rows.clear(key, entry[OPEN])
        self.places.clear(key, entry[PLACES])

    def collect(self, key: Key, entry: Entry, rows: Iterable[Row]) -> None:
        batch = entry[OPEN]
        if self.unique is None:
            for row in rows:
                self.rows.append(key, batch, row)
            return
        for name, row in self.evaluated(self.name_of, key, rows):
            place = self.places.get(key, entry[PLACES], name)
            if place is None:
                self.places.put(key, entry[PLACES], name, self.rows.append(key, batch, row))
            elif self.replaces(row, self.rows.rows.get(key, batch[0], place)):
                self.rows.rows.put(key, batch[0], place, row)

    def replaces(self, row: Row, kept: Row) -> bool:
        """Whether a row takes the place of the one that the batch has for its unique key."""
        return not (self.unique and self.unique.keeps_first)

    def release(self, key: Key, entry: Entry, now: int) -> Iterable[Event]:
        """Drop the batch that went out last."""
        if self.wants_expired:
            return all_expired(self.rows.drain(key, entry[HELD]), now)
        if self.holds:
            self.rows.clear(key, entry[HELD])
        return ()

    def close(self, key: Key, entry: Entry) -> Iterable[Row]:
        """The open batch, which takes the place of the released one."""
        if self.unique:
            self.places.clear(key, entry[PLACES])
        if not self.holds:
            return self.rows.drain(key, entry[OPEN])
        entry[HELD], entry[OPEN] = entry[OPEN], entry[HELD]
        return self.rows.values(key, entry[HELD])

    def framed(self, leaving: Iterable[Event], entering: Iterable[Event]) -> Iterable[Event]:
        # Where no expired row will read the aggregates, clearing them after the batch gives the same rows as clearing
        # them before the next, and an idle key stores nothing.
        if self.wants_expired:
            return chain(leaving, (RESET_EVENT,), entering)
        return chain(entering, (RESET_EVENT,))

    def flush(self, key: Key, entry: Entry, now: int) -> Iterable[Event]:
        leaving = self.release(key, entry, now)
        if not self.rows.count(entry[OPEN]):
            return leaving
        batch = self.close(key, entry)
        return self.framed(leaving, all_current((stamped(row, now) for row in batch) if self.unique else batch))

    def fill(self, key: Key, rows: Sequence[Row], now: int, length: int) -> Chunks:
        """Collect the rows, and flush each batch that reaches the length."""
        entry = self.edit[key]
        for row in rows:
            self.collect(key, entry, (row,))
            if self.rows.count(entry[OPEN]) >= length:
                yield self.flush(key, entry, now)


class Batch(Batching):
    """Each chunk is a batch, or with `length` several."""

    def __init__(self, context: Context, length: int) -> None:
        super().__init__(context)
        self._length = length

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        if not (self.holds or self._length):
            events: list[Event] = [(CURRENT, row) for row in rows]
            events.append(RESET_EVENT)
            return (events,)
        leaving: Iterable[Event] = ()
        if self.holds:
            entry = self.edit[key]
            leaving = self.release(key, entry, now)
            for row in rows:
                self.rows.append(key, entry[HELD], row)
        length = self._length or len(rows) or 1
        return [
            self.framed(() if start else leaving, all_current(rows[start : start + length]))
            for start in range(0, len(rows) or 1, length)
        ]


class LengthBatch(Batching):
    def __init__(self, context: Context, length: int, unique: OnePerKey | None = None) -> None:
        super().__init__(context, unique)
        self._length = length

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        if not self._length:
            for row in rows:
                yield (CURRENT, row), *([expired(row, now)] if self.wants_expired else []), RESET_EVENT
            return
        yield from self.fill(key, rows, now, self._length)


class StreamingLengthBatch(Batching):
    """Rows pass at once. The entry ends with how many of them the batch has had."""

    def __init__(self, context: Context, length: int) -> None:
        super().__init__(context)
        self._length = length

    def new_entry(self) -> Entry:
        return [*super().new_entry(), 0]

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        entry = self.edit[key]
        for row in rows:
            ending: Iterable[Event] = ()
            if entry[-1] >= self._length:
                entry[-1] = 0
                ending = chain(self.release(key, entry, now), (RESET_EVENT,))
            entry[-1] += 1
            if self.holds:
                self.rows.append(key, entry[HELD], row)
            yield chain(ending, ((CURRENT, row),))
