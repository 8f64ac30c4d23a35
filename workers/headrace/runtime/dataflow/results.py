"""The chunks that a task has written to one stream, with what caused each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat
from operator import add, eq, lt
from typing import Any

from headrace.codegen.task import Chunk, Origin, Output
from headrace.counting import counted
from headrace.rows import AFTER_TIMERS, Key, Row
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.columns import are_all, is_constant
from headrace.runtime.dataflow.order import RecordId


@dataclass(slots=True)
class Results:
    chunks: list[Any]
    # The key of the query that wrote each chunk.
    keys: list[Key]
    # For each chunk, a position in `batch` or a timer; and a number that rises in the order of writing.
    origins: list[Origin]
    serials: Sequence[int]
    batch: PlacedBatch
    # If so, every chunk is one row.
    is_flat: bool

    def flattened(self) -> "Results":
        """With each row as a chunk of its own."""
        if self.is_flat:
            return self
        if len(self.chunks) == 1:
            count = len(rows := list(rows_in(self.chunks[0])))
            return Results(rows, self.keys * count, self.origins * count, [*self.serials] * count, self.batch, True)
        positions = [at for at, chunk in enumerate(self.chunks) for _ in rows_in(chunk)]
        rows = [row for chunk in self.chunks for row in rows_in(chunk)]
        keys, origins = [self.keys[at] for at in positions], [self.origins[at] for at in positions]
        return Results(rows, keys, origins, [self.serials[at] for at in positions], self.batch, is_flat=True)

    def row_count(self) -> int:
        return len(self.chunks) if self.is_flat else sum(map(len, map(rows_in, self.chunks)))

    def first_time_ms(self) -> int:
        time_ms: int = rows_in(self.chunks[0])[0][-1]
        return time_ms

    def record_id(self, position: int) -> RecordId | None:
        origin = self.origins[position]
        return self.batch.record_id(origin) if isinstance(origin, int) else None

    def source_lanes(self) -> Sequence[int | None]:
        """For each chunk, the lane of the record that caused it."""
        if self._has_no_timer():
            if is_constant(self.batch.lanes) and self.batch.lanes[0] > AFTER_TIMERS:
                return self.batch.lanes[:1] * len(self.chunks)
            origins: list[Any] = self.origins
            lanes = list(map(self.batch.lanes.__getitem__, origins))
            if min(lanes) > AFTER_TIMERS:
                return lanes
        return [record.lane if record else None for record in map(self.record_id, range(len(self.chunks)))]

    def placed(self) -> PlacedBatch:
        """For a shuffle: each chunk at the place of its cause, and a step further along its path if need be."""
        origins: list[Any] = self.origins
        batch = self.batch
        if self._has_no_timer():
            is_one_each = len(origins) == len(batch) and origins == counted(0, len(batch))
            causes = batch if is_one_each else batch.select(origins)
            if is_one_each or all(map(lt, origins, origins[1:])):
                # No cause has two chunks, so its own place and path order them.
                return replace(causes, chunks=self.chunks)
        else:
            places = [batch.place(one) if isinstance(one, int) else (*one, 0) for one in origins]
            times_ms, lanes, offsets = map(list, zip(*places, strict=True))
            paths = [batch.paths[one] if isinstance(one, int) else () for one in origins]
            causes = PlacedBatch(times_ms, lanes, offsets, paths, [0] * len(paths), self.keys, self.chunks)
        steps = zip(self.serials)
        paths = list(map(add, causes.paths, steps) if any(causes.paths) else steps)
        return replace(causes, paths=paths, chunks=self.chunks)

    def _has_no_timer(self) -> bool:
        return are_all(int, self.origins)


def rows_in(chunk: Chunk) -> Sequence[Row]:
    return chunk if isinstance(chunk, list) else (chunk,)


def by_stream(output: Output, serials: Sequence[int], batch: PlacedBatch) -> Iterator[tuple[str, Results]]:
    is_flat = output.row_count == len(output.chunks)
    streams = dict.fromkeys(output.streams[:1] if is_constant(output.streams) else output.streams)
    for stream in streams:
        columns: list[Any] = [output.chunks, output.keys, output.origins, serials]
        if len(streams) > 1:
            wanted = list(map(eq, output.streams, repeat(stream)))
            columns = [list(compress(column, wanted)) for column in columns]
        chunks, keys, origins, numbers = columns
        yield stream, Results(chunks, keys, origins, numbers, batch, is_flat)
