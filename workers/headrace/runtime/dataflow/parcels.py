"""A shuffle record: a batch of chunks for one receiver, with who sent it and how far they have come."""

from collections.abc import Iterable
from typing import Any, Final, NamedTuple

from msgspec import Struct

from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.batch import PlacedBatch, empty_batch
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.sealed import SealedBatch, seal, unseal


class Claim(NamedTuple):
    """With its record, these slots have sent everything up to `frontier`. Only a late event can follow before that."""

    # A bit for each slot.
    senders: int
    frontier: Place
    # The bits of those that have come no further.
    slowest: int
    # When their time began. It can still move back while the frontier is short of it.
    start_ms: int | None


NO_CLAIM: Final = Claim(0, BEFORE_ALL, 0, None)


class Parcel(NamedTuple):
    claim: Claim
    rows: SealedBatch | None
    # Its rows were handed over in memory, so those at or before a receiver's frontier have run.
    is_copy: bool = False

    @property
    def batch(self) -> PlacedBatch:
        return unseal(self.rows.data) if self.rows else empty_batch()


class _Stored(Struct, array_like=True):
    # The bits, in little-endian order.
    senders: bytes
    frontier: Place
    slowest: bytes
    start_ms: int | None
    rows: SealedBatch | None
    is_copy: bool = False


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


def slot_bits(slots: Iterable[int]) -> int:
    return sum([1 << slot for slot in slots])


def slots_in(bits: int) -> tuple[int, ...]:
    return tuple(slot for slot in range(bits.bit_length()) if bits >> slot & 1)


def encode_parcel(parcel: Parcel) -> bytes:
    (senders, frontier, slowest, start_ms), rows, is_copy = parcel
    return _FORMAT.encode(_Stored(_as_bytes(senders), frontier, _as_bytes(slowest), start_ms, rows, is_copy))


def decode_parcel(value: bytes | None, where: str = "") -> Parcel:
    is_version_1 = value is not None and value[:1] == b"\x01"
    stored = _upgraded(_FORMAT_1.decode(value, where)) if is_version_1 else _FORMAT.decode(value, where)
    senders, slowest = int.from_bytes(stored.senders, "little"), int.from_bytes(stored.slowest, "little")
    return Parcel(Claim(senders, stored.frontier, slowest, stored.start_ms), stored.rows, stored.is_copy)


def _as_bytes(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")


def _upgraded(old: _StoredVersion1) -> _Stored:
    """It names no sender, since each had a partition of its own."""
    chunks = old.chunks
    batch = PlacedBatch(
        times_ms=[chunk.time_ms for chunk in chunks],
        lanes=[chunk.lane for chunk in chunks],
        offsets=[chunk.offset for chunk in chunks],
        paths=[chunk.path for chunk in chunks],
        inlets=[chunk.port // 2 for chunk in chunks],
        keys=[chunk.key for chunk in chunks],
        chunks=[list(map(tuple, chunk.payload)) if chunk.port % 2 else chunk.payload for chunk in chunks],
    )
    return _Stored(b"", old.frontier, b"", old.start_ms, seal(batch.sorted()) if batch else None)
