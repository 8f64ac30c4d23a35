"""Rules of event time that the operators, the worker and the file runner share."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Final

from headrace.rows import Row

YEAR_1971_MS: Final = 31_536_000_000
YEAR_2000_MS: Final = 946_684_800_000

_MOST_CHANGES: Final = 50_000
_time_of = itemgetter(-1)


def is_stray(time_ms: int, later_ms: int) -> bool:
    """Whether an event from 1970 among those of this century comes from a clock that was never set."""
    return time_ms < YEAR_1971_MS and later_ms >= YEAR_2000_MS


def begin_ms(times_ms: Sequence[int]) -> int:
    """Where triggers start, given the first events' times in order: at the first that is no stray."""
    return next(time_ms for time_ms in times_ms if not is_stray(time_ms, times_ms[-1]))


def by_time(rows: Iterable[Row]) -> list[tuple[int, list[Row]]]:
    """The rows of one record, cut into a chunk for each of their times."""
    return [(time_ms, list(chunk)) for time_ms, chunk in groupby(sorted(rows, key=_time_of), _time_of)]


class LastChanges:
    """When something last happened to each name, for state that is gone by the time that a late row asks.

    It is not stored, and it is bounded. For a name that it has forgotten it answers with the latest time that could be
    true, so forgetting can only turn a late row into a dead letter.
    """

    def __init__(self, known_from_ms: int) -> None:
        self._known_from_ms = known_from_ms
        self._times_ms: dict[Hashable, int] = {}

    def note(self, name: Hashable, time_ms: int) -> None:
        if len(self._times_ms) >= _MOST_CHANGES:
            self._known_from_ms = max(self._known_from_ms, *self._times_ms.values())
            self._times_ms.clear()
        self._times_ms[name] = time_ms

    def is_after(self, name: Hashable, time_ms: int) -> bool:
        return self._times_ms.get(name, self._known_from_ms) > time_ms
