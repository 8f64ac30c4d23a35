"""The state that rate limiters share."""

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.operators.contracts import Context, RateLimiter
from headrace.operators.structures import Map, Pages, Sorted
from headrace.rows import Event, Key

Entry = list[Any]
Selected = Sequence[tuple[int, Any, Any]]
Chunks = Iterable[Sequence[Event]]

# An entry holds rows in order, something for each group, and a count or the time that its timer is set for.
QUEUE, GROUPS, MARK = range(3)


class StoredLimiter(RateLimiter):
    def __init__(self, context: Context, every: int) -> None:
        """`every` is a count of rows, or a period in ms."""
        self.every = every
        self.schedule = context.schedule
        pages = Pages(context.space)
        self.queue = Sorted(pages)
        self.groups = Map(pages)
        self.space = context.space("rate", self.new_entry)

    def new_entry(self) -> Entry:
        return [Sorted.new(), Map.new(), None]

    def clear(self, key: Key, entry: Entry) -> None:
        self.queue.clear(key, entry[QUEUE])
        self.groups.clear(key, entry[GROUPS])

    def purge(self, key: Key) -> None:
        self.clear(key, self.space.edit[key])
        self.space.delete(key)

    def take_queue(self, key: Key, entry: Entry) -> list[Event]:
        return [(kind, tuple(row)) for kind, row in self.queue.drain(key, entry[QUEUE])]

    def take_groups(self, key: Key, entry: Entry) -> list[Event]:
        events = [(kind, tuple(row)) for _, (kind, row) in self.groups.items(key, entry[GROUPS])]
        self.groups.clear(key, entry[GROUPS])
        return events


def name_of(group: Any) -> str:
    """A group may hold any values, which a `Map` can't take as a name."""
    return repr(group)


def as_chunks(events: Sequence[Event]) -> Chunks:
    return (events,) if events else ()
