"""How much of each partition a fetch asks for."""

from collections.abc import Sequence
from typing import Any, Final

import msgspec

from headrace.connectors.kafka.log import BYTES_A_PARTITION_FETCH, Partition

_PARTITIONS_A_FETCH: Final = 16
# Of one partition in a fetch, once it is decompressed. librdkafka spends a few hundred bytes more on each record,
# and by default writes up to 10,000 in a batch.
_MOST_BYTES: Final = 2**20
_MOST_RECORDS: Final = 11_000
_STATISTICS_MS: Final = 250
# Fewer would be outweighed by the answers that hold none.
_FEWEST_MEASURED_RECORDS: Final = 2000


class _Received(msgspec.Struct):
    """From librdkafka's statistics, which alone tell how large records are while they are compressed."""

    wire_bytes: int = msgspec.field(name="rx_bytes", default=0)
    records: int = msgspec.field(name="rxmsgs", default=0)
    record_bytes: int = msgspec.field(name="rxmsg_bytes", default=0)


class FetchSize:
    """It starts small, since rows wait for the slowest partition, and large pieces would leave the CPU's cache.

    A broker gives a batch that is too large only to the first partition in a fetch, and librdkafka begins with the same
    one whenever its queue has been full. The others would starve, so the size grows once one partition comes alone.
    """

    def __init__(self) -> None:
        self._bytes = self._fitting_bytes = BYTES_A_PARTITION_FETCH
        self._received, self._wire_bytes_a_record = _Received(), 0.0
        # The partitions of the last full read, and how many records have come in a row if that was one.
        self._last: Sequence[Partition] = ()
        self._alone_records = 0

    @property
    def limits(self) -> dict[str, int]:
        return {"max.partition.fetch.bytes": self._bytes, "fetch.max.bytes": _PARTITIONS_A_FETCH * self._bytes}

    def for_new_consumer(self) -> dict[str, Any]:
        self._received = _Received()
        return {**self.limits, "statistics.interval.ms": _STATISTICS_MS, "stats_cb": self._measure}

    def note_full_read(self, partitions: Sequence[Partition], count: int) -> bool:
        """Returns whether the size has grown."""
        is_alone = len(partitions) == 1 and partitions == self._last
        self._last, self._alone_records = partitions, self._alone_records + count if is_alone else 0
        exceeds_a_fetch = self._alone_records * self._wire_bytes_a_record > 2 * self._bytes
        if grows := exceeds_a_fetch and self._fitting_bytes > 1.5 * self._bytes:
            self._bytes = self._fitting_bytes
        return grows

    def _measure(self, statistics: str) -> None:
        # The totals come last. What stands before them need not be JSON, since librdkafka escapes no text.
        totals = "{" + statistics[statistics.rindex('"rx_bytes"') :]
        before, now = self._received, msgspec.json.decode(totals, type=_Received)
        self._received = now
        if (count := now.records - before.records) >= _FEWEST_MEASURED_RECORDS:
            self._wire_bytes_a_record = (now.wire_bytes - before.wire_bytes) / count
            fitting = min(_MOST_RECORDS, _MOST_BYTES * count / max(1, now.record_bytes - before.record_bytes))
            self._fitting_bytes = min(_MOST_BYTES, int(fitting * self._wire_bytes_a_record))
