"""`output ... every n events`."""

from headrace.operators.rates.base import GROUPS, MARK, QUEUE, Chunks, Selected, StoredLimiter, as_chunks, name_of
from headrace.rows import Key


class AllByCount(StoredLimiter):
    def push(self, key: Key, events: Selected, now: int) -> Chunks:
        entry = self.space.edit[key]
        released = []
        for kind, row, _ in events:
            self.queue.append(key, entry[QUEUE], (kind, row))
            if self.queue.count(entry[QUEUE]) >= self.every:
                released += self.take_queue(key, entry)
        return as_chunks(released)


class FirstByCount(StoredLimiter):
    """Each group is counted apart."""

    def push(self, key: Key, events: Selected, now: int) -> Chunks:
        counts = self.space.edit[key][GROUPS]
        passed = []
        for kind, row, group in events:
            name = name_of(group)
            count = (self.groups.get(key, counts, name) or 0) + 1
            if count == 1:
                passed.append((kind, row))
            if count < self.every:
                self.groups.put(key, counts, name, count)
            else:
                self.groups.remove(key, counts, name)
        return as_chunks(passed)


class LastByCount(StoredLimiter):
    """All groups are counted together."""

    def push(self, key: Key, events: Selected, now: int) -> Chunks:
        entry = self.space.edit[key]
        released = []
        for kind, row, group in events:
            self.groups.put(key, entry[GROUPS], name_of(group), (kind, row))
            entry[MARK] = (entry[MARK] or 0) + 1
            if entry[MARK] >= self.every:
                entry[MARK] = None
                released += self.take_groups(key, entry)
        return as_chunks(released)
