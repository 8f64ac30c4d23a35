"""A shuffle record: a batch of chunks for one receiver, with how far their sender has come."""

from typing import Any, Final, NamedTuple

from msgspec import Struct

from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.batch import PackedBatch, PlacedBatch, packed, unpacked
from headrace.runtime.dataflow.order import Place


class Parcel(NamedTuple):
    # With this record, everything up to this place has been sent. Only a late event can follow and lie before it.
    frontier: Place
    # When the sender's time began. It can still move back while the frontier is short of it.
    start_ms: int | None
    batch: PlacedBatch


class _Stored(Struct, array_like=True):
    frontier: Place
    start_ms: int | None
    batch: PackedBatch


class _ChunkOfVersion1(Struct, array_like=True):
    time_ms: int
    lane: int
    offset: int
    path: tuple[int, ...]
    # Twice the inlet, plus one if the payload is several rows.
    port: int
    key: Any
    payload: tuple[Any, ...]


class _StoredVersion1(Struct, array_like=True):
    frontier: Place
    start_ms: int | None
    chunks: list[_ChunkOfVersion1]


_FORMAT: Final = Format("shuffle record", 2, _Stored)
_FORMAT_1: Final = Format("shuffle record", 1, _StoredVersion1)


def encode_parcel(parcel: Parcel) -> bytes:
    return _FORMAT.encode(_Stored(parcel.frontier, parcel.start_ms, packed(parcel.batch)))


def decode_parcel(value: bytes | None, where: str = "") -> Parcel:
    is_version_1 = value is not None and value[:1] == b"\x01"
    stored = _upgraded(_FORMAT_1.decode(value, where)) if is_version_1 else _FORMAT.decode(value, where)
    return Parcel(stored.frontier, stored.start_ms, unpacked(stored.batch, len(value or b"")))


def _upgraded(old: _StoredVersion1) -> _Stored:
    chunks = old.chunks
    batch = PackedBatch(
        times_ms=[chunk.time_ms for chunk in chunks],
        lanes=[chunk.lane for chunk in chunks],
        offsets=[chunk.offset for chunk in chunks],
        paths=[chunk.path for chunk in chunks],
        inlets=[chunk.port // 2 for chunk in chunks],
        keys=[chunk.key for chunk in chunks],
        chunks=[chunk.payload for chunk in chunks],
        lists=[position for position, chunk in enumerate(chunks) if chunk.port % 2],
    )
    return _Stored(old.frontier, old.start_ms, batch)
