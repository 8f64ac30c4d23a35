"""The receiving end of a shuffle: one partition, which all senders write to."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

from headrace.connectors.kafka.log import Partition
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import Place
from headrace.runtime.dataflow.parcels import Claim, decode_parcel
from headrace.runtime.dataflow.sealed import SealedBatch, seal, unseal
from headrace.runtime.dataflow.sender_frontiers import SenderFrontiers

# About how many of the last offsets say what an unread one is likely to hold.
_SAMPLED_OFFSETS: Final = 32


class Receiver(NamedTuple):
    merge: Merge
    # For a stage that shares another's shuffle: its own inlet for each of the other's.
    inlets: Mapping[int, int] | None = None

    def add(self, rows: SealedBatch, *, replayed: bool) -> None:
        if self.inlets and any(own != other for other, own in self.inlets.items()):
            run = unseal(rows.data)
            rows = seal(replace(run, inlets=list(map(self.inlets.__getitem__, run.inlets))))
        if replayed and rows.first <= self.merge.frontier:
            self.merge.add_again(unseal(rows.data))
        else:
            self.merge.add_sealed(rows)


def input_name(partition: Partition) -> str:
    return f"{partition[0]}:{partition[1]}"


class ShuffleInput(Input):
    """It never times out: a silent sender holds it until that slot is taken over."""

    def __init__(
        self, partition: Partition, saved: Position, senders: Sequence[int], receivers: Sequence[Receiver]
    ) -> None:
        super().__init__(input_name(partition), partition, saved, [receiver.merge for receiver in receivers])
        # When the time of the senders that have been heard began.
        self.start_ms = saved.start_ms
        self._receivers = receivers
        self._senders = SenderFrontiers(senders)
        # The offset and the chunks of each record that has been read and is not yet committed as done.
        self._counts: deque[tuple[int, int]] = deque()
        self._counted_chunks = 0

    @property
    def lag_records(self) -> int:
        """In rows, since many offsets are commit markers or hold only progress. Those not read yet are estimated."""
        self._forget_done()
        return self._counted_chunks + self.unread_rows

    def awaited_senders(self) -> tuple[int, ...]:
        return self._senders.awaited()

    def saved(self) -> Position:
        """A claim that the merges have not reached is read again like a row that waits, so none is stored."""
        claims = self._senders.offsets_beyond(min([merge.frontier for merge in self._merges]))
        return Position(min([self.resume, *claims]), self.read_to, start_ms=self.start_ms)

    def _watermark(self) -> Place:
        return self._senders.watermark

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        where, chunk_count = f"in {self.partition[0]} partition {self.partition[1]}", 0
        self._forget_done()
        for record in records:
            offset = record.offset()
            claim, rows = decode_parcel(record.value(), f"{where} at {offset}")
            if self.start_ms is None or (claim.start_ms is not None and claim.start_ms < self.start_ms):
                self.start_ms = claim.start_ms
            self._note(claim, offset)
            if rows:
                chunk_count += len(rows)
                self._counts.append((offset, len(rows)))
                self._hold(offset, rows.last)
                self._note_lead(rows.last, rows.size_bytes)
                for receiver in self._receivers:
                    receiver.add(rows, replayed=replayed)
        self._senders.settle()
        self._counted_chunks += chunk_count
        # With the commit marker that lies before a read, or after it.
        span = records[-1].offset() - records[0].offset() + 2
        self.rows_an_offset += (chunk_count / span - self.rows_an_offset) * min(1, span / _SAMPLED_OFFSETS)

    def _note(self, claim: Claim, offset: int) -> None:
        self._senders.note(claim, offset)

    def _forget_done(self) -> None:
        while self._counts and self._counts[0][0] < self.done:
            self._counted_chunks -= self._counts.popleft()[1]
