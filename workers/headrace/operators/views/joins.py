"""Joins of two changing inputs."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final

from headrace.operators.views import changes as limits
from headrace.operators.views.changes import Change, KeyedChange, State, ViewOperator, by_key
from headrace.operators.views.sides import Ordered, Side
from headrace.operators.views.tree import LAST_ROW
from headrace.state.packing import unpack

_COMPARISONS: Final = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A join looks at the size of its output after so many changes, and whenever one finds many rows.
_PROBED_TOGETHER: Final = 256

# Generated: matches one side's changes against the other's rows, adds to the output, and returns what to store.
Probe = Callable[[list[KeyedChange], list[Change]], list[KeyedChange]]


class TwoSided(ViewOperator):
    revises_output = False

    def __init__(self, left: Side, right: Side) -> None:
        self.sides = left, right
        self.deadlines = [side.deadlines for side in self.sides if side.deadlines]


class HashJoin(TwoSided):
    def __init__(self, left: Side, right: Side, probes: Sequence[Probe], *, is_inner: bool) -> None:
        super().__init__(left, right)
        self._probes, self._is_inner = probes, is_inner
        self._out: list[Change] = []
        left.on_many_rows = right.on_many_rows = partial(self.spill, self._out)

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        # The right first, so that a left row which comes with its match is never given as unmatched. An inner join
        # begins with the fewer changes, since those that come first are stored and then read again.
        first = 0 if self._is_inner and len(feeds[0]) < len(feeds[1]) else 1
        one, other = self.sides[first], self.sides[1 - first]
        earlier, later = feeds[first], feeds[1 - first]
        # As when windows are joined that have just closed.
        is_fleeting = self._is_inner and other.would_expire(later, now_ms)
        one.prepare(earlier, later)
        other.prepare(() if is_fleeting else later, earlier)
        if kept := self._probe(first, earlier):
            one.change_all(kept)
        if (kept := self._probe(1 - first, later)) and not is_fleeting:
            other.change_all(kept)
        for side in self.sides:
            side.expire(now_ms)
        out = self._out.copy()
        self._out.clear()
        return out

    def spill(self, out: list[Change]) -> None:
        if len(out) > limits.PART_ROWS:
            # The rows that were searched for are as many as the matches.
            for side in self.sides:
                side.few.clear()
            super().spill(out)

    def _probe(self, side: int, changes: list[KeyedChange]) -> list[KeyedChange]:
        probe, kept = self._probes[side], []
        if len(changes) <= _PROBED_TOGETHER:
            return probe(changes, self._out)
        for start in range(0, len(changes), _PROBED_TOGETHER):
            self.spill(self._out)
            kept += probe(changes[start : start + _PROBED_TOGETHER], self._out)
        return kept


class ThresholdJoin(ViewOperator):
    """When the threshold moves, only the rows between its old and new values are read."""

    revises_output = False

    def __init__(self, state: State, comparison: str) -> None:
        self._state = state
        self._rows = Ordered(state, None, 0)
        self._thresholds = state.space("thresholds", lambda: [None])
        self._compare = _COMPARISONS[comparison]
        self._passes_above = comparison.startswith(">")

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        left, right = feeds
        self._rows.prepare(left, right)
        self._state.prefetch(self._thresholds, left, right)
        out: list[Change] = []
        for key, changes in by_key(right).items():
            entry = self._thresholds.edit[key]
            old, entry[0] = entry[0], next((row[0] for row, weight in changes if weight > 0), None)
            if old != entry[0]:
                self._move(key, old, entry[0], out)
                self.spill(out)
        read, change = self._thresholds.read, self._rows.change
        for key, row, weight in left:
            change(key, row, weight)
            if self._passes(row[0], read[key][0]):
                out.append((row, weight))
        return out

    def _passes(self, value: Any, threshold: Any) -> bool:
        return value is not None and threshold is not None and self._compare(value, threshold)

    def _move(self, key: Any, old: Any, new: Any, out: list[Change]) -> None:
        ends = sorted(end for end in (old, new) if end is not None)
        if len(ends) == 1:
            ends.insert(self._passes_above, None)
        for row, count in self._rows.find(key, *ends):
            if sign := self._passes(row[0], new) - self._passes(row[0], old):
                out.append((tuple(row), sign * count))


class AsOfJoin(TwoSided):
    """A left row matches the last right row before it. The planner negates the times of a join that looks ahead."""

    def __init__(self, left: Ordered, right: Ordered, is_strict: bool, padding: tuple[None, ...] | None) -> None:
        """`padding` stands for the right row where there is none, if such left rows are kept."""
        super().__init__(left, right)
        self._left, self._right = left, right
        self._is_strict = is_strict
        self._padding = padding

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        left, right = feeds
        self._left.prepare(left, right)
        self._right.prepare(right, left)
        out: list[Change] = []
        for key, row, weight in right:
            if (time := row[0]) is not None:
                old = self._last_before(key, [time, LAST_ROW])
                self._right.change(key, row, weight)
                if (new := self._last_before(key, [time, LAST_ROW])) != old:
                    self._rematch(key, time, old, new, out)
                    self.spill(out)
        for key, row, weight in left:
            self._left.change(key, row, weight)
            match = self._padding if row[0] is None else self._last_before(key, self._reach(row[0]))
            if match is not None:
                out.append((row + match, weight))
        self._left.expire(now_ms)
        if deadlines := self._right.deadlines:
            for key in deadlines.take(now_ms, self._right.space):
                # The newest of the old rows is still the match of left rows to come.
                if newest := next(self._right.before(key, [deadlines.cut(now_ms)]), None):
                    self._right.drop_below(key, newest[0])
        return out

    def _reach(self, time: Any) -> list[Any]:
        return [time] if self._is_strict else [time, LAST_ROW]

    def _last_before(self, key: Any, rank: list[Any]) -> tuple[Any, ...] | None:
        for (_, packed), _ in self._right.before(key, rank):
            return tuple(unpack(packed))
        return self._padding

    def _rematch(self, key: Any, time: Any, old: Any, new: Any, out: list[Change]) -> None:
        following = next((rank[0] for rank, _ in self._right.after(key, [time, LAST_ROW])), None)
        for row, count in self._left.find(key, time, following):
            if row[0] != (time if self._is_strict else following):
                out += [((*row, *match), sign * count) for match, sign in ((old, -1), (new, 1)) if match is not None]
