"""Builds a new slot's timer queue in order of time, and keeps in memory only the part that still grows."""

from collections.abc import Iterator
from typing import Any

from headrace.operators.structures.sorted import HEIGHT, VALUES
from headrace.operators.timers import TIMER_PARTS, TimerQueue
from headrace.rows import WHOLE
from headrace.state.memory import MemoryStore

# A space, an address and an entry.
Entry = tuple[str, Any, Any]


class GrowingQueue:
    def __init__(self, name: str) -> None:
        self._store = MemoryStore()
        self._root_space, self._pages_space = (f"{name}/{part}" for part in TIMER_PARTS)
        # No timer may be due before one that was added earlier.
        self.add = TimerQueue(self._store, name).add

    def take_finished(self) -> Iterator[Entry]:
        """The pages that no later timer can reach: all but those on the tree's right edge."""
        contents = self._store.contents()
        if not (pages := contents.get(self._pages_space)):
            return
        page = root = contents[self._root_space][WHOLE]
        # The entry at `WHOLE` numbers the pages.
        del pages[WHOLE]
        for _ in range(root[HEIGHT]):
            page = pages.pop((WHOLE, page[VALUES][-1]))
        for address, finished in pages.items():
            self._store.space(self._pages_space, list).delete(address)
            yield self._pages_space, address, finished

    def take_rest(self) -> Iterator[Entry]:
        for space, entries in self._store.contents().items():
            yield from ((space, address, entry) for address, entry in entries.items())
