"""Ordered multisets on the paged B+tree, and the ranks that sort rows as SQL does."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, Final

from headrace.operators.structures import Root, Sorted
from headrace.operators.structures import sorted as trees
from headrace.operators.structures.sorted import COUNT, HEIGHT, RANKS, VALUES
from headrace.state.store import Store

# A rank is a flat list: for each sort key one of these and the value, and last the packed row, which breaks ties in
# the same way whatever order the rows came in.
NULL_FIRST, PRESENT, NULL_LAST = range(3)
# Sorts after every packed row.
LAST_ROW: Final = b"\xff"

# UTF-8 has no byte above 0xF4, so the final 0xFF sorts a text after those that it begins.
_INVERTED: Final = bytes((254 - byte) % 256 for byte in range(256))


def inverted(value: str | bytes) -> bytes:
    """Bytes that sort in the opposite order."""
    text = value.hex() if isinstance(value, bytes) else value
    return text.encode("utf-8", "surrogatepass").translate(_INVERTED) + b"\xff"


class Tree(Sorted):
    def add(self, key: Any, root: Root, rank: Any, weight: int) -> None:
        """Change the number that is kept at a rank. At zero the rank goes."""
        leaf = root
        for level in range(root[HEIGHT], 0, -1) if root[HEIGHT] else ():
            address = key, leaf[VALUES][bisect_right(leaf[RANKS], rank, 1) - 1]
            leaf = self._read[address] if level > 1 else self._edit[address]
        ranks, counts = leaf[RANKS], leaf[VALUES]
        at = len(ranks) if not ranks or rank > ranks[-1] else bisect_left(ranks, rank)
        if at < len(ranks) and ranks[at] == rank:
            counts[at] += weight
            if counts[at] <= 0:
                self.remove(key, root, rank)
        elif weight > 0 and len(ranks) < trees.PAGE_ITEMS:
            ranks.insert(at, rank)
            counts.insert(at, weight)
            root[COUNT] += 1
        elif weight > 0:
            self.put(key, root, rank, weight)

    def before(self, key: Any, root: Root, rank: Any) -> Iterator[tuple[Any, Any]]:
        """(rank, value) below `rank`, nearest first."""
        return self._backwards(key, root, root[HEIGHT], rank)

    def prefetch(self, store: Store, searches: Iterable[tuple[Any, Root, Any]]) -> None:
        """Load the pages on the way to each (key, root, rank), in one round trip for each level."""
        level = [(key, root, root[HEIGHT], rank) for key, root, rank in searches if root[HEIGHT]]
        while level:
            addresses = [(key, page[VALUES][bisect_right(page[RANKS], rank, 1) - 1]) for key, page, _, rank in level]
            store.prefetch([(self._pages.space, addresses)])
            below = zip(addresses, level, strict=True)
            level = [(key, self._read[at], height - 1, rank) for at, (key, _, height, rank) in below if height > 1]

    def _backwards(self, key: Any, page: list[Any], height: int, rank: Any) -> Iterator[tuple[Any, Any]]:
        ranks, values = page[RANKS], page[VALUES]
        if height:
            for at in range(bisect_right(ranks, rank, 1) - 1, -1, -1):
                yield from self._backwards(key, self._read[key, values[at]], height - 1, rank)
        else:
            for at in range(bisect_left(ranks, rank) - 1, -1, -1):
                yield ranks[at], values[at]


LOWER, UPPER, LOWER_SIZE, SIZE = range(4)


class Split:
    """A multiset cut in two at a chosen position, so that a change moves only the items beside the cut."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @staticmethod
    def new() -> Root:
        return [Sorted.new(), Sorted.new(), 0, 0]

    def add(self, key: Any, root: Root, rank: Any, weight: int) -> int:
        """Returns how much of the weight went to the lower part."""
        tree, lower, upper = self._tree, root[LOWER], root[UPPER]
        if weight < 0:
            low = min(0, weight + tree.get(key, upper, rank, 0))
        else:
            low = weight if lower[COUNT] and rank < tree.last(key, lower)[0] else 0
        if low:
            tree.add(key, lower, rank, low)
        if weight != low:
            tree.add(key, upper, rank, weight - low)
        root[LOWER_SIZE] += low
        root[SIZE] += weight
        return low

    def cut_at(self, key: Any, root: Root, size: int) -> list[tuple[Any, int]]:
        """Leave the least `size` items in the lower part. Returns the changes to that part."""
        tree, moves = self._tree, []
        while lack := min(size, root[SIZE]) - root[LOWER_SIZE]:
            rank, count = tree.first(key, root[UPPER]) if lack > 0 else tree.last(key, root[LOWER])
            moved = max(-count, min(count, lack))
            tree.add(key, root[LOWER], rank, moved)
            tree.add(key, root[UPPER], rank, -moved)
            root[LOWER_SIZE] += moved
            moves.append((rank, moved))
        return moves

    def drop_upper(self, key: Any, root: Root) -> None:
        self._tree.clear(key, root[UPPER])
        root[SIZE] = root[LOWER_SIZE]

    def clear(self, key: Any, root: Root) -> None:
        self._tree.clear(key, root[LOWER])
        root[LOWER_SIZE] = 0
        self.drop_upper(key, root)
