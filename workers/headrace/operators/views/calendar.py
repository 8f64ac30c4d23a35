"""Windows of days in a named zone, and of months, whose lengths vary."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from headrace.functions.instants import to_date
from headrace.functions.zones import find_zone, local_day
from headrace.plan.views.circuit import Grid

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def calendar_windows(grid: Grid) -> Callable[[int], list[tuple[int, int]]]:
    """From an instant to the start and end of each window that holds it, earliest first."""
    zone, by_month = find_zone(grid.zone), grid.unit == "month"

    def midnight_us(day: date) -> int:
        return (datetime.combine(day, time(), zone) - _EPOCH) // _MICROSECOND

    def start_us(number: int) -> int:
        day = date(1970 + number // 12, number % 12 + 1, 1) if by_month else _EPOCH.date() + timedelta(days=number)
        return midnight_us(day)

    @lru_cache(maxsize=1024)
    def windows_of_day(day: date) -> list[tuple[int, int]]:
        number = (day.year - 1970) * 12 + day.month - 1 if by_month else (day - _EPOCH.date()).days
        starts = range(number - number % grid.slide, number - grid.size, -grid.slide)
        return [(start_us(start), start_us(start + grid.size)) for start in reversed(starts)]

    @lru_cache(maxsize=1024)
    def edges_of_day(day: date) -> tuple[int, int]:
        return midnight_us(day), midnight_us(day + timedelta(days=day < date.max))

    def windows_of(instant_us: int) -> list[tuple[int, int]]:
        day = (_EPOCH + instant_us * _MICROSECOND).astimezone(zone).date()
        start, end = edges_of_day(day)
        # They differ only where clocks change across midnight.
        return windows_of_day(day if start <= instant_us < end else to_date(local_day(instant_us, grid.zone)))

    return windows_of
