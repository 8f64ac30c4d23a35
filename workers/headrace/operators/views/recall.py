"""Stores what a user's function gave for a row, since it may answer otherwise when the row is taken back."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace.operators.views.changes import Change, Deadlines, State, ViewOperator, key_of


class Results(ViewOperator):
    """An entry is the row's count, and its result unless the call failed. Equal rows share one call."""

    def __init__(
        self, state: State, compute: Callable[[list[Change]], list[Change]], key_width: int, deadlines: Deadlines | None
    ) -> None:
        """`compute` takes rows that end in a number, and gives that number and the result for those that have one."""
        self.deadlines = [deadlines] if deadlines else []
        self._state, self._space = state, state.space("results", list)
        self._compute, self._key_width = compute, key_width

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        changes, read, edit = feeds[0], self._space.read, self._space.edit
        self._state.prefetch(self._space, changes)
        new = [key for key in dict.fromkeys(map(key_of, changes)) if not read[key]]
        for key in new:
            edit[key].append(0)
            for deadlines in self.deadlines:
                deadlines.add(key, deadlines.time_of(key))
        for (number, result), _ in self._compute([((*self._row(key), at), 1) for at, key in enumerate(new)]):
            edit[new[number]].append(result)
        out: list[Change] = []
        for key, _, weight in changes:
            entry = edit[key]
            entry[0] += weight
            if len(entry) > 1:
                out.append(((*self._row(key), entry[1]), weight))
            if not entry[0]:
                entry.clear()
        for deadlines in self.deadlines:
            for key in deadlines.take(now_ms):
                self._space.delete(key)
        return out

    def _row(self, key: Any) -> tuple[Any, ...]:
        return (key,) if self._key_width == 1 else key if self._key_width else ()
