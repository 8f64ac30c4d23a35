"""Rules of event time that the operators, the worker and the file runner share."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Final

from headrace.errors import RowError
from headrace.rows import Row

YEAR_1971_MS: Final = 31_536_000_000
YEAR_2000_MS: Final = 946_684_800_000

_time_of = itemgetter(-1)

# The times from September 2001 to 2286 in other units, and what turns each into milliseconds.
_OTHER_UNITS: Final = (
    ("seconds", range(10**9, 10**10), "multiply it by 1000"),
    ("microseconds", range(10**15, 10**16), "divide it by 1000"),
    ("nanoseconds", range(10**18, 10**19), "divide it by 1000000"),
)


def check_milliseconds(time: int) -> None:
    """Fails a row whose field, which stands for a time, is plainly in another unit."""
    if not YEAR_1971_MS <= time < 10**15:
        for unit, times, cure in _OTHER_UNITS:
            if time in times:
                raise RowError(f"the time {time} is in {unit}, and milliseconds are needed: {cure} in a query before")


def is_stray(time_ms: int, later_ms: int) -> bool:
    """Whether an event from 1970 among those of this century comes from a clock that was never set."""
    return time_ms < YEAR_1971_MS and later_ms >= YEAR_2000_MS


def begin_ms(times_ms: Sequence[int]) -> int:
    """Where triggers start, given the first events' times in order: at the first that is no stray."""
    return next(time_ms for time_ms in times_ms if not is_stray(time_ms, times_ms[-1]))


def by_time(rows: Iterable[Row]) -> list[tuple[int, list[Row]]]:
    """The rows of one record, cut into a chunk for each of their times."""
    return [(time_ms, list(chunk)) for time_ms, chunk in groupby(sorted(rows, key=_time_of), _time_of)]
