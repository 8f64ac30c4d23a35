"""The receiving end of a shuffle: one partition, which all senders write to."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

from headrace.connectors.kafka.log import Partition
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.batch import PlacedBatch, merged
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.parcels import NO_CLAIM, Claim, decode_parcel
from headrace.runtime.dataflow.sealed import SealedBatch, seal, unseal
from headrace.runtime.dataflow.sender_frontiers import SenderFrontiers

# About how many of the last offsets say what an unread one is likely to hold.
_SAMPLED_OFFSETS: Final = 32


class Receiver(NamedTuple):
    merge: Merge
    # For a stage that shares another's shuffle: its own inlet for each of the other's, unless they are the same.
    inlets: Mapping[int, int] | None = None

    def add(self, rows: SealedBatch, *, replayed: bool) -> None:
        if self.inlets:
            rows = seal(self.own(unseal(rows.data)))
        if replayed and rows.first <= self.merge.frontier:
            self.merge.add_again(unseal(rows.data))
        else:
            self.merge.add_sealed(rows)

    def own(self, run: PlacedBatch) -> PlacedBatch:
        return replace(run, inlets=list(map(self.inlets.__getitem__, run.inlets))) if self.inlets else run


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
        # What has been handed over in memory and is in no record yet; and how many of its copies are still to be read.
        self._handed: list[PlacedBatch] = []
        self._handed_claim, self._handed_released = NO_CLAIM, BEFORE_ALL
        self._own_copies = 0
        # Those that an earlier owner wrote and never read.
        self._earlier_copies = saved.unread_copies

    @property
    def is_replaying(self) -> bool:
        """Only the checkpoint's frontier tells a copy's late rows from those that have run."""
        return super().is_replaying or self._earlier_copies > 0

    @property
    def reached(self) -> Place:
        """The least frontier of its merges."""
        return min([merge.frontier for merge in self._merges])

    @property
    def lag_records(self) -> int:
        """In rows, since many offsets are commit markers or hold only progress. Those not read yet are estimated."""
        self._forget_done()
        return self._counted_chunks + self.unread_rows

    def awaited_senders(self) -> tuple[int, ...]:
        return self._senders.awaited()

    def saved(self) -> Position:
        """A claim that the merges have not reached is read again like a row that waits, so none is stored."""
        claims = self._senders.offsets_beyond(self.reached)
        copies = self._own_copies + self._earlier_copies
        return Position(min([self.resume, *claims]), self.read_to, start_ms=self.start_ms, unread_copies=copies)

    def take_over(self, claim: Claim | None, rows: PlacedBatch) -> None:
        """Sorted rows from this worker's own senders, and their claim if that is new."""
        if claim:
            self._handed_claim = claim
            # Its copy will lie beyond what has been read.
            self._hear(claim, self.position)
            self._senders.settle()
        if rows:
            self._handed.append(rows)
            for receiver in self._receivers:
                receiver.merge.add(receiver.own(rows))

    def unfinished(self) -> tuple[Claim, PlacedBatch] | None:
        """What the merges have not reached of all that was handed over since the last call."""
        reached, claim, handed = self.reached, self._handed_claim, self._handed
        self._handed, self._handed_claim = [], NO_CLAIM
        runs = [rest for one in handed if (rest := one.part(one.count_through(reached)))]
        return (claim, merged(sorted(runs, key=lambda run: run.place(0)))) if runs or claim.frontier > reached else None

    def await_copies(self, count: int) -> None:
        self._own_copies += count

    def release(self) -> None:
        super().release()
        if self._handed and (reached := self.reached) > self._handed_released:
            self._handed_released = reached
            self._handed = [one for one in self._handed if one.place(-1) > reached]

    def _watermark(self) -> Place:
        return self._senders.watermark

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        where, chunk_count = f"in {self.partition[0]} partition {self.partition[1]}", 0
        self._forget_done()
        for record in records:
            offset = record.offset()
            claim, rows, is_copy = decode_parcel(record.value(), f"{where} at {offset}")
            self._hear(claim, offset)
            if rows:
                chunk_count += len(rows)
                self._counts.append((offset, len(rows)))
                self._hold(offset, rows.last)
            if is_copy and self._own_copies:
                self._own_copies -= 1
                continue
            self._earlier_copies -= is_copy and not replayed
            if rows:
                self._note_lead(rows.last, rows.size_bytes)
                for receiver in self._receivers:
                    receiver.add(rows, replayed=replayed or is_copy)
        self._senders.settle()
        self._counted_chunks += chunk_count
        # With the commit marker that lies before a read, or after it.
        span = records[-1].offset() - records[0].offset() + 2
        self.rows_an_offset += (chunk_count / span - self.rows_an_offset) * min(1, span / _SAMPLED_OFFSETS)

    def _hear(self, claim: Claim, offset: int) -> None:
        if self.start_ms is None or (claim.start_ms is not None and claim.start_ms < self.start_ms):
            self.start_ms = claim.start_ms
        self._note(claim, offset)

    def _note(self, claim: Claim, offset: int) -> None:
        self._senders.note(claim, offset)

    def _forget_done(self) -> None:
        while self._counts and self._counts[0][0] < self.done:
            self._counted_chunks -= self._counts.popleft()[1]
