"""The pending timers of one operator, kept in the store."""

from collections.abc import Iterator, Sequence

from headrace.operators.structures import Pages, Sorted
from headrace.operators.structures.sorted import COUNT, RANKS
from headrace.rows import NEVER, WHOLE, Key
from headrace.state.store import Store

# The last parts of the names of a queue's two spaces. These entries hold many keys, so a rescale can't move them by
# their address: it reads `pending` and calls `add` in the new slots.
TIMER_PARTS = ("timers", "timers-pages")


class TimerQueue:
    """Keys by due time, and within one instant in the order set. `owner` is its spaces' names up to the last slash."""

    def __init__(self, store: Store, owner: str) -> None:
        self._root = store.space(f"{owner}/{TIMER_PARTS[0]}", Sorted.new)
        self._timers = Sorted(Pages(lambda _, empty: store.space(f"{owner}/{TIMER_PARTS[1]}", empty)))
        self._last_added: tuple[Key, int] | None = None
        self.due_ms = self._first_due()

    def add(self, key: Key, due_ms: int) -> None:
        if self._last_added != (key, due_ms):
            self._last_added = key, due_ms
            self._timers.enqueue(WHOLE, self._root.edit[WHOLE], due_ms, key)
            if due_ms < self.due_ms:
                self.due_ms = due_ms

    def add_all(self, keys: Sequence[Key], due_ms: int) -> None:
        self._last_added = keys[-1], due_ms
        self._timers.enqueue_all(WHOLE, self._root.edit[WHOLE], due_ms, keys)
        self.due_ms = min(self.due_ms, due_ms)

    def pending(self) -> Iterator[tuple[Key, int]]:
        """(key, due_ms) in firing order."""
        return ((key, due_ms) for due_ms, key in self._timers.items(WHOLE, self._root.read[WHOLE]))

    def pop(self) -> Key:
        return self.pop_some(1)[0]

    def pop_some(self, most: int) -> list[Key]:
        """From one to `most` of the keys that are due first, all of one instant."""
        keys, due_ms = self._timers.pop_run(WHOLE, self._root.edit[WHOLE], most)
        self.due_ms = self._first_due() if due_ms is None else due_ms
        return keys

    def pop_due(self, now_ms: int) -> list[Key]:
        if self.due_ms > now_ms:
            return []
        keys = self._timers.pop_through(WHOLE, self._root.edit[WHOLE], now_ms)
        self.due_ms, self._last_added = self._first_due(), None
        return keys

    def _first_due(self) -> int:
        root = self._root.read[WHOLE]
        due_ms: int = self._timers.first_page(WHOLE, root)[RANKS][0] if root[COUNT] else NEVER
        return due_ms
