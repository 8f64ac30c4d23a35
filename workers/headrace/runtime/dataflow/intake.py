"""One reader for all of a worker's inputs, which holds back those that are ahead."""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.errors import Outage
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.peers import MARKS_FORMAT
from headrace.runtime.wiring import Wiring

_log = logging.getLogger(__name__)

_FIRST_READ_RECORDS: Final = 16
_OUTPUT_BYTES_A_TURN: Final = 4 * 2**20


class Intake:
    def __init__(self, wiring: Wiring) -> None:
        self.paused: set[Partition] = set()
        self._wiring = wiring
        self._inputs: dict[Partition, list[Input]] = {}
        most = wiring.settings.batch_records
        self._read_records = most if wiring.layout.needs_time else min(most, _FIRST_READ_RECORDS)
        self._last_count = 0
        log = wiring.services.log
        # Old marks say nothing that the next ones don't.
        self._clock = (wiring.layout.names.clock, 0)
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
        wiring, count = self._wiring, 0
        for batch in self._reader.read(self._read_records, timeout_ms):
            count += len(batch.records)
            if batch.partition == self._clock:
                for record in batch.records:
                    marks = MARKS_FORMAT.decode(record.value(), f"in {self._clock[0]} at {record.offset()}")
                    if marks.worker != wiring.settings.worker_id:
                        wiring.peers.hear(marks, wiring.services.clock_ms())
            for one in self._inputs.get(batch.partition, ()):
                one.accept(batch.records)
        self._last_count = count
        return count

    def pace(self, output_bytes: int) -> None:
        """Size the next read by what the last one gave. Without time, all that is read runs into one transaction."""
        if self._wiring.layout.needs_time or not self._last_count:
            return
        # Only a full read has shown that this size is safe.
        grown = self._read_records * (2 if self._last_count >= self._read_records else 1)
        fitting = self._last_count * _OUTPUT_BYTES_A_TURN // max(output_bytes, 1)
        self._read_records = max(1, min(grown, fitting, self._wiring.settings.batch_records))

    def pass_markers(self, inputs: Collection[Input]) -> None:
        """Move positions past the commit markers and aborted records that the reader has skipped."""
        positions = self._reader.positions({one.partition for one in inputs})
        for one in inputs:
            one.reach(positions[one.partition])

    def balance(self) -> None:
        """Keep the rows that wait within their budget. Kafka holds the rest."""
        budget_bytes = self._wiring.settings.held_bytes
        held = {partition: sum([one.held_bytes for one in some]) for partition, some in self._inputs.items()}
        over = sum(held.values()) > budget_bytes
        if not over and not self.paused:
            return
        share_bytes = budget_bytes / len(held) / 2
        ahead = {
            partition
            for partition, held_bytes in held.items()
            if (held_bytes > share_bytes / 2 if partition in self.paused else over and held_bytes > share_bytes)
            and not any(one.is_awaited for one in self._inputs[partition])
        }
        if over and (not ahead or sum([held[partition] for partition in held.keys() - ahead]) > budget_bytes):
            self._warn_over_budget(sum(held.values()))
        if ahead != self.paused:
            self._reader.pause(sorted(ahead - self.paused))
            self._reader.resume(sorted(self.paused - ahead))
            self.paused = ahead

    def close(self) -> None:
        with suppress(Outage):
            self._reader.close()

    def _warn_over_budget(self, held_bytes: int) -> None:
        if not self._wiring.has_warned_of_held_rows:
            self._wiring.has_warned_of_held_rows = True
            _log.warning(
                "rows that wait take %.0f MB, over the budget of %.0f MB, and only reading on can release them: "
                "lower `lateness`, add workers, or allow for the memory (see docs/time.md)",
                held_bytes / 2**20,
                self._wiring.settings.held_bytes / 2**20,
            )
