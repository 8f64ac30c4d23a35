"""How much of each partition a fetch asks for."""

from collections.abc import Sequence
from typing import Final

from headrace.connectors.kafka.log import BYTES_A_PARTITION_FETCH, Partition

_PARTITIONS_A_FETCH: Final = 8
# A broker takes no larger batch by default.
_MOST_BYTES: Final = 2**20
# librdkafka spends a few hundred bytes on each record of a fetch, however small.
_MOST_RECORDS: Final = 8000
_FRAMING_BYTES_A_RECORD: Final = 20


class FetchSize:
    """It starts small, since rows wait for the slowest partition, and large pieces would leave the CPU's cache.

    A broker gives a batch that is too large only to the first partition in a fetch, and librdkafka begins with the same
    one whenever its queue has been full. The others would starve, so the size grows once one partition comes alone.
    """

    def __init__(self) -> None:
        self._bytes = BYTES_A_PARTITION_FETCH
        # What the last reads have brought, as long as they were all of one partition.
        self._last: Sequence[Partition] = ()
        self._alone_records = self._alone_bytes = 0

    @property
    def settings(self) -> dict[str, int]:
        return {"max.partition.fetch.bytes": self._bytes, "fetch.max.bytes": _PARTITIONS_A_FETCH * self._bytes}

    def note(self, partitions: Sequence[Partition], count: int, value_bytes: int) -> bool:
        """After a full read, which shows a backlog. Returns whether the size has grown."""
        if partitions != self._last:
            self._last, self._alone_records, self._alone_bytes = partitions, 0, 0
        if len(partitions) != 1:
            return False
        self._alone_records += count
        self._alone_bytes += value_bytes + count * _FRAMING_BYTES_A_RECORD
        fitting_bytes = min(_MOST_BYTES, _MOST_RECORDS * self._alone_bytes // self._alone_records)
        if grows := self._alone_bytes > 2 * self._bytes and 2 * fitting_bytes > 3 * self._bytes:
            self._bytes = fitting_bytes
        return grows
