"""A hash map that keeps insertion order."""

from collections.abc import Iterable, Iterator
from typing import Any

from headrace.operators.structures.pages import Pages
from headrace.operators.structures.sorted import Root, Sorted
from headrace.rows import Key
from headrace.state.store import Space

INLINE_ITEMS = 32

# A root is [the oldest items as a dict, the spill or None]. A spill is [its number, its names in order], and each of
# its items is an entry [place in that order, value], so that one is read or written without touching the others.
INLINE, SPILL = range(2)


class Map:
    """From name to value. A name is a scalar or a flat tuple of scalars, and a value is never None.

    Names that Python finds equal must be of one type (not 1 and 1.0), since they are stored as bytes.
    """

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._order = Sorted(pages)

    @staticmethod
    def new() -> Root:
        return [{}, None]

    @staticmethod
    def count(root: Root) -> int:
        return len(root[INLINE]) + (Sorted.count(root[SPILL][1]) if root[SPILL] else 0)

    @staticmethod
    def address(key: Key, root: Root, name: Any) -> tuple[Any, ...]:
        """Where a spilled item is, in the space of the pages."""
        return (key, root[SPILL][0], *name) if type(name) is tuple else (key, root[SPILL][0], name)

    def wanted(self, key: Key, root: Root, names: Iterable[Any]) -> tuple[Space, list[Any]]:
        """The entries that `get` will read for these names."""
        spilled = (name for name in names if name not in root[INLINE]) if root[SPILL] else ()
        return self._pages.space, [self.address(key, root, name) for name in spilled]

    def get(self, key: Key, root: Root, name: Any) -> Any:
        """The value, not to be changed, or None."""
        value = root[INLINE].get(name)
        if value is None and root[SPILL] and (entry := self._pages.read[self.address(key, root, name)]):
            return entry[1]
        return value

    def get_all(self, key: Key, root: Root, names: Iterable[Any]) -> list[Any]:
        """The values of names that are all there."""
        inline = root[INLINE]
        if not root[SPILL]:
            return [inline[name] for name in names]
        read, spill = self._pages.read, (key, root[SPILL][0])
        return [
            inline[name] if name in inline else read[spill + (name if type(name) is tuple else (name,))][1]
            for name in names
        ]

    def edit(self, key: Key, root: Root, name: Any) -> Any:
        """The value, to be changed in place, or None."""
        value = root[INLINE].get(name)
        if value is None and root[SPILL] and self._pages.read[address := self.address(key, root, name)]:
            return self._pages.edit[address][1]
        return value

    def put(self, key: Key, root: Root, name: Any, value: Any) -> Any:
        """Set and return the value. A name that is there already keeps its place."""
        inline = root[INLINE]
        if name in inline or (not root[SPILL] and len(inline) < INLINE_ITEMS):
            inline[name] = value
            return value
        if not root[SPILL]:
            root[SPILL] = [self._pages.claim(key), Sorted.new()]
        entry = self._pages.edit[self.address(key, root, name)]
        entry[:] = entry[0] if entry else self._order.append(key, root[SPILL][1], name), value
        return value

    def remove(self, key: Key, root: Root, name: Any) -> Any:
        """Take out the value and return it, or None."""
        value = root[INLINE].pop(name, None)
        if value is None and root[SPILL] and (entry := self._pages.read[address := self.address(key, root, name)]):
            place, value = entry
            self._pages.space.delete(address)
            self._order.remove(key, root[SPILL][1], place)
            if not Sorted.count(root[SPILL][1]):
                root[SPILL] = None
                self._pages.release(key)
        return value

    def items(self, key: Key, root: Root) -> Iterator[tuple[Any, Any]]:
        yield from root[INLINE].items()
        for name in self._spilled_names(key, root):
            yield name, self._pages.read[self.address(key, root, name)][1]

    def clear(self, key: Key, root: Root) -> None:
        root[INLINE] = {}
        if root[SPILL]:
            for name in self._spilled_names(key, root):
                self._pages.space.delete(self.address(key, root, name))
            self._order.clear(key, root[SPILL][1])
            self._pages.release(key)
            root[SPILL] = None

    def _spilled_names(self, key: Key, root: Root) -> Iterator[Any]:
        for name in self._order.values(key, root[SPILL][1]) if root[SPILL] else ():
            yield tuple(name) if type(name) is list else name
