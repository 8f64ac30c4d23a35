"""An ordered map, which also serves as a queue."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from headrace.operators.structures.pages import Pages
from headrace.rows import Key

Root = list[Any]

PAGE_ITEMS = 64

# A page is [ranks, values]. Above the leaves a value is a page's number, and its rank a lower bound for that page.
# A root is a page with three more parts.
RANKS, VALUES, HEIGHT, COUNT, NEXT_ID = range(5)


class Sorted:
    """A B+tree from rank to value.

    Ranks are all numbers, all text, or all lists of those: never tuples, which would come back as lists.
    Pages are dropped when empty and never merged.
    """

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._read, self._edit = pages.read, pages.edit

    @staticmethod
    def new() -> Root:
        return [[], [], 0, 0, 0]

    @staticmethod
    def count(root: Root) -> int:
        count: int = root[COUNT]
        return count

    @staticmethod
    def next_id(root: Root) -> int:
        """A number above all that this has given since the collection was last empty."""
        number: int = root[NEXT_ID]
        root[NEXT_ID] = number + 1
        return number

    def append(self, key: Key, root: Root, value: Any) -> int:
        """Put the value last, under a new id as its rank."""
        number: int = root[NEXT_ID]
        root[NEXT_ID] = number + 1
        leaf = self._edit_end(key, root, -1) if root[HEIGHT] else root
        if len(leaf[RANKS]) < PAGE_ITEMS:
            leaf[RANKS].append(number)
            leaf[VALUES].append(value)
            root[COUNT] += 1
        else:
            self.put(key, root, number, value)
        return number

    def enqueue(self, key: Key, root: Root, rank: Any, value: Any) -> None:
        """Add the value after those of its rank. Where ranks repeat, take values out only from the front."""
        leaf = root
        for level in range(root[HEIGHT], 0, -1):
            address = key, leaf[VALUES][bisect_right(leaf[RANKS], rank, 1) - 1]
            leaf = self._read[address] if level > 1 else self._edit[address]
        at = bisect_right(ranks := leaf[RANKS], rank)
        ranks.insert(at, rank)
        leaf[VALUES].insert(at, value)
        root[COUNT] += 1
        if len(ranks) > PAGE_ITEMS:
            self._split(key, root, leaf, self._descend(key, root, rank)[1], at)

    def enqueue_all(self, key: Key, root: Root, rank: Any, values: Sequence[Any]) -> None:
        """`enqueue` for each of the values, a page at a time."""
        done = 0
        while done < len(values):
            leaf, path = self._descend(key, root, rank)
            at = bisect_right(ranks := leaf[RANKS], rank)
            some = values[done : done + max(1, PAGE_ITEMS + 1 - len(ranks))]
            ranks[at:at], leaf[VALUES][at:at] = [rank] * len(some), some
            root[COUNT] += len(some)
            done += len(some)
            self._split(key, root, leaf, path, at + len(some) - 1)

    def put(self, key: Key, root: Root, rank: Any, value: Any) -> None:
        """Add the value, or replace the one of that rank."""
        leaf, path = self._descend(key, root, rank) if root[HEIGHT] else (root, [])
        ranks = leaf[RANKS]
        at = bisect_left(ranks, rank)
        if at < len(ranks) and ranks[at] == rank:
            leaf[VALUES][at] = value
            return
        ranks.insert(at, rank)
        leaf[VALUES].insert(at, value)
        root[COUNT] += 1
        if len(ranks) > PAGE_ITEMS:
            self._split(key, root, leaf, path, at)

    def get(self, key: Key, root: Root, rank: Any, default: Any = None) -> Any:
        page = root
        for _ in range(root[HEIGHT]):
            page = self._read[key, page[VALUES][bisect_right(page[RANKS], rank, 1) - 1]]
        at = bisect_left(page[RANKS], rank)
        return page[VALUES][at] if at < len(page[RANKS]) and page[RANKS][at] == rank else default

    def remove(self, key: Key, root: Root, rank: Any, default: Any = None) -> Any:
        """Take out the value of that rank, and return it."""
        leaf, path = self._descend(key, root, rank) if root[HEIGHT] else (root, [])
        ranks = leaf[RANKS]
        at = bisect_left(ranks, rank)
        if at == len(ranks) or ranks[at] != rank:
            return default
        del ranks[at]
        value = leaf[VALUES].pop(at)
        root[COUNT] -= 1
        if not ranks:
            self._prune(key, root, path)
        return value

    def first_page(self, key: Key, root: Root) -> list[Any]:
        """The least ranks and their values, not to be changed."""
        page = root
        if root[HEIGHT]:
            for _ in range(root[HEIGHT]):
                page = self._read[key, page[VALUES][0]]
        return page

    def first(self, key: Key, root: Root) -> tuple[Any, Any]:
        """The least rank and its value. The collection must not be empty."""
        page = self.first_page(key, root) if root[HEIGHT] else root
        return page[RANKS][0], page[VALUES][0]

    def last(self, key: Key, root: Root) -> tuple[Any, Any]:
        page = root
        for _ in range(root[HEIGHT]):
            page = self._read[key, page[VALUES][-1]]
        return page[RANKS][-1], page[VALUES][-1]

    def pop_first(self, key: Key, root: Root) -> tuple[Any, Any]:
        leaf = self._edit_end(key, root, 0) if root[HEIGHT] else root
        root[COUNT] -= 1
        first = leaf[RANKS].pop(0), leaf[VALUES].pop(0)
        if not leaf[RANKS]:
            self._prune(key, root, self._leftmost_path(key, root))
        return first

    def pop_run(self, key: Key, root: Root, most: int) -> tuple[list[Any], Any]:
        """Takes out up to `most` values of the least rank, from one page.

        Gives them, and the next rank if that is on the same page, or else None.
        """
        ranks = self.first_page(key, root)[RANKS]
        count = min(bisect_right(ranks, ranks[0]), most)
        following = ranks[count] if count < len(ranks) else None
        return self._pop_from_first_page(key, root, count), following

    def pop_through(self, key: Key, root: Root, rank: Any) -> list[Any]:
        """Takes out the values up to this rank, a page at a time."""
        taken: list[Any] = []
        while root[COUNT] and (count := bisect_right(self.first_page(key, root)[RANKS], rank)):
            taken += self._pop_from_first_page(key, root, count)
        return taken

    def values(self, key: Key, root: Root) -> Iterable[Any]:
        """In order of rank. A small collection gives its own list: copy it to keep it."""
        if not root[HEIGHT]:
            values: list[Any] = root[VALUES]
            return values
        return chain.from_iterable(leaf[VALUES] for leaf in self._leaves(key, root, root[HEIGHT], None))

    def items(self, key: Key, root: Root, start: Any = None) -> Iterator[tuple[Any, Any]]:
        """(rank, value) in order, from the first rank that is not below `start`."""
        for leaf in self._leaves(key, root, root[HEIGHT], start):
            at = 0 if start is None else bisect_left(leaf[RANKS], start)
            yield from zip(leaf[RANKS][at:], leaf[VALUES][at:], strict=True)

    def detach(self, root: Root) -> Root:
        """Move the contents to a new root at no cost, and leave this one empty."""
        moved = root[:]
        root[:] = [[], [], 0, 0, 0]
        return moved

    def drain(self, key: Key, root: Root) -> Iterable[Any]:
        """Empty the root now, and give its values while freeing their pages. Read the result to its end."""
        ranks, values, height = self.detach(root)[:COUNT]
        if not height:
            inline: list[Any] = values
            return inline
        return self._consume(key, [ranks, values], height)

    def clear(self, key: Key, root: Root) -> None:
        self._free(key, root, root[HEIGHT])
        root[:] = [[], [], 0, 0, 0]

    def _pop_from_first_page(self, key: Key, root: Root, count: int) -> list[Any]:
        leaf = self._edit_end(key, root, 0) if root[HEIGHT] else root
        taken: list[Any] = leaf[VALUES][:count]
        del leaf[RANKS][:count], leaf[VALUES][:count]
        root[COUNT] -= count
        if not leaf[RANKS]:
            self._prune(key, root, self._leftmost_path(key, root))
        return taken

    def _edit_end(self, key: Key, root: Root, end: int) -> list[Any]:
        """The first leaf for 0, and the last for -1."""
        page = root
        if root[HEIGHT] > 1:
            for _ in range(root[HEIGHT] - 1):
                page = self._read[key, page[VALUES][end]]
        leaf: list[Any] = self._edit[key, page[VALUES][end]]
        return leaf

    def _leftmost_path(self, key: Key, root: Root) -> list[tuple[int, int]]:
        path = []
        page = root
        for _ in range(root[HEIGHT]):
            path.append((0, page[VALUES][0]))
            page = self._read[key, page[VALUES][0]]
        return path

    def _descend(self, key: Key, root: Root, rank: Any) -> tuple[list[Any], list[tuple[int, int]]]:
        """The leaf for a rank, to edit, and for each level on the way (place in the parent, page number)."""
        path = []
        page = root
        for level in range(root[HEIGHT], 0, -1):
            at = bisect_right(page[RANKS], rank, 1) - 1
            number = page[VALUES][at]
            path.append((at, number))
            page = (self._read if level > 1 else self._edit)[key, number]
        return page, path

    def _split(self, key: Key, root: Root, page: list[Any], path: list[tuple[int, int]], grown_at: int) -> None:
        while len(page[RANKS]) > PAGE_ITEMS:
            # A queue grows at its end, so cutting there leaves its pages full.
            cut = PAGE_ITEMS if grown_at == PAGE_ITEMS else PAGE_ITEMS // 2
            bound = page[RANKS][cut]
            right = self._pages.add(key, [page[RANKS][cut:], page[VALUES][cut:]])
            del page[RANKS][cut:], page[VALUES][cut:]
            if not path:
                left = self._pages.add(key, root[:HEIGHT])
                root[:COUNT] = [bound, bound], [left, right], root[HEIGHT] + 1
                return
            grown_at = path.pop()[0] + 1
            page = self._edit[key, path[-1][1]] if path else root
            page[RANKS].insert(grown_at, bound)
            page[VALUES].insert(grown_at, right)

    def _prune(self, key: Key, root: Root, path: list[tuple[int, int]]) -> None:
        """Drop an empty leaf and the pages that this empties, then lower a root that has one child."""
        while path:
            at, number = path.pop()
            self._pages.remove(key, number)
            parent = self._edit[key, path[-1][1]] if path else root
            del parent[RANKS][at], parent[VALUES][at]
            if parent[RANKS]:
                break
        while root[HEIGHT] and len(root[VALUES]) == 1:
            number = root[VALUES][0]
            ranks, values = self._read[key, number]
            root[:COUNT] = ranks[:], values[:], root[HEIGHT] - 1
            self._pages.remove(key, number)
        if not root[COUNT]:
            root[NEXT_ID] = 0

    def _leaves(self, key: Key, page: list[Any], height: int, start: Any) -> Iterator[list[Any]]:
        if not height:
            yield page
            return
        skipped = 0 if start is None else bisect_right(page[RANKS], start, 1) - 1
        for number in page[VALUES][skipped:]:
            yield from self._leaves(key, self._read[key, number], height - 1, start)

    def _consume(self, key: Key, page: list[Any], height: int) -> Iterator[Any]:
        for number in page[VALUES]:
            child = self._read[key, number][:]
            self._pages.remove(key, number)
            yield from self._consume(key, child, height - 1) if height > 1 else child[VALUES]

    def _free(self, key: Key, page: list[Any], height: int) -> None:
        for number in page[VALUES] if height else ():
            if height > 1:
                self._free(key, self._read[key, number], height - 1)
            self._pages.remove(key, number)
