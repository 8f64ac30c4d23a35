"""What a query has computed from all the rows of a table's key. It is never stored."""

from collections.abc import Callable
from typing import Any, Final

from headrace.rows import Key, Row

# A memo lies outside the cache's budget, so it stays within a few hundred kilobytes.
MOST_KEYS: Final = 2048


class Memo:
    def __init__(self) -> None:
        self.by_key: dict[Key, Any] = {}
        # (value, the row that left or None, the row that came or None) -> the new value, or None to forget it.
        self.revise: Callable[[Any, Row | None, Row | None], Any] = lambda value, old, new: None

    def note_change(self, key: Key, old: Row | None, new: Row | None) -> None:
        if value := self.by_key.get(key):
            if value := self.revise(value, old, new):
                self.by_key[key] = value
            else:
                del self.by_key[key]

    def keep(self, key: Key, value: Any) -> None:
        if len(self.by_key) >= MOST_KEYS:
            self.by_key.clear()
        self.by_key[key] = value
