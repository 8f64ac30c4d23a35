"""What a query has computed from all the rows of a table's key. It is never stored."""

from typing import Any, Final

from headrace.rows import Key

# A memo lies outside the cache's budget, so it stays within a few hundred kilobytes.
MOST_KEYS: Final = 2048


class Memo:
    def __init__(self) -> None:
        # The table drops a key from this as it changes that key's rows.
        self.by_key: dict[Key, Any] = {}

    def keep(self, key: Key, value: Any) -> None:
        if len(self.by_key) >= MOST_KEYS:
            self.by_key.clear()
        self.by_key[key] = value
