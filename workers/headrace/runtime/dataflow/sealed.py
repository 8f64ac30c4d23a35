"""A sorted batch as bytes. It waits in a tenth of the memory, and is unpacked just before it runs."""

from typing import Any, Final

from msgspec import Struct

from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.batch import PlacedBatch, chunk_bytes_for
from headrace.runtime.dataflow.order import Place

_OVERHEAD_BYTES: Final = 400


class _Columns(Struct, array_like=True):
    times_ms: list[int]
    offsets: list[int]
    # Each of these three has one item if all chunks have the same.
    lanes: list[int]
    paths: list[tuple[int, ...]]
    inlets: list[int]
    keys: list[Any]
    chunks: list[tuple[Any, ...]]
    # The positions of the chunks that are lists of rows, since msgpack has one kind of array.
    lists: list[int]


_FORMAT: Final = Format("batch of rows", 1, _Columns)


class SealedBatch(Struct, array_like=True, gc=False):
    first: Place
    last: Place
    count: int
    data: bytes

    def __len__(self) -> int:
        return self.count

    @property
    def size_bytes(self) -> int:
        return _OVERHEAD_BYTES + len(self.data)


def seal(batch: PlacedBatch) -> SealedBatch:
    """The batch is sorted, and not empty."""
    chunks: list[Any] = batch.chunks
    lists = [at for at, chunk in enumerate(chunks) if type(chunk) is list] if list in map(type, chunks) else []
    lanes, paths, inlets = _shortened(batch.lanes), _shortened(batch.paths), _shortened(batch.inlets)
    data = _FORMAT.encode(_Columns(batch.times_ms, [*batch.offsets], lanes, paths, inlets, batch.keys, chunks, lists))
    return SealedBatch(batch.place(0), batch.place(-1), len(batch), data)


def unseal(data: bytes) -> PlacedBatch:
    stored = _FORMAT.decode(data)
    chunks: list[Any] = stored.chunks
    for position in stored.lists:
        chunks[position] = list(map(tuple, chunks[position]))
    count = len(chunks)
    lanes, paths, inlets = _whole(stored.lanes, count), _whole(stored.paths, count), _whole(stored.inlets, count)
    chunk_bytes = chunk_bytes_for(len(data), count)
    return PlacedBatch(stored.times_ms, lanes, stored.offsets, paths, inlets, stored.keys, chunks, chunk_bytes)


def _shortened(column: list[Any]) -> list[Any]:
    return column[:1] if column[0] == column[-1] and column.count(column[0]) == len(column) else column


def _whole(column: list[Any], count: int) -> list[Any]:
    return column * count if len(column) == 1 else column
