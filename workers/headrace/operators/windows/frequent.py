"""Approximate heavy hitters. Each window holds the latest row of every value that it counts."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, Final

from headrace.canonical import canonical
from headrace.operators.contracts import Context
from headrace.operators.structures import Map
from headrace.operators.windows.base import HELD, Chunks, Entry, all_expired, expired
from headrace.operators.windows.unique import PLACES, Keyed
from headrace.plan.expressions import Expr
from headrace.rows import CURRENT, Event, Key, Row

# The map holds a tally for each name. MISSED is the most rows that it may have had before it was counted.
PLACE, COUNT, MISSED = range(3)
SEEN: Final = PLACES + 1


class Counting(Keyed):
    def __init__(self, context: Context, keys: Sequence[Expr]) -> None:
        super().__init__(context, keys)
        if not keys:
            self.name_of = lambda key, row: repr(canonical(row[:-1]))

    def tally(self, key: Key, entry: Entry, name: Any, row: Row, missed: int = 0) -> tuple[int, list[Row]]:
        """Count the row. Returns its name's count, and any row that it replaces and that aggregates must lose."""
        tally, replaced = self.places.edit(key, entry[PLACES], name), []
        if tally is None:
            tally = self.places.put(key, entry[PLACES], name, [None, 0, missed])
        else:
            replaced.append(self.rows.remove(key, entry[HELD], tally[PLACE]))
        tally[:MISSED] = self.rows.append(key, entry[HELD], row), tally[COUNT] + 1
        return tally[COUNT], replaced if self.context.removes else []

    def names(self, key: Key, entry: Entry) -> list[Any]:
        return [name for name, _ in self.places.items(key, entry[PLACES])]

    def evict(self, key: Key, entry: Entry, is_rare: Callable[[list[int]], bool], now: int) -> list[Event]:
        rare = [name for name, tally in self.places.items(key, entry[PLACES]) if is_rare(tally)]
        places = [self.places.remove(key, entry[PLACES], name)[PLACE] for name in rare]
        return [expired(self.rows.remove(key, entry[HELD], place), now) for place in places]


class Frequent(Counting):
    """The Misra-Gries summary: a new value that finds no room costs every counted value one."""

    def __init__(self, context: Context, length: int, keys: Sequence[Expr]) -> None:
        super().__init__(context, keys)
        self._length = length

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        entry = self.edit[key]
        events: list[Event] = []
        for name, row in self.evaluated(self.name_of, key, rows):
            if Map.count(entry[PLACES]) >= self._length and self.places.get(key, entry[PLACES], name) is None:
                for counted in self.names(key, entry):
                    self.places.edit(key, entry[PLACES], counted)[COUNT] -= 1
                evicted = self.evict(key, entry, lambda tally: not tally[COUNT], now)
                if not evicted:
                    continue
                events += evicted
            events += all_expired(self.tally(key, entry, name, row)[1], now)
            events.append((CURRENT, row))
        return (events,)


class LossyFrequent(Counting):
    """Lossy counting: after each `1 / error` rows, values that average under one row for each such stretch go."""

    def __init__(self, context: Context, support: float, error: float, keys: Sequence[Expr]) -> None:
        super().__init__(context, keys)
        self._least_share = support - error
        self._stretch = ceil(1 / error)

    def new_entry(self) -> Entry:
        return [*super().new_entry(), 0]

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        entry = self.edit[key]
        events: list[Event] = []
        for name, row in self.evaluated(self.name_of, key, rows):
            count, replaced = self.tally(key, entry, name, row, missed=entry[SEEN] // self._stretch)
            events += all_expired(replaced, now)
            entry[SEEN] += 1
            if count >= self._least_share * entry[SEEN]:
                events.append((CURRENT, row))
            if not entry[SEEN] % self._stretch:
                events += self.evict(key, entry, lambda t: (t[COUNT] + t[MISSED]) * self._stretch <= entry[SEEN], now)
        return (events,)
