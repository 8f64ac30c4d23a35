"""State that lives in this process alone: for the file runner and for tests."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from headrace.state.packing import pack, unpack, unpacked
from headrace.state.store import Space


class _Readable(dict[Any, Any]):
    __slots__ = ("blank",)
    blank: Any

    def __missing__(self, address: Hashable) -> Any:
        return self.blank


class _Editable(dict[Any, Any]):
    """Holds the entries that were changed since the last sweep."""

    __slots__ = ("empty", "entries")
    empty: Callable[[], Any]
    entries: _Readable

    def __missing__(self, address: Hashable) -> Any:
        entry = self.entries.get(address)
        if entry is None:
            entry = self.entries[address] = self.empty()
        self[address] = entry
        return entry


class MemorySpace:
    def __init__(self, empty: Callable[[], Any], entries: dict[Any, Any]) -> None:
        self.read = _Readable(entries)
        self.read.blank = empty()
        self.edit = _Editable()
        self.edit.empty = empty
        self.edit.entries = self.read

    def swap(self, address: Hashable, entry: Any) -> None:
        self.read[address] = entry
        if address in self.edit:
            self.edit[address] = entry

    def delete(self, address: Hashable) -> None:
        self.read.pop(address, None)
        self.edit.pop(address, None)

    def addresses(self) -> list[Any]:
        blank = self.read.blank
        return [address for address, entry in self.read.items() if entry != blank]

    def sweep(self) -> None:
        blank = self.read.blank
        assert blank == self.edit.empty(), "an entry was changed through `read`"
        for address, entry in self.edit.items():
            if entry == blank:
                del self.read[address]
        self.edit.clear()


class MemoryStore:
    all_cached = True

    def __init__(self) -> None:
        self._spaces: dict[str, MemorySpace] = {}
        # Reloaded entries of the spaces that no task has asked for yet.
        self._unclaimed: dict[str, dict[Any, Any]] = {}

    def space(self, name: str, empty: Callable[[], Any]) -> MemorySpace:
        if name not in self._spaces:
            self._spaces[name] = MemorySpace(empty, self._unclaimed.pop(name, {}))
        return self._spaces[name]

    def prefetch(self, wanted: Iterable[tuple[Space, Iterable[Hashable]]]) -> None:
        """Everything is at hand already."""

    def sweep(self) -> None:
        """Free the entries that were left empty. Call it between task calls; it costs what changed since the last."""
        for space in self._spaces.values():
            space.sweep()

    def contents(self) -> dict[str, dict[Any, Any]]:
        """The entries that are not empty, by space and address."""
        self.sweep()
        spaces = self._unclaimed | {
            name: {address: unpacked(entry) for address, entry in space.read.items()}
            for name, space in self._spaces.items()
        }
        return {name: entries for name, entries in spaces.items() if entries}

    def entry_count(self) -> int:
        return sum(map(len, self.contents().values()))

    def reloaded(self) -> "MemoryStore":
        """What a restarted process would find: every entry written out and read back."""
        store = MemoryStore()
        store._unclaimed = unpack(pack(self.contents()))
        return store
