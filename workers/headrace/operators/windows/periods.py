"""Which period of a time batch a row belongs to."""

from collections.abc import Callable
from functools import partial

from headrace.functions.zones import first_instant, local_day
from headrace.operators.contracts import Context
from headrace.operators.windows.base import next_boundary
from headrace.rows import Key, Row

DAY_MS = 86_400_000
# 1970-01-05, so that weeks start on a Monday.
_MONDAY_MS = 4 * DAY_MS


def boundaries(period_ms: int, start: int | str) -> Callable[[int], int]:
    """From a time to the end of its period. `start` is an instant at which one begins, or the zone of whole days."""
    if isinstance(start, int):
        return partial(next_boundary, period_ms=period_ms, start_ms=start)

    def end_after(time_ms: int) -> int:
        midnight_ms = next_boundary(local_day(time_ms * 1000, start) * DAY_MS, period_ms, _MONDAY_MS)
        return first_instant(midnight_ms * 1000, start) // 1000

    return end_after


class Periods:
    """`end_after` gives the end of the period that holds a time."""

    def __init__(self, context: Context, end_after: Callable[[int], int]) -> None:
        self._context = context
        self._end_after = end_after
        # The last answer, and the time that it was for. Every key asks for it again as its own period opens.
        self._asked_ms = self._end_ms = 0

    def end_ms(self, key: Key, row: Row, now: int) -> int | None:
        """The end of the row's period, or None if that has closed and the row was rejected.

        It is `now` for a result that an earlier query's timer delivers just before this window's own timer fires. A
        result that was held back for longer than that is no late event, and joins the first period that is open.
        """
        if row[-1] < now:
            if (end_ms := self._end_after(row[-1])) > (passed_ms := self._context.passed_ms()):
                return end_ms
            if self._context.refuses_late:
                self._context.reject_late(key, row, now - row[-1])
                return None
            return self._end_after(passed_ms)
        if not self._asked_ms <= now < self._end_ms:
            self._asked_ms, self._end_ms = now, self._end_after(now)
        return self._end_ms

    def is_closing(self, now: int) -> bool:
        """Whether a period ends at this instant, and the window's timers have yet to have their turn."""
        return self._context.passed_ms() < now and self._end_after(now - 1) == now
