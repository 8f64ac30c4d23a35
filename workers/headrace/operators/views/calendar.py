"""Windows of days in a named zone, and of months, whose lengths vary."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from headrace.functions.zones import find_zone
from headrace.plan.views.circuit import Grid

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def calendar_windows(grid: Grid) -> Callable[[int], list[tuple[int, int]]]:
    """From an instant to the start and end of each window that holds it, earliest first."""
    zone, by_month = find_zone(grid.zone), grid.unit == "month"

    def start_us(number: int) -> int:
        day = date(1970 + number // 12, number % 12 + 1, 1) if by_month else _EPOCH.date() + timedelta(days=number)
        return (datetime.combine(day, time(), zone) - _EPOCH) // _MICROSECOND

    @lru_cache(maxsize=1024)
    def windows_of_day(day: date) -> list[tuple[int, int]]:
        number = (day.year - 1970) * 12 + day.month - 1 if by_month else (day - _EPOCH.date()).days
        starts = range(number - number % grid.slide, number - grid.size, -grid.slide)
        return [(start_us(start), start_us(start + grid.size)) for start in reversed(starts)]

    return lambda instant_us: windows_of_day((_EPOCH + instant_us * _MICROSECOND).astimezone(zone).date())
