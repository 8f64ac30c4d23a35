"""A partition that a slot reads: how far, and how much of that must be read again after a crash."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from operator import methodcaller
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, Place

offset_of: Final = methodcaller("offset")
# Past this many unfinished reads, small ones are noted together, so that a long `lateness` costs little.
_MOST_SEPARATE_READS: Final = 1000
_OFFSETS_A_NOTE: Final = 1000


class Input(ABC):
    # The stream that it feeds; None for one of the app's own topics.
    stream: str | None = None

    def __init__(self, name: str, partition: Partition, saved: Position, merges: Sequence[Merge]) -> None:
        # In the checkpoint.
        self.name = name
        self.partition = partition
        # The next offset to read; the end as last told by the broker; and what is committed or needs no commit.
        self.position = self.end = self.done = saved.resume
        # Up to here, the records are known to be from the topic that the checkpoint names.
        self.checked_to = saved.read_to
        # The memory of what has been read beyond the merges' frontiers. Pausing this input stops it from growing.
        self.lead_bytes = 0
        # How many rows an offset that has not been read is taken to hold.
        self.rows_an_offset = 1.0
        self._saved = saved
        self._merges = merges
        # For the reads with chunks that still wait: the first offset and the last place, both rising.
        self._unfinished: deque[tuple[int, Place]] = deque()
        # For the reads in `lead_bytes`: the watermark after it, and its size.
        self._lead: deque[tuple[Place, int]] = deque()

    @property
    def is_replaying(self) -> bool:
        return self.position < self._saved.read_to

    @property
    def watermark(self) -> Place:
        """Nothing at or before this place is still to come, unless it is late."""
        # While held rows are still to be read again, a merge that went on would pass over them.
        return BEFORE_ALL if self.is_replaying else self._watermark()

    @property
    def is_awaited(self) -> bool:
        """Whether reading more of it is what lets its merges go on."""
        watermark = self.watermark
        return all(watermark <= merge.frontier for merge in self._merges)

    @property
    def unread_rows(self) -> int:
        return int(max(0, self.end - self.position) * self.rows_an_offset)

    @property
    def lag_records(self) -> int:
        """How many records are not yet committed as done."""
        return max(0, max(self.end, self.position) - self.done)

    @property
    def resume(self) -> int:
        return self._unfinished[0][0] if self._unfinished else self.position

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
            self.position = max(self.position, self._saved.read_to)
            self._take(records, replayed=False)
            self.reach(records[-1].offset() + 1)

    def reach(self, offset: int) -> None:
        """Everything before this offset has been read."""
        self.position = max(self.position, offset)

    def awaited_senders(self) -> tuple[int, ...]:
        """For a shuffle, the slots that its watermark waits for."""
        return ()

    def release(self) -> None:
        """Forget the reads whose chunks have all left their merges."""
        if self._unfinished or self._lead:
            self._release_through(min([merge.released_through for merge in self._merges]))

    @abstractmethod
    def saved(self) -> Position: ...

    @abstractmethod
    def _watermark(self) -> Place: ...

    @abstractmethod
    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        """`replayed`: they were first read before the checkpoint, and were counted and dead-lettered then."""

    def _release_through(self, place: Place) -> None:
        while self._unfinished and self._unfinished[0][1] <= place:
            self._unfinished.popleft()
        while self._lead and self._lead[0][0] <= place:
            self.lead_bytes -= self._lead.popleft()[1]

    def _hold(self, offset: int, last: Place) -> None:
        """The records from this offset on must be read again after a crash, until the merges have passed `last`."""
        reads = self._unfinished
        if reads and last <= reads[-1][1]:
            return
        if len(reads) > _MOST_SEPARATE_READS and offset - reads[-1][0] < _OFFSETS_A_NOTE:
            offset = reads.pop()[0]
        reads.append((offset, last))

    def _note_lead(self, watermark: Place, size_bytes: int) -> None:
        self._lead.append((watermark, size_bytes))
        self.lead_bytes += size_bytes
