"""The first rows of each key in some order: `ORDER BY ... LIMIT`, and a filter on a ranking."""

from bisect import insort
from collections.abc import Callable, Sequence
from typing import Any

from headrace.operators.structures import Sorted
from headrace.operators.structures.sorted import COUNT
from headrace.operators.views.changes import (
    Change,
    Deadlines,
    KeyedChange,
    RemembersRows,
    State,
    ViewOperator,
    by_key,
    consolidate,
    key_of,
)
from headrace.operators.views.tree import Split, Tree
from headrace.plan.views.circuit import Top
from headrace.state.packing import pack, unpack

# Generated: a row's rank, without the packed row that ends it.
OrderOf = Callable[[Any], list[Any]]


class Partitioned(ViewOperator):
    """An operator with one entry for each key, which goes whole at the key's deadline."""

    def __init__(self, state: State, empty: Callable[[], Any], order_of: OrderOf, deadlines: Deadlines | None) -> None:
        self.deadlines = [deadlines] if deadlines else []
        self._state = state
        self._space = state.space("rows", empty)
        self._blank = empty()
        self._tree = Tree(state.pages())
        self._order_of = order_of

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        self._state.prefetch(self._space, feeds[0])
        for deadlines in self.deadlines:
            deadlines.add_new_keys(self._space, map(key_of, feeds[0]), self._blank)
        out = self._apply(feeds[0])
        for deadlines in self.deadlines:
            for key in deadlines.take(now_ms, self._space):
                self._release(key, self._space.edit[key])
                self._space.delete(key)
        return out

    def _apply(self, changes: list[KeyedChange]) -> list[Change]:
        raise NotImplementedError

    def _release(self, key: Any, entry: Any) -> None:
        """Free the entry's pages."""


class Best(Partitioned, RemembersRows):
    """The first row, where no row is removed. An entry is its rank."""

    def __init__(self, state: State, plan: Top, order_of: OrderOf, deadlines: Deadlines | None) -> None:
        super().__init__(state, list, order_of, deadlines)
        self._number = (1,) * plan.numbered

    def _apply(self, changes: list[KeyedChange]) -> list[Change]:
        read, edit, order_of, number = self._space.read, self._space.edit, self._order_of, self._number
        out: list[Change] = []
        news: dict[Any, Change] = {}
        for key, row, _ in changes:
            rank = order_of(row)
            if (best := read[key]) and rank > best:
                continue
            rank.append(pack(row))
            if best:
                if rank >= best:
                    continue
                if key not in news:
                    out.append((tuple(unpack(best[-1])) + number, -1))
            edit[key][:] = rank
            news[key] = row + number, 1
        out += news.values()
        return out

    def rows(self, keys: Sequence[Any] | None) -> list[Change]:
        return [((*unpack(rank[-1]), *self._number), 1) for _, rank in self._state.entries(self._space, keys) if rank]


class ShortTop(Partitioned, RemembersRows):
    """A few rows by `row_number`, where no row is removed. An entry is their ranks, and nothing else is kept."""

    def __init__(self, state: State, plan: Top, order_of: OrderOf, deadlines: Deadlines | None) -> None:
        super().__init__(state, list, order_of, deadlines)
        self._plan = plan

    def _apply(self, changes: list[KeyedChange]) -> list[Change]:
        read, edit, order_of, limit = self._space.read, self._space.edit, self._order_of, self._plan.limit
        olds: dict[Any, list[Any]] = {}
        for key, row, weight in changes:
            rank, best = order_of(row), read[key]
            if len(best) == limit and rank > best[-1]:
                continue
            best = edit[key]
            if key not in olds:
                olds[key] = best[self._plan.offset :]
            rank.append(pack(row))
            for _ in range(weight):
                insort(best, rank)
            del best[limit:]
        out: list[Change] = []
        offset, is_numbered = self._plan.offset, self._plan.numbered
        for key, old in olds.items():
            for at, rank in enumerate(edit[key][offset:]):
                number = (offset + at + 1,) if is_numbered else ()
                if at < len(old):
                    if old[at] == rank:
                        continue
                    out.append(((*unpack(old[at][-1]), *number), -1))
                out.append(((*unpack(rank[-1]), *number), 1))
        return out if is_numbered else consolidate(out)

    def rows(self, keys: Sequence[Any] | None) -> list[Change]:
        offset, is_numbered = self._plan.offset, self._plan.numbered
        places = (enumerate(best[offset:], offset + 1) for _, best in self._state.entries(self._space, keys))
        return [((*unpack(rank[-1]), *(place,) * is_numbered), 1) for own in places for place, rank in own]


class Limit(Partitioned):
    """The first rows, without their numbers. A change costs the same however many they are."""

    def __init__(self, state: State, plan: Top, order_of: OrderOf, deadlines: Deadlines | None) -> None:
        super().__init__(state, Split.new, order_of, deadlines)
        self._plan = plan
        self._split = Split(self._tree)

    def _apply(self, changes: list[KeyedChange]) -> list[Change]:
        split, out = self._split, []
        for key, rows in by_key(changes).items():
            root = self._space.edit[key]
            for row, weight in rows:
                if inside := split.add(key, root, [*self._order_of(row), pack(row)], weight):
                    out.append((row, inside))
            out += [(tuple(unpack(rank[-1])), weight) for rank, weight in split.cut_at(key, root, self._plan.limit)]
            if self._plan.feeds[0].adds_only:
                split.drop_upper(key, root)
        return consolidate(out)

    def _release(self, key: Any, entry: Any) -> None:
        self._split.clear(key, entry)


class RankedTop(Partitioned):
    """An entry is all the rows, and the order of the last place if every place is taken."""

    def __init__(self, state: State, plan: Top, order_of: OrderOf, deadlines: Deadlines | None) -> None:
        super().__init__(state, lambda: [Sorted.new(), None], order_of, deadlines)
        self._plan = plan

    def _apply(self, changes: list[KeyedChange]) -> list[Change]:
        tree, adds_only, out = self._tree, self._plan.feeds[0].adds_only, []
        for key, rows in by_key(changes).items():
            last, old = self._space.read[key][1], None
            for row, weight in rows:
                order = self._order_of(row)
                is_inside = last is None or order <= last
                if is_inside and old is None:
                    old = self._places(key, self._space.read[key][0])[0]
                if is_inside or not adds_only:
                    tree.add(key, self._space.edit[key][0], [*order, pack(row)], weight)
            if old is None:
                continue
            root, _ = entry = self._space.edit[key]
            new, entry[1] = self._places(key, root)
            for (packed, *number), weight in consolidate([*((place, -count) for place, count in old), *new]):
                out.append(((*unpack(packed), *number), weight))
            while adds_only and entry[1] is not None and root[COUNT] and tree.last(key, root)[0][:-1] > entry[1]:
                tree.remove(key, root, tree.last(key, root)[0])
            self.spill(out)
        return out

    def _places(self, key: Any, root: Any) -> tuple[list[Change], Any]:
        """Each (packed row and perhaps its number, count), and the order of the last place if it is taken."""
        plan, places = self._plan, []
        rows, number, order = 0, 0, None
        for rank, count in self._tree.items(key, root):
            if plan.ranking == "row_number" or rank[:-1] != order:
                if (number if plan.ranking == "dense_rank" else rows) >= plan.limit:
                    break
                number, order = (number if plan.ranking == "dense_rank" else rows) + 1, rank[:-1]
            if plan.ranking == "row_number":
                shares = [(each, 1) for each in range(number, min(number + count, plan.limit + 1))]
            else:
                shares = [(number, count)]
            places += [((rank[-1], each)[: 1 + plan.numbered], n) for each, n in shares if each > plan.offset]
            rows += count
        return places, order if (number if plan.ranking == "dense_rank" else rows) >= plan.limit else None

    def _release(self, key: Any, entry: Any) -> None:
        self._tree.clear(key, entry[0])
