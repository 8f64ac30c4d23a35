"""How one side of a join keeps its rows for each key. A row that is read back may be a list."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Final

from headrace.operators.structures import Sorted
from headrace.operators.structures.sorted import COUNT, HEIGHT, PAGE_ITEMS, RANKS, VALUES
from headrace.operators.views.changes import Change, Deadlines, KeyedChange, State, key_of
from headrace.operators.views.tree import Tree
from headrace.state.packing import pack, unpack
from headrace.state.store import Space

_INLINE_ROWS: Final = 32
# Testing this many rows is cheaper than searching them.
FEW_ROWS: Final = 4
# A search that finds more rows than this tells its join.
MANY_ROWS: Final = 64
# Unlike an empty list, an empty iterator is true, so a join's loop sees that the key was searched.
_NO_ROWS: Final[Iterator[Change]] = iter(())


class Side:
    space: Space

    def __init__(self, state: State, deadlines: Deadlines | None) -> None:
        self.deadlines = deadlines
        self._state = state
        # All the rows of the keys that have few, from when they are searched until the step ends.
        self.few: dict[Any, Iterable[Change]] = {}
        self.on_many_rows: Callable[[], None] = lambda: None

    def change(self, key: Any, row: Any, weight: int) -> None:
        raise NotImplementedError

    def change_all(self, changes: Sequence[KeyedChange]) -> None:
        """There is one at least."""
        change = self.change
        for key, row, weight in changes:
            change(key, row, weight)

    def find(self, key: Any) -> Iterable[Change]:
        raise NotImplementedError

    def count(self, key: Any) -> int:
        """About how many rows `find` gives, without reading them."""
        raise NotImplementedError

    def drop(self, key: Any) -> None:
        raise NotImplementedError

    def prepare(self, own: Sequence[KeyedChange], probing: Sequence[KeyedChange]) -> None:
        """Before a step that stores `own` here and searches for the keys of `probing`."""
        self._state.prefetch(self.space, own, probing)
        if self.deadlines:
            self._schedule(self.deadlines, own)

    def would_expire(self, changes: Sequence[KeyedChange], now_ms: int) -> bool:
        """Whether this step's `expire` would drop all of these."""
        return self.deadlines is not None and self.deadlines.are_due(map(key_of, changes), now_ms)

    def expire(self, now_ms: int) -> None:
        self.few.clear()
        for key in self.deadlines.take(now_ms, self.space) if self.deadlines else ():
            self.drop(key)

    def _remember(self, key: Any, rows: list[Change]) -> Iterable[Change]:
        self.few[key] = rows or _NO_ROWS
        return rows

    def _schedule(self, deadlines: Deadlines, changes: Sequence[KeyedChange]) -> None:
        raise NotImplementedError


class Bag(Side):
    """An entry maps a few rows to their counts. With more, it maps None to a tree of the packed rows."""

    def __init__(self, state: State, deadlines: Deadlines | None) -> None:
        super().__init__(state, deadlines)
        self.space = state.space("rows", dict)
        self._tree = Tree(state.pages())
        self._read, self._edit = self.space.read, self.space.edit

    def change(self, key: Any, row: Any, weight: int) -> None:
        rows = self._edit[key]
        if None in rows:
            self._tree.add(key, rows[None], pack(row), weight)
            if not rows[None][COUNT]:
                rows.clear()
        elif (count := rows.get(row, 0) + weight) <= 0:
            rows.pop(row, None)
        else:
            rows[row] = count
            if len(rows) > _INLINE_ROWS:
                ranks, counts = zip(*sorted(zip(map(pack, rows), rows.values(), strict=True)), strict=True)
                rows.clear()
                rows[None] = [list(ranks), list(counts), 0, len(ranks), 0]

    def find(self, key: Any) -> Iterable[Change]:
        rows: dict[Any, Any] = self._read[key]
        if None not in rows:
            return rows.items()
        self.on_many_rows()
        return [(unpack(packed), count) for packed, count in self._tree.items(key, rows[None])]

    def count(self, key: Any) -> int:
        rows = self._read[key]
        count: int = rows[None][COUNT] if None in rows else len(rows)
        return count

    def drop(self, key: Any) -> None:
        if None in self._read[key]:
            self._tree.clear(key, self._edit[key][None])
        self.space.delete(key)

    def prepare(self, own: Sequence[KeyedChange], probing: Sequence[KeyedChange]) -> None:
        super().prepare(own, probing)
        if not (store := self._state.store).all_cached:
            read = self._read
            self._tree.prefetch(store, [(key, read[key][None], pack(row)) for key, row, _ in own if None in read[key]])

    def _schedule(self, deadlines: Deadlines, changes: Sequence[KeyedChange]) -> None:
        deadlines.add_new_keys(self.space, map(key_of, changes), {})


class Ordered(Side):
    """Sorted by one column. A row that is null there can match nothing, and is not kept."""

    def __init__(self, state: State, deadlines: Deadlines | None, position: int, expires_by_key: bool = False) -> None:
        super().__init__(state, deadlines)
        self.space = state.space("rows", Sorted.new)
        self.tree = Tree(state.pages())
        self._read, self._edit = self.space.read, self.space.edit
        self._position = position
        self._expires_by_key = expires_by_key

    def change(self, key: Any, row: Any, weight: int) -> None:
        if (value := row[self._position]) is None:
            return
        root = self._edit[key]
        ranks, counts, height, size, _ = root
        # Rows mostly come in order of time.
        if not height and size < PAGE_ITEMS and weight > 0 and (not size or value > ranks[-1][0]):
            ranks.append([value, pack(row)])
            counts.append(weight)
            root[COUNT] = size + 1
        else:
            self.tree.add(key, root, [value, pack(row)], weight)

    def candidates(self, key: Any, low: Any, high: Any) -> Iterable[Change]:
        """At least the rows between the bounds."""
        if (root := self._read[key])[COUNT] > FEW_ROWS:
            return self.find(key, low, high)
        return self._remember(key, self.find(key) if root[COUNT] else [])

    def find(self, key: Any, low: Any = None, high: Any = None) -> list[Change]:
        """Both bounds count as inside. None is no bound."""
        root, found = self._read[key], []
        if not root[HEIGHT] and low is None and high is None:
            return [(unpack(rank[1]), count) for rank, count in zip(root[RANKS], root[VALUES], strict=True)]
        for (value, packed), count in self.tree.items(key, root, None if low is None else [low]) if root[COUNT] else ():
            if high is not None and value > high:
                break
            found.append((unpack(packed), count))
        if len(found) > MANY_ROWS:
            self.on_many_rows()
        return found

    def count(self, key: Any) -> int:
        count: int = self._read[key][COUNT]
        return count

    def after(self, key: Any, rank: Any) -> Iterator[tuple[Any, int]]:
        return self.tree.items(key, self._read[key], rank)

    def before(self, key: Any, rank: Any) -> Iterator[tuple[Any, int]]:
        return self.tree.before(key, self._read[key], rank)

    def drop(self, key: Any) -> None:
        self.tree.clear(key, self._edit[key])

    def drop_below(self, key: Any, rank: Any) -> None:
        root = self._edit[key]
        while root[COUNT] and self.tree.first(key, root)[0] < rank:
            self.tree.pop_first(key, root)

    def prepare(self, own: Sequence[KeyedChange], probing: Sequence[KeyedChange]) -> None:
        super().prepare(own, probing)
        if not (store := self._state.store).all_cached:
            self.tree.prefetch(store, self._searches(own))

    def expire(self, now_ms: int) -> None:
        if self._expires_by_key or not self.deadlines:
            super().expire(now_ms)
            return
        self.few.clear()
        for key in self.deadlines.take(now_ms, self.space):
            self.drop_below(key, [self.deadlines.cut(now_ms)])

    def _searches(self, changes: Sequence[KeyedChange]) -> list[tuple[Any, Any, Any]]:
        """(key, root, rank) for where the changes will go."""
        read, at = self._read, self._position
        return [(key, read[key], [row[at], pack(row)]) for key, row, _ in changes if row[at]]

    def _schedule(self, deadlines: Deadlines, changes: Sequence[KeyedChange]) -> None:
        if self._expires_by_key:
            deadlines.add_new_keys(self.space, map(key_of, changes), Sorted.new())
            return
        for key, row, weight in changes:
            if weight > 0:
                deadlines.add(key, row[self._position])
