"""The stored form of entries. A slot's Redis hash and its changelog partition hold the same keys and values.

    key                              value
    msgpack [space, address]         0x01, msgpack entry
    msgpack [space, digest]          0x02, msgpack [address, entry]      for an address too long for a key
    either of those                  0x04, a byte, one of those values   for an entry of that `Revised` layout
    either of those                  0x03, msgpack number of parts       for a value too large for a Kafka record
    "part:N:" and the entry's key    a slice of the value
    "large"                          0x01, msgpack {key: number of parts}
    "whole-from"                     in decimal, a changelog offset after which every entry was written again
    "checkpoint"                     the cluster's own bytes

A value's first byte is its version: a new layout takes a new number. An empty entry is not stored.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, Final, Protocol

from msgspec import Raw, msgpack

from headrace.state.errors import CorruptState
from headrace.state.packing import hashable, pack, pack_each, pack_entries, unpack

CHECKPOINT: Final = b"checkpoint"
# Lists the entries in parts, so that one can be deleted or shrunk without reading it first.
LARGE: Final = b"large"
WHOLE_FROM: Final = b"whole-from"

# Far below the 1 MB that a Kafka broker accepts by default.
PART_BYTES: Final = 256 * 1024
LONGEST_ADDRESS_BYTES: Final = 1024

_PLAIN: Final = b"\x01"
_ADDRESSED: Final = b"\x02"
_IN_PARTS: Final = b"\x03"
_REVISED: Final = b"\x04"
_ARRAY_OF_TWO: Final = b"\x92"
_DIGEST_EXTENSION: Final = 16


@dataclass
class Changes:
    """What one commit does to one slot. No key is in it twice. Flat lists, since a commit holds many thousands."""

    keys: list[bytes] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    deleted: list[bytes] = field(default_factory=list)

    @classmethod
    def of(cls, records: Iterable[tuple[bytes, bytes | None]]) -> "Changes":
        """The sum of these changelog records, without their checkpoints."""
        latest = dict(records)
        latest.pop(CHECKPOINT, None)
        written = {key: value for key, value in latest.items() if value is not None}
        return cls(list(written), list(written.values()), [key for key in latest if key not in written])

    def records(self) -> Iterator[tuple[bytes, bytes | None]]:
        """The changelog records. None is a tombstone."""
        return chain(zip(self.keys, self.values, strict=True), zip(self.deleted, repeat(None)))

    def __len__(self) -> int:
        return len(self.keys) + len(self.deleted)


class View(Protocol):
    """A slot's records as of one checkpoint. Raises `StaleState` if it can no longer show that one."""

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]: ...

    def scan(self, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        """The records whose keys start with `prefix`, page by page. One may be on two pages."""

    def count(self) -> int:
        """About how many records there are."""


def space_prefix(space: str) -> bytes:
    return _ARRAY_OF_TWO + pack(space)


def space_of(key: bytes) -> str:
    try:
        return _split_key(key)[0]
    except ValueError as error:
        raise _corrupt(key, str(error)) from error


def unpack_all(values: list[bytes], revision: int) -> list[Any] | None:
    """The entries, if every value is a plain one of this revision. Otherwise `EntryLoader` must read each."""
    header = _header(revision) + _PLAIN
    if not all(map(bytes.startswith, values, repeat(header))):
        return None
    try:
        return list(map(unpack, map(itemgetter(slice(len(header), None)), values)))
    except (ValueError, TypeError):
        return None


def _header(revision: int) -> bytes:
    return _REVISED + bytes([revision]) if revision else b""


def keys_of(space: str, addresses: Collection[Hashable]) -> list[bytes]:
    return _keys(space, pack_each(addresses))


def _keys(space: str, packed: list[bytes]) -> list[bytes]:
    if _longest(packed) > LONGEST_ADDRESS_BYTES:
        packed = [
            pack(msgpack.Ext(_DIGEST_EXTENSION, sha256(one).digest())) if len(one) > LONGEST_ADDRESS_BYTES else one
            for one in packed
        ]
    prefix = space_prefix(space)
    return [prefix + one for one in packed]


def _longest(items: Iterable[bytes]) -> int:
    return max(map(len, items), default=0)


def _part_keys(key: bytes, numbers: range) -> list[bytes]:
    return [b"part:%d:%b" % (number, key) for number in numbers]


class Writer:
    """Turns one slot's changed entries into `Changes`. Each entry is put or deleted at most once between `take`s."""

    def __init__(self, large: dict[bytes, int]) -> None:
        self._large = large
        self._large_changed = False
        self._changes = Changes()

    def put(self, space: str, entries: dict[Any, Any], revision: int = 0) -> list[int]:
        """Returns each entry's stored size in bytes."""
        addresses = pack_each(entries)
        prefix, header = space_prefix(space), _header(revision)
        if _longest(addresses) > LONGEST_ADDRESS_BYTES:
            keys = _keys(space, addresses)
            values = [
                header
                + (_ADDRESSED + _ARRAY_OF_TWO + address if len(address) > LONGEST_ADDRESS_BYTES else _PLAIN)
                + one
                for address, one in zip(addresses, pack_entries(entries.values()), strict=True)
            ]
        else:
            keys, header = [prefix + one for one in addresses], header + _PLAIN
            values = [header + one for one in pack_entries(entries.values())]
        sizes = list(map(len, values))
        if any(key.startswith(prefix) for key in self._large) or max(sizes, default=0) > PART_BYTES:
            values = list(map(self._cut_up, keys, values))
        self._changes.keys += keys
        self._changes.values += values
        return sizes

    def delete(self, space: str, addresses: Collection[Hashable]) -> None:
        self.delete_records(keys_of(space, addresses))

    def delete_records(self, keys: Sequence[bytes]) -> None:
        self._changes.deleted += keys
        if self._large:
            for key in keys:
                self._set_part_count(key, 0)

    def take(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        if self._large_changed and self._large:
            changes.keys.append(LARGE)
            changes.values.append(_PLAIN + pack(self._large))
        elif self._large_changed:
            changes.deleted.append(LARGE)
        self._large_changed = False
        return changes

    def _cut_up(self, key: bytes, value: bytes) -> bytes:
        if len(value) <= PART_BYTES:
            self._set_part_count(key, 0)
            return value
        parts = [value[start : start + PART_BYTES] for start in range(0, len(value), PART_BYTES)]
        self._set_part_count(key, len(parts))
        self._changes.keys += _part_keys(key, range(len(parts)))
        self._changes.values += parts
        return _IN_PARTS + pack(len(parts))

    def _set_part_count(self, key: bytes, count: int) -> None:
        before = self._large.pop(key, 0)
        if count:
            self._large[key] = count
        if count != before:
            self._changes.deleted += _part_keys(key, range(count, before))
            self._large_changed = True


class EntryLoader:
    """Reads entries through a view."""

    def __init__(self, view: View) -> None:
        self.view = view

    def large(self) -> dict[bytes, int]:
        [value] = self.view.get([LARGE])
        return {} if value is None else dict(self.entry(LARGE, value)[0])

    def entry(self, key: bytes, value: bytes) -> tuple[Any, int, int]:
        """A record's entry, its stored size in bytes, and the revision of its layout."""
        try:
            value, revision = self._opened(key, value)
            if value[:1] == _PLAIN:
                return unpack(value[1:]), len(value), revision
            if value[:1] == _ADDRESSED:
                return unpack(value[1:])[1], len(value), revision
        except (ValueError, TypeError, LookupError) as error:
            raise _corrupt(key, str(error)) from error
        raise CorruptState(
            f"the stored entry {key[:100]!r} has the unknown version 0x{value[:1].hex()}",
            hint="if a later release of Headrace wrote it, run that release. If not, delete the slot's hash in Redis, "
            "and it is rebuilt from the changelog",
        )

    def address(self, key: bytes, value: bytes) -> tuple[str, Any]:
        """A record's space and address."""
        try:
            space, address = _split_key(key)
            if bytes(address)[:3] == bytes([0xC7, sha256().digest_size, _DIGEST_EXTENSION]):
                return space, hashable(unpack(self._opened(key, value)[0][1:])[0])
            return space, hashable(unpack(address))
        except (ValueError, TypeError, LookupError) as error:
            raise _corrupt(key, str(error)) from error

    def records(self, space: str | None = None) -> Iterator[tuple[bytes, bytes]]:
        """The record of every entry, or of one space's. One may come twice."""
        for page in self.pages(space):
            yield from page.items()

    def pages(self, space: str | None = None) -> Iterator[dict[bytes, bytes]]:
        return self.view.scan(_ARRAY_OF_TWO if space is None else space_prefix(space))

    def _opened(self, key: bytes, value: bytes) -> tuple[bytes, int]:
        value = self._joined(key, value)
        return (value[2:], value[1]) if value[:1] == _REVISED else (value, 0)

    def _joined(self, key: bytes, value: bytes) -> bytes:
        if value[:1] != _IN_PARTS:
            return value
        parts = self.view.get(_part_keys(key, range(unpack(value[1:]))))
        if None in parts:
            raise ValueError("a part is missing")
        return b"".join(filter(None, parts))


_split_key: Final = msgpack.Decoder(tuple[str, Raw]).decode


def _corrupt(key: bytes, cause: str) -> CorruptState:
    return CorruptState(
        f"the stored entry {key[:100]!r} is corrupt: {cause}",
        hint="delete the slot's hash in Redis, and it is rebuilt from the changelog",
    )
