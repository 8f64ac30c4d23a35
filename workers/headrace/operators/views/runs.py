"""The sides of a join whose rows are never removed. They pack a key's new rows together.

Many rows are then one object, which takes little memory, and a commit only copies it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Final

from headrace.operators.structures import sorted as trees
from headrace.operators.structures.sorted import COUNT, HEIGHT, RANKS
from headrace.operators.views.changes import Change, Deadlines, KeyedChange, State, by_key, key_of
from headrace.operators.views.sides import FEW_ROWS, MANY_ROWS, Ordered, Side
from headrace.operators.views.tree import LAST_ROW
from headrace.state.packing import pack, pack_each, pack_items, unpack, unpack_items
from headrace.state.store import Revised

# A search unpacks a whole run at each of its ends.
_RUN_ROWS: Final = 32
_RUN_BYTES: Final = 1024
# The rank of one row is its value and the packed row. That of a run is its least value, its packed changes and this.
_HIGHEST: Final = 2


class Log(Side):
    """An entry is the newest changes, their number, and the count of the full pages before them."""

    def __init__(self, state: State, deadlines: Deadlines | None) -> None:
        super().__init__(state, deadlines)
        upgrades = [lambda entry: [pack_each(entry[0]), entry[1]], lambda entry: [*_joined(entry[0]), entry[1]]]
        self.space = state.space("rows", Revised(lambda: [b"", 0, 0], upgrades))
        self._pages = state.space("pages", Revised(list, [pack_each, _joined]))
        self._read, self._edit = self.space.read, self.space.edit

    def change_all(self, changes: Sequence[KeyedChange]) -> None:
        edit, page_rows = self._edit, trees.PAGE_ITEMS
        for key, own in by_key(changes).items():
            entry = edit[key]
            if entry[1] + len(own) >= page_rows:
                own = self._fill_pages(key, entry, own)
            entry[0] += pack_items(own)
            entry[1] += len(own)

    def find(self, key: Any) -> Iterable[Change]:
        newest, count, pages = self._read[key]
        if not pages:
            return self._remember(key, unpack_items(newest, count) if count else [])
        self.on_many_rows()
        addresses = [(key, number) for number in range(pages)]
        if not self._state.store.all_cached:
            self._state.store.prefetch([(self._pages, addresses)])
        older = chain.from_iterable(unpack_items(*self._pages.read[address]) for address in addresses)
        return chain(older, unpack_items(newest, count))

    def count(self, key: Any) -> int:
        _, count, pages = self._read[key]
        return int(count + pages * trees.PAGE_ITEMS)

    def drop(self, key: Any) -> None:
        for number in range(self._read[key][2]):
            self._pages.delete((key, number))
        self.space.delete(key)

    def _fill_pages(self, key: Any, entry: list[Any], changes: list[Change]) -> list[Change]:
        """Returns the changes that are left over."""
        start = 0
        while (end := start + max(0, trees.PAGE_ITEMS - entry[1])) <= len(changes):
            # Deleting first saves loading a page that is known to be new.
            self._pages.delete(address := (key, entry[2]))
            self._pages.edit[address][:] = entry[0] + pack_items(changes[start:end]), entry[1] + end - start
            entry[:], start = (b"", 0, entry[2] + 1), end
        return changes[start:]

    def _schedule(self, deadlines: Deadlines, changes: Sequence[KeyedChange]) -> None:
        deadlines.add_new_keys(self.space, map(key_of, changes), [b"", 0, 0])


def _joined(packed: list[bytes]) -> list[Any]:
    return [b"".join(packed), len(packed)]


class OrderedRuns(Ordered):
    """Rows that come after all others of their key are stored in runs. No other rank lies within a run's values."""

    def change_all(self, changes: Sequence[KeyedChange]) -> None:
        at, run_rows = self._position, min(_RUN_ROWS, _RUN_BYTES // len(pack(changes[0])) + 1)
        for key, own in by_key(changes).items():
            if len(own) == 1:
                self.change(key, *own[0])
                continue
            values = [row[at] for row, _ in own]
            if None in values or values != sorted(values):
                own = sorted([change for change in own if change[0][at] is not None], key=lambda change: change[0][at])
                values = [row[at] for row, _ in own]
            root = self._edit[key]
            start = bisect_right(values, _highest(self.tree.last(key, root)[0])) if root[COUNT] else 0
            for row, weight in own[:start]:
                self.change(key, row, weight)
            while start < len(own):
                end = bisect_right(values, values[min(start + run_rows, len(own)) - 1], start)
                if end - start > 1 and len(packed := pack(own[start:end])) <= 4 * _RUN_BYTES:
                    self.tree.add(key, root, [values[start], packed, values[end - 1]], 1)
                else:
                    self._add_singly(key, own[start:end])
                start = end

    def change(self, key: Any, row: Any, weight: int) -> None:
        root, value = self._read[key], row[self._position]
        if root[COUNT] and value is not None and value <= _highest(self.tree.last(key, root)[0]):
            for rank in self._run_over(key, [value, LAST_ROW]):
                self.tree.remove(key, self._edit[key], rank)
                self._add_singly(key, unpack(rank[1]))
        super().change(key, row, weight)

    def candidates(self, key: Any, low: Any, high: Any) -> Iterable[Change]:
        root = self._read[key]
        if root[COUNT] > FEW_ROWS or root[HEIGHT] or any(len(rank) > _HIGHEST for rank in root[RANKS]):
            return self.find(key, low, high)
        return self._remember(key, self.find(key) if root[COUNT] else [])

    def find(self, key: Any, low: Any = None, high: Any = None) -> list[Change]:
        """At least the rows between the bounds."""
        start = None if low is None else [low]
        found = [change for rank in self._run_over(key, start) for change in unpack(rank[1])] if start else []
        for rank, count in self.tree.items(key, self._read[key], start):
            if high is not None and rank[0] > high:
                break
            found += unpack(rank[1]) if len(rank) > _HIGHEST else [(unpack(rank[1]), count)]
        if len(found) > MANY_ROWS:
            self.on_many_rows()
        return found

    def count(self, key: Any) -> int:
        root = self._read[key]
        if root[HEIGHT]:
            return int(root[COUNT] * _RUN_ROWS)
        return sum(_RUN_ROWS if len(rank) > _HIGHEST else 1 for rank in root[RANKS])

    def _run_over(self, key: Any, rank: list[Any]) -> Iterator[Any]:
        """The run, if any, that begins before this rank and reaches its value."""
        for nearest, _ in list(islice(self.before(key, rank), 1)):
            if len(nearest) > _HIGHEST and nearest[_HIGHEST] >= rank[0]:
                yield nearest

    def _add_singly(self, key: Any, changes: Iterable[Change]) -> None:
        for row, weight in changes:
            super().change(key, row, weight)

    def _searches(self, changes: Sequence[KeyedChange]) -> list[tuple[Any, Any, Any]]:
        read, at = self._read, self._position
        return [
            (key, read[key], [row[at], LAST_ROW])
            for key, row, _ in changes
            if read[key][HEIGHT] and row[at] is not None
        ]


def _highest(rank: list[Any]) -> Any:
    return rank[_HIGHEST] if len(rank) > _HIGHEST else rank[0]
