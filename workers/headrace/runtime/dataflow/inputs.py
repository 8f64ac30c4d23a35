"""A partition that a slot reads: how far, and how much of that must be read again after a crash."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from operator import methodcaller
from typing import NamedTuple

from headrace.connectors.kafka.log import Partition
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, Place

offset_of = methodcaller("offset")


class Held(NamedTuple):
    """Records that were read together, some of whose chunks may wait in a merge."""

    offset: int
    last: Place
    size_bytes: int
    records: Sequence[Record]


class Input(ABC):
    # The stream that it feeds; None for a shuffle.
    stream: str | None = None

    def __init__(self, name: str, partition: Partition, saved: Position, merges: Sequence[Merge]) -> None:
        # In the checkpoint.
        self.name = name
        self.partition = partition
        # The next offset to read; the end as last told by the broker; and what is committed or needs no commit.
        self.position = self.end = self.done = saved.resume
        self.top = BEFORE_ALL
        self.held_bytes = 0
        # What a chunk of the latest batch takes in memory.
        self.chunk_bytes = 0
        self._saved = saved
        self._merges = merges
        self._held: deque[Held] = deque()
        self.reach(saved.resume)

    @property
    def bound(self) -> Place:
        """Nothing at or before this place is still to come."""
        return self.top

    @property
    def is_awaited(self) -> bool:
        """Whether reading more of it is what lets its merges go on."""
        bound = self.bound
        return all(bound <= merge.frontier for merge in self._merges)

    @property
    def resume(self) -> int:
        return self._held[0].offset if self._held else self.position

    @property
    def read_to(self) -> int:
        return max(self.position, self._saved.read_to)

    def accept(self, records: Sequence[Record]) -> None:
        # Two streams on one topic share a reader, which starts where the slower one does.
        if records[0].offset() < self.position:
            records = records[bisect_left(records, self.position, key=offset_of) :]
        if records and self.position < self._saved.read_to:
            again = bisect_left(records, self._saved.read_to, key=offset_of)
            if again:
                self._take(records[:again], replayed=True)
                self.reach(records[again - 1].offset() + 1)
            records = records[again:]
        if records:
            self._take(records, replayed=False)
            self.reach(records[-1].offset() + 1)

    def reach(self, offset: int) -> None:
        """Everything before this offset has been read."""
        self.position = max(self.position, offset)
        # Not sooner, or a merge would pass over chunks that are yet to be read again.
        if self.position >= self._saved.read_to:
            self.top = max(self.top, self._saved.top)

    def release(self) -> None:
        """Forget the records whose chunks have all left their merges."""
        if self._held:
            cleared = min(merge.cleared_through for merge in self._merges)
            while self._held and self._held[0].last <= cleared:
                self.held_bytes -= self._held.popleft().size_bytes

    @abstractmethod
    def saved(self) -> Position: ...

    @abstractmethod
    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        """`replayed`: they were first read before the checkpoint, and so must not raise `top`."""

    def _hold(self, held: Held, chunks: int) -> None:
        self.chunk_bytes = held.size_bytes // chunks
        self._held.append(held)
        self.held_bytes += held.size_bytes
