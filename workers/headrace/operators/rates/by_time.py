"""`output ... every T`. A key has a timer only while it stores something."""

from headrace.operators.rates.base import (
    GROUPS,
    MARK,
    QUEUE,
    Chunks,
    Entry,
    Selected,
    StoredLimiter,
    as_chunks,
    name_of,
)
from headrace.operators.windows.base import next_boundary
from headrace.operators.windows.recent import forget_due
from headrace.rows import Event, Key


class Timed(StoredLimiter):
    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        """Take in a chunk, and return what passes at once."""
        raise NotImplementedError

    def ring(self, key: Key, entry: Entry, now: int) -> list[Event]:
        raise NotImplementedError

    def push(self, key: Key, events: Selected, now: int) -> Chunks:
        # A window's timer can deliver rows on the boundary before this one's has fired.
        overdue = self.tick(key, now)
        return *overdue, *as_chunks(self.note(key, self.space.edit[key], events, now))

    def tick(self, key: Key, now: int) -> Chunks:
        due_ms = self.space.read[key][MARK]
        if due_ms is None or due_ms > now:
            return ()
        entry = self.space.edit[key]
        entry[MARK] = None
        return as_chunks(self.ring(key, entry, now))

    def wake(self, key: Key, entry: Entry, due_ms: int) -> None:
        if entry[MARK] is None:
            entry[MARK] = due_ms
            self.schedule(key, due_ms)

    def wake_at_boundary(self, key: Key, entry: Entry, now: int) -> None:
        self.wake(key, entry, next_boundary(now, self.every))


class Holding(Timed):
    """Keeps rows back until the period ends."""

    def closing_ms(self, now: int) -> int:
        return max([now, *(self.space.read[key][MARK] or now for key in self.space.addresses())])


class AllByTime(Holding):
    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        for kind, row, _ in events:
            self.queue.append(key, entry[QUEUE], (kind, row))
        self.wake_at_boundary(key, entry, now)
        return []

    def ring(self, key: Key, entry: Entry, now: int) -> list[Event]:
        return self.take_queue(key, entry)


class LastByTime(Holding):
    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        for kind, row, group in events:
            self.groups.put(key, entry[GROUPS], name_of(group), (kind, row))
        self.wake_at_boundary(key, entry, now)
        return []

    def ring(self, key: Key, entry: Entry, now: int) -> list[Event]:
        return self.take_groups(key, entry)


class FirstByTime(Timed):
    """It stores when each group may pass a row again."""

    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        passed = []
        for kind, row, group in events:
            if self.groups.get(key, entry[GROUPS], name := name_of(group)) is None:
                self.wake(key, entry, self.groups.put(key, entry[GROUPS], name, now + self.every))
                passed.append((kind, row))
        return passed

    def ring(self, key: Key, entry: Entry, now: int) -> list[Event]:
        if (due_ms := forget_due(self.groups, key, entry[GROUPS], now)) is not None:
            self.wake(key, entry, due_ms)
        return []
