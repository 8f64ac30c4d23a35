"""Chunks with their places, as parallel lists: the unit between the reader and a task, and inside a shuffle."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import itemgetter, lt
from typing import Any, Final, NamedTuple

from headrace.codegen.task import Chunk
from headrace.counting import counted
from headrace.rows import AFTER_TIMERS, WHOLE, Key
from headrace.runtime.dataflow.columns import is_constant
from headrace.runtime.dataflow.order import Path, Place, RecordId

# Estimates of memory: a batch's own lists, a chunk with its place, and a byte of its encoded form.
_BYTES_A_BATCH: Final = 700
_BYTES_A_CHUNK: Final = 300
_BYTES_A_BYTE: Final = 2
# A row's field, a value in it, and how much of those `_BYTES_A_CHUNK` allows for.
_BYTES_A_FIELD: Final = 8
_BYTES_A_VALUE: Final = 36
_USUAL_FIELDS_BYTES: Final = 220


@dataclass(slots=True)
class PlacedBatch:
    """No list is changed once it is in a batch, so batches share them."""

    times_ms: list[int]
    lanes: list[int]
    # A range, while they are those of one read with no gap.
    offsets: Sequence[int]
    paths: list[Path]
    # Positions in the receiving stage's inlets, and what each chunk is routed by.
    inlets: list[int]
    keys: list[Key]
    chunks: list[Chunk]
    # About what one chunk takes in memory.
    chunk_bytes: int = _BYTES_A_CHUNK

    def __len__(self) -> int:
        return len(self.chunks)

    @property
    def size_bytes(self) -> int:
        return _BYTES_A_BATCH + len(self.chunks) * self.chunk_bytes

    def place(self, position: int) -> Place:
        return self.times_ms[position], self.lanes[position], self.offsets[position]

    def record_id(self, position: int) -> RecordId | None:
        """The record that caused this chunk; None if a timer did."""
        lane = self.lanes[position]
        if lane == AFTER_TIMERS:
            return RecordId(*self.paths[position][:2])
        return RecordId(lane, self.offsets[position]) if lane > AFTER_TIMERS else None

    def count_through(self, place: Place) -> int:
        """How many chunks of a sorted batch lie at or before this place."""
        low, high = bisect_left(self.times_ms, place[0]), bisect_right(self.times_ms, place[0])
        return bisect_right(range(high), place, low, key=self.place) if low < high else low

    def part(self, start: int, end: int | None = None) -> "PlacedBatch":
        if not start and (end is None or end >= len(self)):
            return self
        return _of_columns([column[start:end] for column in self._columns()], self.chunk_bytes)

    def select(self, positions: Sequence[int]) -> "PlacedBatch":
        if len(positions) < 2:
            return self.part(positions[0], positions[0] + 1) if positions else empty_batch()
        pick = itemgetter(*positions)
        # These three often hold one value throughout, and counting is much quicker than picking.
        lanes, paths, inlets = (
            _picked(column, pick, len(positions)) for column in (self.lanes, self.paths, self.inlets)
        )
        times_ms, offsets, keys, chunks = (
            list(pick(one)) for one in (self.times_ms, self.offsets, self.keys, self.chunks)
        )
        return PlacedBatch(times_ms, lanes, offsets, paths, inlets, keys, chunks, self.chunk_bytes)

    def sorted(self) -> "PlacedBatch":
        if len(self) < 2:
            return self
        rises = isinstance(self.offsets, range) or all(map(lt, self.offsets, self.offsets[1:]))
        is_one_partition = rises and is_constant(self.lanes)
        if is_one_partition or len(set(self.times_ms)) == len(self):
            return self.sorted_by_time()
        ranks = list(zip(self.times_ms, self.lanes, self.offsets, self.paths, strict=True))
        return self._sorted_by(ranks)

    def sorted_by_time(self) -> "PlacedBatch":
        """As `sorted`, and quicker, where chunks of equal times are in order already, as in one partition."""
        return self if self.times_ms == sorted(self.times_ms) else self._sorted_by(self.times_ms)

    def as_late(self, time_ms: int) -> "PlacedBatch":
        """Moved to this instant, to run next. Each path remembers the record, and the rows keep their own times."""
        count = len(self)
        places = zip(self.lanes, self.offsets, self.paths, strict=True)
        paths = [(lane, offset, *path) for lane, offset, path in places]
        return replace(self, times_ms=[time_ms] * count, lanes=[AFTER_TIMERS] * count, offsets=[0] * count, paths=paths)

    def _sorted_by(self, ranks: list[Any]) -> "PlacedBatch":
        order = sorted(as_it_is := counted(0, len(ranks)), key=ranks.__getitem__)
        return self if order == as_it_is else self.select(order)

    def _columns(self) -> tuple[Any, ...]:
        return self.times_ms, self.lanes, self.offsets, self.paths, self.inlets, self.keys, self.chunks


def _picked(column: list[Any], pick: Callable[[list[Any]], Any], count: int) -> list[Any]:
    return [column[0]] * count if is_constant(column) else list(pick(column))


def _of_columns(columns: Sequence[list[Any]], chunk_bytes: int) -> PlacedBatch:
    times_ms, lanes, offsets, paths, inlets, keys, chunks = columns
    return PlacedBatch(times_ms, lanes, offsets, paths, inlets, keys, chunks, chunk_bytes)


def empty_batch() -> PlacedBatch:
    return PlacedBatch([], [], [], [], [], [], [])


def chunk_bytes_for(encoded_bytes: int, count: int, fields: int = 0, values: int = 0) -> int:
    """From the totals of `count` chunks. `values` are the fields that are not null."""
    wide_bytes = max(0, _BYTES_A_FIELD * fields + _BYTES_A_VALUE * values - _USUAL_FIELDS_BYTES * count)
    return _BYTES_A_CHUNK + (_BYTES_A_BYTE * encoded_bytes + wide_bytes) // max(count, 1)


def source_batch(
    lane: int, times_ms: list[int], offsets: Sequence[int], chunks: list[Chunk], chunk_bytes: int
) -> PlacedBatch:
    """The records of one partition, before a key selector has given them an inlet and keys."""
    count = len(chunks)
    return PlacedBatch(
        times_ms, [lane] * count, offsets, [()] * count, [0] * count, [WHOLE] * count, chunks, chunk_bytes
    )


def concatenate(batches: Sequence[PlacedBatch]) -> PlacedBatch:
    if len(batches) == 1:
        return batches[0]
    joined = empty_batch()
    for batch in batches:
        for column, more in zip(joined._columns(), batch._columns(), strict=True):
            column.extend(more)
    joined.chunk_bytes = sum([len(batch) * batch.chunk_bytes for batch in batches]) // (len(joined) or 1) or 1
    return joined


class Ordering(NamedTuple):
    """A batch that is yet to be sorted, for whoever is about to pick from it anyway."""

    batch: PlacedBatch
    # Its positions, in order. None if it is sorted as it is.
    positions: list[int] | None

    def applied(self) -> PlacedBatch:
        return self.batch if self.positions is None else self.batch.select(self.positions)


def merged(runs: Sequence[PlacedBatch]) -> PlacedBatch:
    """Sorted batches, in the order of their first places, as one. Runs that don't overlap are joined end to end."""
    return _merging(runs).applied()


def ordering(batches: Sequence[PlacedBatch]) -> Ordering:
    """Of batches that are not empty. It is quickest where each is sorted and of one partition."""
    if not all(is_constant(batch.lanes) for batch in batches):
        return Ordering(concatenate(batches).sorted(), None)
    return _merging(sorted([batch.sorted() for batch in batches], key=lambda run: run.place(0)))


def _merging(runs: Sequence[PlacedBatch]) -> Ordering:
    if all(one.place(-1) < other.place(0) for one, other in pairwise(runs)):
        return Ordering(concatenate(runs), None)
    if all(is_constant(run.lanes) for run in runs):
        # A stable sort by time then breaks ties by lane and offset, with no tuple built for each chunk.
        by_lane = sorted(runs, key=lambda run: run.lanes[0])
        if all(one.lanes[0] < other.lanes[0] or one.place(-1) < other.place(0) for one, other in pairwise(by_lane)):
            joined = concatenate(by_lane)
            return Ordering(joined, sorted(counted(0, len(joined)), key=joined.times_ms.__getitem__))
    return Ordering(concatenate(runs).sorted(), None)
