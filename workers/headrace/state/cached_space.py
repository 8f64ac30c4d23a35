"""The entries of one name that are in memory, and which of them have changed."""

from collections.abc import Callable, Collection, Hashable, Iterable
from itertools import compress, filterfalse, islice, repeat
from operator import eq
from typing import Any, Protocol

from headrace.state.errors import CorruptState
from headrace.state.evictions import Evictions
from headrace.state.footprint import Footprint
from headrace.state.records import EntryLoader, Writer, unpack_all
from headrace.state.store import Revised


class Backing(Protocol):
    def load(self, space: "CachedSpace", address: Hashable) -> None:
        """Fetch the entry and `admit` it."""

    def stored_addresses(self, space: str) -> Iterable[Any]: ...


class _Readable(dict[Any, Any]):
    """Every cached entry. One that is known to be empty is the shared `blank`."""

    __slots__ = ("space",)
    space: "CachedSpace"

    def __missing__(self, address: Hashable) -> Any:
        space = self.space
        if space.complete or not space.may_be_stored(address):
            return space.blank
        space.backing.load(space, address)
        return self[address]


class _Editable(dict[Any, Any]):
    """The entries changed since the last commit. They are in the readable view too."""

    __slots__ = ("blank", "empty", "read")
    blank: Any
    empty: Callable[[], Any]
    read: _Readable

    def __missing__(self, address: Hashable) -> Any:
        read = self.read
        if (entry := read.get(address)) is None and not read.space.complete and read.space.may_be_stored(address):
            entry = read[address]
        if entry is None or entry is self.blank:
            entry = read[address] = self.empty()
        self[address] = entry
        return entry


class CachedSpace:
    def __init__(self, name: str, empty: Callable[[], Any], backing: Backing, evictions: Evictions | None) -> None:
        """`evictions` is for a space that begins with all its entries cached."""
        self.name = name
        self.backing = backing
        # Whatever is stored is cached too, so an entry that is not here is empty.
        self.complete = evictions is not None
        self._evictions = evictions
        self.upgrades = empty.upgrades if isinstance(empty, Revised) else ()
        empty = empty.empty if isinstance(empty, Revised) else empty
        self.blank = empty()
        self.read = _Readable()
        self.read.space = self
        self.edit = _Editable()
        self.edit.blank, self.edit.empty, self.edit.read = self.blank, empty, self.read
        self.footprint = Footprint()
        # The stored size of each cached entry, 0 if none is stored; the longest unchanged come first. Reads do not
        # reorder it, which keeps a read at one dict look-up.
        self._sizes: dict[Any, int] = {}
        self._stored_bytes = 0
        self._entries_seen = 0
        # How many of `_sizes` were there at the last commit.
        self._pinned_count = 0

    def may_be_stored(self, address: Hashable) -> int:
        """For an address that is not cached, in a space that is not complete."""
        return self._evictions is None or self._evictions.may_include(address)

    def uncached(self, addresses: Collection[Hashable]) -> list[Hashable]:
        """Those that must be fetched."""
        absent = list(filterfalse(self.read.__contains__, addresses))
        return list(self._evictions.among(absent)) if self._evictions else absent

    def swap(self, address: Hashable, entry: Any) -> None:
        self.read[address] = entry
        if address in self.edit:
            self.edit[address] = entry

    def delete(self, address: Hashable) -> None:
        if address not in self._sizes and (self.complete or not self.may_be_stored(address)):
            # It was never stored, so the commit need not hear of it.
            self.read.pop(address, None)
            self.edit.pop(address, None)
            return
        if address not in self.read:
            # It may be stored, so it needs a tombstone.
            self._sizes[address] = 1
            self._stored_bytes += 1
        self.read[address] = self.edit[address] = self.edit.empty()

    def addresses(self) -> list[Any]:
        found = [address for address, entry in self.read.items() if entry != self.blank]
        if not self.complete:
            found += dict.fromkeys(filterfalse(self.read.__contains__, self.backing.stored_addresses(self.name)))
        return found

    def admit(self, address: Hashable, entry: Any, stored_bytes: int, revision: int | None = None) -> None:
        if revision is not None and revision != len(self.upgrades):
            entry = self._upgraded(entry, revision)
        self.read[address] = entry
        self._sizes[address] = stored_bytes
        if stored_bytes:
            self._stored_bytes += stored_bytes
            self._entries_seen += 1
            if self._entries_seen >= self.footprint.next_sample:
                self.footprint.sample(address, entry, self._entries_seen)

    def admit_all(
        self, addresses: Collection[Hashable], keys: list[bytes], values: list[bytes | None], loader: EntryLoader
    ) -> None:
        """The records that were fetched for these addresses. Ordinary ones take no Python call each."""
        stored = list(filter(None, values))
        if (entries := unpack_all(stored, len(self.upgrades))) is None:
            for address, key, value in zip(addresses, keys, values, strict=True):
                self.admit(address, *((self.blank, 0) if value is None else loader.entry(key, value)))
            return
        if len(stored) < len(values):
            self.read.update(zip(addresses, repeat(self.blank)))
            self._sizes.update(zip(addresses, repeat(0)))
        found, sizes = list(compress(addresses, values)), list(map(len, stored))
        self.read.update(zip(found, entries, strict=True))
        self._sizes.update(zip(found, sizes, strict=True))
        self._stored_bytes += sum(sizes)
        self._entries_seen += len(found)
        if found and self._entries_seen >= self.footprint.next_sample:
            self.footprint.sample(found[-1], entries[-1], self._entries_seen)

    def collect(self, writer: Writer) -> None:
        """Hand over the changes. The loops over all changed entries run in C."""
        edit, sizes = self.edit, self._sizes
        self._sample_changes()
        self._entries_seen += len(edit)
        gone = []
        for address in list(compress(edit, map(eq, edit.values(), repeat(self.blank)))):
            del edit[address]
            # An entry that came and went between two commits is never written.
            if stored_bytes := sizes.pop(address, 0):
                self._stored_bytes -= stored_bytes
                gone.append(address)
            if self.complete:
                del self.read[address]
            else:
                self.admit(address, self.blank, 0)
        writer.delete(self.name, gone)
        written = writer.put(self.name, edit, len(self.upgrades))
        if self.complete and 2 * len(edit) > len(sizes):
            # With most entries changed and none evicted yet, their order would tell too little to be worth keeping.
            sizes.update(zip(edit, written, strict=True))
            self._stored_bytes = sum(sizes.values())
        else:
            self._stored_bytes += sum(written) - sum(map(sizes.pop, edit, repeat(0)))
            sizes.update(zip(edit, written, strict=True))
        edit.clear()

    def pin(self) -> None:
        """After `collect`. Until Redis has those changes, only `evict_unpinned` may be used."""
        self._pinned_count = len(self._sizes)

    def evict(self, count: int) -> int:
        """Forget up to `count` unchanged entries, and return how many."""
        return self._forget(list(islice(filterfalse(self.edit.__contains__, self._sizes), count)))

    def evict_unpinned(self) -> int:
        """Forget the unchanged entries that were loaded since `pin`, which the commit can't hold."""
        return self._forget(list(filterfalse(self.edit.__contains__, islice(self._sizes, self._pinned_count, None))))

    def clear(self) -> None:
        """Free the memory now: the views and this space refer to each other."""
        self.complete, self._evictions = False, None
        self.read.clear()
        self.edit.clear()
        self._sizes.clear()

    def resident_bytes(self) -> float:
        return self.footprint.resident_bytes(len(self._sizes), self._stored_bytes)

    def dirty_bytes(self) -> float:
        if not self.edit:
            return 0
        self._sample_changes()
        return self.footprint.dirty_bytes(len(self.edit))

    def commit_bytes(self) -> float:
        """About how much the changed entries take in Kafka and in Redis, with their keys."""
        return len(self.edit) * (len(self.name) + self.footprint.typical_stored_bytes)

    def _forget(self, victims: list[Hashable]) -> int:
        if victims:
            self.complete = False
            if self._evictions:
                self._evictions.add(victims)
            self._stored_bytes -= sum(map(self._sizes.pop, victims))
            for address in victims:
                del self.read[address]
        return len(victims)

    def _upgraded(self, entry: Any, revision: int) -> Any:
        if revision > len(self.upgrades):
            message = f"an entry of {self.name} has the unknown revision {revision}"
            raise CorruptState(message, hint="a later release of Headrace wrote it: run that release")
        for upgrade in self.upgrades[revision:]:
            entry = upgrade(entry)
        return entry

    def _sample_changes(self) -> None:
        seen = self._entries_seen + len(self.edit)
        if self.edit and seen >= self.footprint.next_sample:
            # Not the very last: that would be a window's newest page, which is still filling.
            address = next(islice(reversed(self.edit), min(len(self.edit) // 2, 64), None))
            self.footprint.sample(address, self.edit[address], seen)
