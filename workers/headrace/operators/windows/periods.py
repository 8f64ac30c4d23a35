"""Which period of a time batch a row belongs to."""

from collections.abc import Callable

from headrace.operators.contracts import Context
from headrace.rows import Key, Row


class Periods:
    """`end_after` gives the end of the period that holds a time."""

    def __init__(self, context: Context, end_after: Callable[[int], int]) -> None:
        self._context = context
        self._end_after = end_after

    def end_ms(self, key: Key, row: Row, now: int) -> int | None:
        """The end of the row's period, or None if that has closed and the row was rejected.

        It is `now` for a result that an earlier query's timer delivers just before this window's own timer fires. A
        result that was held back for longer than that is no late event, and joins the present period.
        """
        if row[-1] < now:
            if (end_ms := self._end_after(row[-1])) > self._context.passed_ms():
                return end_ms
            if self._context.refuses_late:
                self._context.reject_late(key, row, now - row[-1])
                return None
        return self._end_after(now)
