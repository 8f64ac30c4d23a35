"""A time-to-live for the items of a collection."""

from collections.abc import Callable, Iterator
from typing import Any

from headrace.operators.structures import Pages, Root, Sorted
from headrace.rows import Key

# A root is [[due_ms, name] in order of last touch, the time that a timer is set for or None].
QUEUE, ALARM = range(2)


class Expiry:
    """Keeps one timer for a key, however many items it has."""

    def __init__(self, pages: Pages, ttl_ms: int, schedule: Callable[[Key, int], None]) -> None:
        self._queue = Sorted(pages)
        self._ttl_ms = ttl_ms
        self._schedule = schedule

    @staticmethod
    def new() -> Root:
        return [Sorted.new(), None]

    def touch(self, key: Key, root: Root, name: Any, ticket: int | None, now: int) -> int:
        """Give the item a full life. Takes its last ticket, if any, and returns the new one."""
        self.forget(key, root, ticket)
        if root[ALARM] is None:
            self._set_alarm(key, root, now + self._ttl_ms)
        return self._queue.append(key, root[QUEUE], [now + self._ttl_ms, name])

    def forget(self, key: Key, root: Root, ticket: int | None) -> None:
        if ticket is not None:
            self._queue.remove(key, root[QUEUE], ticket)

    def due(self, key: Key, root: Root, now: int) -> Iterator[Any]:
        """For a tick: the names whose life is over. Their tickets are void."""
        if root[ALARM] is None or root[ALARM] > now:
            return
        root[ALARM] = None
        while Sorted.count(root[QUEUE]):
            due_ms, name = self._queue.first(key, root[QUEUE])[1]
            if due_ms > now:
                self._set_alarm(key, root, due_ms)
                return
            self._queue.pop_first(key, root[QUEUE])
            yield tuple(name) if type(name) is list else name

    def clear(self, key: Key, root: Root) -> None:
        self._queue.clear(key, root[QUEUE])
        root[ALARM] = None

    def _set_alarm(self, key: Key, root: Root, due_ms: int) -> None:
        root[ALARM] = due_ms
        self._schedule(key, due_ms)
