"""Where collections put what does not fit in their root."""

from collections.abc import Callable
from typing import Any

from headrace.rows import Key
from headrace.state.store import Space


class Pages:
    """A space of pages. Any number of collections of one owner may share it."""

    def __init__(self, space: Callable[[str, Callable[[], Any]], Space]) -> None:
        self.space = space("pages", list)
        self.read = self.space.read
        self.edit = self.space.edit

    def claim(self, key: Key) -> int:
        """A number that nothing else of this key uses."""
        ledger: list[int] = self.edit[key]
        if not ledger:
            ledger += (0, 0)
        ledger[0] += 1
        ledger[1] += 1
        return ledger[0]

    def release(self, key: Key) -> None:
        """One claimed number is no longer used. With the last one the ledger goes too."""
        ledger = self.edit[key]
        ledger[1] -= 1
        if not ledger[1]:
            ledger.clear()

    def add(self, key: Key, content: list[Any]) -> int:
        number = self.claim(key)
        self.edit[key, number][:] = content
        return number

    def remove(self, key: Key, number: int) -> None:
        self.space.delete((key, number))
        self.release(key)
