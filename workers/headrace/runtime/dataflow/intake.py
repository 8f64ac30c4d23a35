"""One reader for all of a worker's inputs, which pauses those that are ahead."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Final

from headrace.connectors.kafka.log import Log, Partition
from headrace.errors import Outage
from headrace.rows import NEVER
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.peers import HEARTBEAT_FORMAT, Heartbeat

_FIRST_READ_RECORDS: Final = 16
_OUTPUT_BYTES_A_TURN: Final = 4 * 2**20


class Intake:
    def __init__(
        self, log: Log, clock_topic: str, hear: Callable[[Heartbeat], None], batch_records: int, *, is_paced: bool
    ) -> None:
        """`is_paced`: all that is read runs at once into one transaction, so a read must be sized by its results."""
        self.paused: set[Partition] = set()
        # The inputs that the last read brought records of, and that their merges were waiting for.
        self.relieved: set[Input] = set()
        self._hear, self._batch_records, self._is_paced = hear, batch_records, is_paced
        self._inputs: dict[Partition, list[Input]] = {}
        self._read_records = min(batch_records, _FIRST_READ_RECORDS) if is_paced else batch_records
        self._last_count, self._share_bytes = 0, NEVER
        # Whether the last read brought all that it asked for, and how much of that was for the inputs.
        self.is_full, self.input_count = False, 0
        # Old heartbeats say nothing that the next ones don't.
        self._clock = (clock_topic, 0)
        ends = log.end_offsets([self._clock])
        self._reader = log.reader()
        self._reader.assign(ends)

    def add(self, inputs: Iterable[Input]) -> None:
        """All inputs of a partition come and go together."""
        added: dict[Partition, list[Input]] = {}
        for one in inputs:
            added.setdefault(one.partition, []).append(one)
        self._inputs |= added
        self._reader.assign({partition: min(one.position for one in some) for partition, some in added.items()})

    def remove(self, inputs: Iterable[Input]) -> None:
        partitions = list(dict.fromkeys(one.partition for one in inputs))
        for partition in partitions:
            del self._inputs[partition]
        self.paused.difference_update(partitions)
        self._reader.unassign(partitions)

    def read(self, timeout_ms: int) -> int:
        """Returns how many records came."""
        count = self.input_count = 0
        self.relieved.clear()
        for batch in self._reader.read(self._read_records, timeout_ms):
            count += len(batch.records)
            if batch.partition == self._clock:
                # Those with a key are for `headrace status`.
                for record in (record for record in batch.records if record.key() is None):
                    self._hear(HEARTBEAT_FORMAT.decode(record.value(), f"in {self._clock[0]} at {record.offset()}"))
            else:
                self.input_count += len(batch.records)
            for one in self._inputs.get(batch.partition, ()):
                if one.is_awaited:
                    self.relieved.add(one)
                one.accept(batch.records)
                if one.lead_bytes > self._share_bytes and not one.is_awaited:
                    self._pause_only(self.paused | {one.partition})
        self._last_count, self.is_full = count, count >= self._read_records
        return count

    def pace(self, output_bytes: int, most_records: int) -> None:
        """Size the next read by the results that the last one gave, and by what a turn has time for."""
        if not self._is_paced:
            return
        self._read_records = min(self._read_records, most_records)
        if not self._last_count:
            return
        # Only a full read has shown that this size is safe.
        grown = self._read_records * (2 if self._last_count >= self._read_records else 1)
        fitting = self._last_count * _OUTPUT_BYTES_A_TURN // max(output_bytes, 1)
        self._read_records = max(1, min(grown, fitting, self._batch_records, most_records))

    def pass_markers(self, inputs: Collection[Input]) -> None:
        """Move positions past the commit markers and aborted records that the reader has skipped."""
        positions = self._reader.positions({one.partition for one in inputs})
        for one in inputs:
            one.reach(positions[one.partition])

    def pause_those_ahead(self, budget_bytes: int) -> None:
        """Keep what is read before it can run within the budget. Kafka holds the rest.

        Each partition with records has its own share. A sparse topic is always far ahead, and would take it all.
        """
        leads = {partition: sum([one.lead_bytes for one in some]) for partition, some in self._inputs.items()}
        sharers = sum([bool(leads[partition] or some[0].unread_rows) for partition, some in self._inputs.items()])
        self._share_bytes = share_bytes = budget_bytes // max(1, sharers)
        ahead = {
            partition
            for partition, lead_bytes in leads.items()
            if lead_bytes > (share_bytes / 2 if partition in self.paused else share_bytes)
            and not any(one.is_awaited for one in self._inputs[partition])
        }
        self._pause_only(ahead)

    def resume(self, inputs: Iterable[Input]) -> None:
        """For one more read, whatever they hold."""
        self._pause_only(self.paused - {one.partition for one in inputs})

    def close(self) -> None:
        with suppress(Outage):
            self._reader.close()

    def _pause_only(self, partitions: set[Partition]) -> None:
        if partitions != self.paused:
            self._reader.pause(sorted(partitions - self.paused))
            self._reader.resume(sorted(self.paused - partitions))
            self.paused = partitions
