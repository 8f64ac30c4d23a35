"""What a join of two tumbling time windows searches."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from headrace.operators.contracts import Window
from headrace.operators.windows.base import ALARM, HELD
from headrace.operators.windows.batches import OPEN
from headrace.operators.windows.time_batches import TimeBatch
from headrace.rows import Key, Row


class SamePeriod(Window):
    """The rows of the period that is ending, whether or not the window's own timer has fired yet."""

    def __init__(self, window: Window, now_ms: Callable[[], int]) -> None:
        assert isinstance(window, TimeBatch)
        self._window = window
        self._now_ms = now_ms

    def is_about_to_close(self, key: Key) -> bool:
        due_ms = self._window.read[key][ALARM]
        return due_ms is not None and due_ms <= self._now_ms()

    def outgoing(self, key: Key) -> Iterable[Row]:
        """The rows of the period before, if the window has yet to expire them at this instant."""
        return self._window.contents(key) if self.is_about_to_close(key) else ()

    def reopen(self, key: Key) -> None:
        """Release 0.1.0 ran a shorter or streaming window as written. Take back what it gave out of this period."""
        window, entry = self._window, self._window.read[key]
        if entry[ALARM] is None:
            return
        end_ms = window.end_after(entry[ALARM] - 1)
        given = window.rows.first_few(key, entry[HELD])
        gave_early = bool(given) and window.end_after(given[0][-1]) == end_ms
        if gave_early:
            entry = window.edit[key]
            window.collect(key, entry, [*window.rows.drain(key, entry[HELD]), *window.rows.drain(key, entry[OPEN])])
        if entry[ALARM] != end_ms:
            window.edit[key][ALARM] = end_ms
            window.context.schedule_exactly(key, end_ms)

    def contents(self, key: Key) -> Iterable[Row]:
        return self._window.rows.values(key, self._window.read[key][self._batch(key)])

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        window, batch = self._window, self._batch(key)
        root: Any = window.read[key][batch]
        return window.rows.matching(key, root, index, value, lambda: window.edit[key][batch])

    def _batch(self, key: Key) -> int:
        return OPEN if self.is_about_to_close(key) else HELD
