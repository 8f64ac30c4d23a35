"""The records that a partition has brought lately, so that a dead letter seldom needs its record fetched again."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from typing import Final, NamedTuple

from headrace.formats.records import Record
from headrace.runtime.dataflow.batch import chunk_bytes_for
from headrace.runtime.dataflow.columns import sample_of
from headrace.runtime.dataflow.inputs import offset_of
from headrace.runtime.dataflow.order import Place

_LARGE_READ_RECORDS: Final = 200


class _Read(NamedTuple):
    records: Sequence[Record]
    last: Place
    size_bytes: int


def record_in(records: Sequence[Record], offset: int) -> Record | None:
    """`records` are in the order of their offsets."""
    at = bisect_left(records, offset, key=offset_of)
    return records[at] if at < len(records) and records[at].offset() == offset else None


class RecentRecords:
    """Large reads, as under a backlog, are kept only once a record has been missed: they crowd the CPU's cache."""

    def __init__(self, budget_bytes: int) -> None:
        self._reads: deque[_Read] = deque()
        self._room_bytes = budget_bytes
        self._has_missed = False

    def add(self, records: Sequence[Record], last: Place) -> int:
        """Returns the memory that they take, or 0 if they are not kept.

        Older reads make room, and a read may exceed the budget by itself.
        """
        if len(records) >= _LARGE_READ_RECORDS and not self._has_missed:
            return 0
        sample = sample_of(records)
        size_bytes = len(records) * chunk_bytes_for(sum([len(one.value() or b"") for one in sample]), len(sample))
        self._room_bytes -= size_bytes
        while self._reads and self._room_bytes < 0:
            self._drop_oldest()
        self._reads.append(_Read(records, last, size_bytes))
        return size_bytes

    def release_through(self, place: Place) -> None:
        while self._reads and self._reads[0].last <= place:
            self._drop_oldest()

    def at(self, offset: int) -> Record | None:
        at = bisect_left(self._reads, offset, key=lambda read: read.records[-1].offset())
        record = record_in(self._reads[at].records, offset) if at < len(self._reads) else None
        self._has_missed |= record is None
        return record

    def _drop_oldest(self) -> None:
        self._room_bytes += self._reads.popleft().size_bytes
