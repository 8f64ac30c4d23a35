"""The rows of a time batch's next period that come on its boundary, before the window's own timer has fired."""

from typing import Any

from headrace.operators.structures import Pages, Sorted
from headrace.rows import Key, Row


class EarlyRows:
    """They wait for that timer, which fires at the same instant.

    Closing the batch for them would shut out results of the closing period that are still on their way. It would also
    close it for all keys in one task, and for one key in a split stage.

    They are stored, since a commit can fall between two timers. Only while there are any does an entry end with them.
    """

    def __init__(self, pages: Pages, usual_length: int) -> None:
        self._queue = Sorted(pages)
        self.usual_length = usual_length

    def hold(self, key: Key, entry: list[Any], row: Row, begins_chunk: bool = False) -> None:
        if len(entry) == self.usual_length:
            entry.append(Sorted.new())
        self._queue.append(key, entry[-1], (begins_chunk, row))

    def take(self, key: Key, entry: list[Any]) -> list[list[Row]]:
        """Their chunks, in order of arrival."""
        chunks: list[list[Row]] = []
        if len(entry) > self.usual_length:
            for begins_chunk, row in self._queue.drain(key, entry.pop()):
                if begins_chunk or not chunks:
                    chunks.append([])
                chunks[-1].append(tuple(row))
        return chunks
