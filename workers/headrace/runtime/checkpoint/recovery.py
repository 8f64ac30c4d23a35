"""Brings a slot's hash in Redis up to the slot's last commit in Kafka."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Final
from uuid import uuid4

from headrace.connectors.kafka.ends import ends_reaching
from headrace.connectors.kafka.log import Log, LogReader, OutOfRange, Partition
from headrace.errors import Outage
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Checkpoint
from headrace.runtime.names import TOMBSTONE_RETENTION_MS
from headrace.state.errors import START_OVER, CorruptState, StaleState
from headrace.state.records import CHECKPOINT, WHOLE_FROM, Changes
from headrace.state.slot import Slot

# A tail is gathered in memory, since it must reach Redis in one piece.
_LONGEST_TAIL_RECORDS: Final = 300_000
_LONGEST_TAIL_BYTES: Final = 32 * 2**20
# A checkpoint and its commit marker.
_FIRST_SPAN_OFFSETS: Final = 2
_SPAN_GROWTH: Final = 32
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
    marker, partition = log.marker(slot.number), (changelog.topic, slot.number)
    stored = slot.checkpoint()
    known = _usable(stored, changelog)
    if marker is not None and not (known and known.number == marker and _is_last(known, log, partition)):
        # A coordinator can lose an offset that it has acknowledged (KAFKA-20634), or serve a group half loaded.
        marker = max(marker, (yield from _last_visible_number(log, partition)))
    if known and known.number == marker:
        return stored

    start, end = log.start_offsets([partition])[partition], log.end_offsets([partition])[partition]
    where = f"{changelog.topic} partition {slot.number}"
    if known and start <= known.replay_from <= end:
        # An older hash may hold entries whose tombstones are gone.
        is_recent = now_ms - known.written_ms < TOMBSTONE_RETENTION_MS / 2
        # Without the changelog's head, the hash is the only way on.
        if start or (is_recent and end - known.replay_from <= _LONGEST_TAIL_RECORDS):
            tail = _Replay(log, partition, known.replay_from, end, marker)
            changes = yield from _tail_changes(tail)
            fits = tail.number >= max(known.number, marker or 0) and (is_recent or tail.number == known.number)
            if changes is not None and tail.checkpoint and fits:
                slot.apply(stored, tail.checkpoint, changes)
                return tail.checkpoint

    # Before anything in Redis is touched, since that may be the only copy.
    if 0 < start < end:
        yield from _check_whole(_Replay(log, partition, start, end, marker), start, where)
    whole = _Replay(log, partition, start, end, marker)
    rebuild = None
    for records in whole:
        if records:
            rebuild = rebuild or slot.rebuild(uuid4().hex)
            rebuild.write(Changes.of(records))
        yield whole.progress(rebuilding=rebuild is not None)
    if whole.number < (marker or 0) or ((rebuild or known or start) and not whole.checkpoint):
        if ends_reaching(log, {partition: end + 1})[partition] > end:
            raise StaleState(f"the end of {where} has moved on")
        raise CorruptState(
            f"{where} has lost the slot's last checkpoint",
            hint="the topic must have cleanup.policy=compact and no other writer. Start over with `headrace reset`",
        )
    if rebuild and whole.checkpoint:
        rebuild.finish(whole.checkpoint)
    else:
        slot.drop()
    return whole.checkpoint


def _is_last(checkpoint: Checkpoint, log: Log, partition: Partition) -> bool:
    """Whether only its commit marker has a later timestamp. Asking that is far quicker than starting a reader."""
    later = log.offsets_at([partition], checkpoint.written_ms + 1).get(partition)
    return later is None or later >= log.stable_offsets([partition])[partition] - 1


def _last_visible_number(log: Log, partition: Partition) -> Generator[Restoring, None, int]:
    """Of the last checkpoint that a reader can see, or 0. Only aborted records and commit markers usually follow it."""
    start, end = log.start_offsets([partition])[partition], log.stable_offsets([partition])[partition]
    span = _FIRST_SPAN_OFFSETS
    while True:
        replay = _Replay(log, partition, max(start, end - span), end, None)
        for _ in replay:
            yield replay.progress(rebuilding=False)
        if replay.checkpoint or end - span <= start:
            return replay.number
        span *= _SPAN_GROWTH


def _tail_changes(tail: "_Replay") -> Generator[Restoring, None, Changes | None]:
    """None if they are too large to write at once."""
    latest: dict[bytes, bytes | None] = {}
    size_bytes = 0
    with closing(iter(tail)) as pages:
        for records in pages:
            for key, value in records:
                size_bytes += len(value or b"") + (-len(latest[key] or b"") if key in latest else len(key))
                latest[key] = value
            if size_bytes > _LONGEST_TAIL_BYTES:
                return None
            yield tail.progress(rebuilding=False)
    return Changes.of(latest.items())


def _check_whole(replay: "_Replay", start: int, where: str) -> Generator[Restoring, None, None]:
    """Compaction leaves a partition's first offset at 0. If it has moved, the slot must have been reseeded since."""
    whole_from = 0
    for records in replay:
        whole_from = max([whole_from, *(int(value or 0) for key, value in records if key == WHOLE_FROM)])
        yield replay.progress(rebuilding=False)
    if whole_from < start:
        raise CorruptState(
            f"{where} is not whole: its first {start:,} offsets were deleted, and Redis does not hold the slot's state",
            hint=f"put Redis's data back from a recent backup or replica, or {START_OVER}",
        )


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

    def __iter__(self) -> Generator[list[tuple[bytes, bytes | None]], None, None]:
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
