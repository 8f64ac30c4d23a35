"""How the engine reaches state.

An entry is plain data that msgpack can hold. It may be written out and read back between any two events, and then
tuples come back as lists (except as dict keys), so operators rely on neither. An entry's address is a `Key`, or a
tuple of scalars that starts with one; that first part is what a rescale moves it by.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Revised:
    """Stands for `empty` in `Store.space`, where the layout of the entries has changed since a release.

    `upgrades[n]` turns an entry of revision n into one of revision n + 1, and release 0.1.0 wrote revision 0. An entry
    is upgraded whenever it is loaded, so an upgrade must depend on nothing but the entry.
    """

    empty: Callable[[], Any]
    upgrades: Sequence[Callable[[Any], Any]]

    def __call__(self) -> Any:
        return self.empty()


class Entries(Protocol):
    def __getitem__(self, address: Any, /) -> Any: ...


class Space(Protocol):
    """The entries of one name. Indexing either view is one dict look-up when the entry is at hand.

    The views are the same objects for the life of the store, so generated code may bind them.
    """

    @property
    def read(self) -> Mapping[Any, Any]:
        """`read[address]` is the entry, or else an empty one. Never change it, nor keep it across an `edit`."""

    @property
    def edit(self) -> Mapping[Any, Any]:
        """`edit[address]` is the entry to change in place, made if need be. It counts as changed.

        It stays valid until the task returns to its caller. An entry that is left equal to an empty one is deleted.
        """

    def swap(self, address: Hashable, entry: Any) -> None:
        """Put this in place of an entry that one of the views has just given. That counts as no change.

        It may be a `bytearray` that holds the entry packed, which both views then give as it is.
        """

    def delete(self, address: Hashable) -> None:
        """Make the entry empty, without loading it."""

    def addresses(self) -> Iterable[Any]:
        """Every address in use. Slow: for on-demand queries and tools."""


class Store(Protocol):
    def space(self, name: str, empty: Callable[[], Any]) -> Space:
        """`name` is a state name of the plan, a slash and a part. `empty` makes an empty entry: a list or a dict."""

    @property
    def all_cached(self) -> bool:
        """Whether every entry is in memory, so that there is nothing to prefetch."""

    def prefetch(self, wanted: Iterable[tuple[Space, Iterable[Hashable]]]) -> None:
        """Load in one round trip those of these entries that are not at hand."""
