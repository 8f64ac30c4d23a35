"""Brings a slot's hash in Redis up to the slot's last commit in Kafka."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Final
from uuid import uuid4

from headrace.connectors.kafka.log import Log, LogReader, OutOfRange, Partition
from headrace.errors import Outage
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Checkpoint
from headrace.runtime.names import TOMBSTONE_RETENTION_MS
from headrace.state.errors import CorruptState, StaleState
from headrace.state.records import CHECKPOINT, Changes
from headrace.state.slot import Slot

# A tail is gathered in memory, since it must reach Redis in one piece.
_LONGEST_TAIL_RECORDS: Final = 300_000
_READ_RECORDS: Final = 5000
_READ_WAIT_MS: Final = 20


@dataclass(frozen=True)
class Changelog:
    topic: str
    incarnation: str


@dataclass(frozen=True)
class Restoring:
    done_records: int
    total_records: int
    rebuilding: bool


def recover(log: Log, changelog: Changelog, slot: Slot, now_ms: int) -> Generator[Restoring, None, bytes | None]:
    """Returns the checkpoint, or None for a slot that has never committed. It yields between short steps.

    The caller owns the slot, or knows that nobody does. After `Outage` or `StaleState`, start again.
    """
    # First of all: this waits for an ex-owner's last transaction, which may still commit.
    marker = log.marker(slot.number)
    stored = slot.checkpoint()
    known = _usable(stored, changelog)
    if known and known.number == marker:
        return stored

    partition = (changelog.topic, slot.number)
    start, end = log.start_offsets([partition])[partition], log.end_offsets([partition])[partition]
    # An older hash may hold entries whose tombstones are gone.
    if (
        known
        and now_ms - known.written_ms < TOMBSTONE_RETENTION_MS / 2
        and max(start, end - _LONGEST_TAIL_RECORDS) <= known.replay_from <= end
    ):
        tail = _Replay(log, partition, known.replay_from, end, marker)
        latest: dict[bytes, bytes | None] = {}
        for records in tail:
            latest.update(records)
            yield tail.progress(rebuilding=False)
        if tail.checkpoint and tail.number >= max(known.number, marker or 0):
            slot.apply(stored, tail.checkpoint, Changes.of(latest.items()))
            return tail.checkpoint

    whole = _Replay(log, partition, start, end, marker)
    rebuild = None
    for records in whole:
        if records:
            rebuild = rebuild or slot.rebuild(uuid4().hex)
            rebuild.write(Changes.of(records))
        yield whole.progress(rebuilding=rebuild is not None)
    if whole.number < (marker or 0) or ((rebuild or known) and not whole.checkpoint):
        raise CorruptState(
            f"{changelog.topic} partition {slot.number} has lost the slot's last checkpoint",
            hint="the topic must have cleanup.policy=compact and no other writer. Start over with `headrace reset`",
        )
    if rebuild and whole.checkpoint:
        rebuild.finish(whole.checkpoint)
    else:
        slot.drop()
    return whole.checkpoint


def recover_now(log: Log, changelog: Changelog, slot: Slot, now_ms: int) -> bytes | None:
    """`recover`, for a caller with nothing else to do."""
    steps = recover(log, changelog, slot, now_ms)
    while True:
        try:
            next(steps)
        except StopIteration as done:
            checkpoint: bytes | None = done.value
            return checkpoint


def read_range(
    reader: LogReader, partition: Partition, start: int, end: int
) -> Generator[Sequence[Record], None, None]:
    """The committed records from `start` to at least `end`. It waits for open transactions, yielding empty lists."""
    if start >= end:
        return
    reader.assign({partition: start})
    try:
        while True:
            batches = reader.read(_READ_RECORDS, _READ_WAIT_MS)
            yield [record for batch in batches for record in batch.records]
            if reader.positions([partition])[partition] >= end:
                return
    finally:
        with suppress(Outage):
            reader.unassign([partition])


def _usable(stored: bytes | None, changelog: Changelog) -> Checkpoint | None:
    # Redis holds only a copy, so what can't be read there is rebuilt.
    with suppress(CorruptState):
        if stored and (checkpoint := CHECKPOINT_FORMAT.decode(stored)).incarnation == changelog.incarnation:
            return checkpoint
    return None


class _Replay:
    """Reads a stretch of the changelog, and notes the last checkpoint in it."""

    def __init__(self, log: Log, partition: Partition, start: int, end: int, marker: int | None) -> None:
        self._log, self._partition, self._marker = log, partition, marker
        self._start, self._offset, self._end = start, start, end
        self.checkpoint: bytes | None = None
        self.number = 0

    def progress(self, *, rebuilding: bool) -> Restoring:
        return Restoring(min(self._offset, self._end) - self._start, self._end - self._start, rebuilding)

    def __iter__(self) -> Iterator[list[tuple[bytes, bytes | None]]]:
        if self._start >= self._end:
            return
        where = f"in {self._partition[0]} partition {self._partition[1]}"
        with closing(self._log.reader()) as reader:
            try:
                for records in read_range(reader, self._partition, self._start, self._end):
                    pairs = [(record.key(), record.value()) for record in records]
                    if records:
                        self._offset = records[-1].offset() + 1
                    if found := [value for key, value in pairs if key == CHECKPOINT]:
                        self.checkpoint, self.number = found[-1], CHECKPOINT_FORMAT.decode(found[-1], where).number
                    yield pairs
                    # Whatever follows is a transaction that can't commit, and may stay open until it times out.
                    if self.number == self._marker:
                        return
            except OutOfRange as error:
                raise StaleState(error.message) from None
