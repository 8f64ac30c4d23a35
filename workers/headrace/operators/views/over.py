"""Window functions. A change recomputes only the rows whose frames hold it."""

from bisect import bisect_left, bisect_right
from itertools import chain
from typing import Any

from headrace.operators.structures import Root, Sorted
from headrace.operators.views.changes import Change, Deadlines, KeyedChange, State, by_key
from headrace.operators.views.folds import fold_for, values_of
from headrace.operators.views.top import OrderOf, Partitioned
from headrace.operators.views.tree import PRESENT
from headrace.plan.views.circuit import Over
from headrace.rows import NEVER
from headrace.state.packing import pack, unpack

# Each copy of a row is an item. Its rank ends in the packed row and the copy's number. Its value is None while it
# is new, and then its results and, for a frame from the partition's start, the folds' states up to it.
RESULTS, STATES = range(2)

Item = tuple[list[Any], Any]


class WindowFunctions(Partitioned):
    def __init__(self, state: State, plan: Over, order_of: OrderOf, deadlines: Deadlines | None) -> None:
        super().__init__(state, Sorted.new, order_of, deadlines)
        self._measures, self._frame = plan.measures, plan.frame
        self._folds = [fold_for(measure) for measure in plan.measures]
        self._is_running = plan.frame.start is None
        # How far a frame reaches to each side of its row.
        self._back = max(0, -(plan.frame.end if self._is_running else plan.frame.start))
        self._ahead = max(0, plan.frame.end)

    def _apply(self, changes: list[KeyedChange]) -> list[Change]:
        tree = self._tree
        out: list[Change] = []
        for key, rows in by_key(changes).items():
            root, changed = self._space.edit[key], []
            for row, weight in rows:
                start = [*self._order_of(row), pack(row)]
                last = next(tree.before(key, root, [*start, NEVER]), None)
                copies = last[0][-1] if last and last[0][:-1] == start else 0
                for copy in range(copies + 1, copies + weight + 1):
                    tree.put(key, root, [*start, copy], None)
                    changed.append([*start, copy])
                for copy in range(max(0, copies + weight) + 1, copies + 1):
                    if held := tree.remove(key, root, [*start, copy]):
                        out.append(((*row, *held[RESULTS]), -1))
                    changed.append([*start, copy])
            changed.sort(reverse=True)
            while changed:
                self._refresh(key, root, changed, out)
            self.spill(out)
        return out

    def _release(self, key: Any, entry: Any) -> None:
        self._tree.clear(key, entry)

    def _load(self, key: Any, root: Root, changed: list[Any]) -> tuple[list[Item], int, Any]:
        """The items around the next run of changes, the position of its first, and the rank of its last."""
        reach, is_range = self._back + self._ahead, self._frame.is_range
        first = last = changed.pop()
        items: list[Item] = []
        # One more than the reach, whose state a running total goes on from.
        for item in self._tree.before(key, root, first):
            items.append(item)
            if item[0][:-2] < _shifted(first[:-2], -reach) if is_range else len(items) > reach:
                break
        items.reverse()
        position, beyond = len(items), 0
        for item in self._tree.items(key, root, first):
            while changed and changed[-1] <= item[0]:
                last, beyond = changed.pop(), 0
            if not self._is_running and (item[0][:-2] > _shifted(last[:-2], reach) if is_range else beyond > reach):
                return items, position, last
            items.append(item)
            beyond += 1
        last = changed[0] if changed else last
        changed.clear()
        return items, position, last

    def _refresh(self, key: Any, root: Root, changed: list[Any], out: list[Change]) -> None:
        first = changed[-1]
        items, position, last = self._load(key, root, changed)
        ranks = [rank for rank, _ in items]
        rows, orders = [unpack(rank[-2]) for rank in ranks], [rank[:-2] for rank in ranks]
        given = [values_of(measure, rows, orders) for measure in self._measures]
        if self._frame.is_range:
            start = bisect_left(orders, _shifted(first[:-2], -self._ahead))
            stop = bisect_right(orders, _shifted(last[:-2], self._back))
        else:
            start, stop = max(0, position - self._ahead), bisect_right(ranks, last) + self._back
        running = self._running_states(items, position, given) if self._is_running else []
        for at in range(start, len(items) if self._is_running else min(stop, len(items))):
            low, high = self._bounds(orders, at)
            if self._is_running:
                states = running[high - 1] if high else [None] * len(given)
            else:
                framed = ([*chain.from_iterable(values[low:high])] for values in given)
                states = [fold.add(None, v) if v else None for fold, v in zip(self._folds, framed, strict=True)]
            results = [f.empty if s is None else f.value(s) for f, s in zip(self._folds, states, strict=True)]
            held, new = items[at][1], [results, running[at] if self._is_running else None]
            if held != new:
                self._tree.put(key, root, ranks[at], new)
                if not held or held[RESULTS] != results:
                    if held:
                        out.append(((*rows[at], *held[RESULTS]), -1))
                    out.append(((*rows[at], *results), 1))

    def _running_states(self, items: list[Item], position: int, given: list[list[list[Any]]]) -> list[list[Any]]:
        running = [held[STATES] for _, held in items[:position]]
        states = running[-1] if running else [None] * len(given)
        for at in range(position, len(items)):
            parts = zip(self._folds, states, given, strict=True)
            states = [fold.add(state, values[at]) if values[at] else state for fold, state, values in parts]
            running.append(states)
        return running

    def _bounds(self, orders: list[Any], at: int) -> tuple[int, int]:
        start, end = self._frame.start or 0, self._frame.end
        if self._frame.is_range:
            return bisect_left(orders, _shifted(orders[at], start)), bisect_right(orders, _shifted(orders[at], end))
        return max(0, at + start), min(len(orders), max(0, at + end + 1))


def _shifted(order: list[Any], offset: Any) -> list[Any]:
    """A null's range holds only the other nulls."""
    return [PRESENT, order[1] + offset] if offset and order[0] == PRESENT else order
