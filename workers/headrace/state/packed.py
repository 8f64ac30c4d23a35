"""Entries that are overwritten more often than read, kept in memory as they are stored.

An entry of many small objects costs a miss of the CPU's cache for each, and replacing them scatters the heap for all
that is allocated later. A packed entry is one `bytearray`, which is written over in place.
"""

from collections.abc import Hashable
from typing import Any

from headrace.state.packing import pack, unpack
from headrace.state.store import Entries, Space


class _Unpacking:
    def __init__(self, space: Space, entries: Entries) -> None:
        self._space, self._entries = space, entries

    def __getitem__(self, address: Hashable) -> Any:
        if type(entry := self._entries[address]) is bytearray:
            self._space.swap(address, entry := unpack(entry))
        return entry


class PackedSpace:
    """`read` and `edit` are those of a `Space`, and unpack an entry for good. `held` has the entries in either form."""

    def __init__(self, held: Space) -> None:
        self.held, self.delete, self.addresses = held, held.delete, held.addresses
        self.read, self.edit = _Unpacking(held, held.read), _Unpacking(held, held.edit)

    def put_packed(self, address: Hashable, entry: Any) -> None:
        """Replace an entry that has just been taken from `held.edit`. The new one must not be empty."""
        self.held.swap(address, bytearray(pack(entry)))
