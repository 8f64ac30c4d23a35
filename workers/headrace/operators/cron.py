"""Quartz cron expressions, read in UTC.

The library does the calendar work. It speaks Unix cron, so this module translates: Quartz has `?`, numbers the days
of the week from Sunday as 1, lets a range wrap round, has days like `L-3` and `15W`, and may end in a year.
"""

import calendar
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Final

from headrace.errors import ProgramError

_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS: Final = range(1970, 2200)
_MONTHS: Final = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS: Final = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_TERM: Final = re.compile(r"(?:\*|(?P<first>\d{1,4})(?:-(?P<last>\d{1,4}))?|(?=/))(?:/(?P<step>[1-9]\d{0,3}))?")
_MOVING_DAY: Final = re.compile(r"L-(?P<before>[12]?\d|30)|(?P<near>[1-9]|[12]\d|3[01])W")
_HINT: Final = "write second, minute, hour, day of month, month, day of week and maybe year, as in '0 30 6 ? * MON'"


def check_cron(expression: str) -> None:
    """Raises `ProgramError` if the expression is faulty."""
    _translate(expression)


def next_after(expression: str, time_ms: int) -> int | None:
    """The first instant after `time_ms` that the expression names, or None if no more will come."""
    from cronsim import CronSim

    unix, years, moving_day = _translate(expression)
    if time_ms >= _to_ms(datetime(_YEARS.stop, 1, 1, tzinfo=UTC)):
        return None
    after = _EPOCH + timedelta(seconds=max(time_ms // 1000, -1))
    while (found := next(CronSim(unix, after), None)) and found.year <= years[-1]:
        if found.year not in years:
            after = datetime(found.year, 12, 31, 23, 59, 59, tzinfo=UTC)
        elif moving_day and found.day != _day_in_month(moving_day, found):
            after = found.replace(hour=23, minute=59, second=59)
        else:
            return _to_ms(found)
    return None


def _day_in_month(moving_day: re.Match[str], month: datetime) -> int | None:
    """`L-3` is three days before the last, and `15W` the weekday of the same month that is nearest to the 15th."""
    last = calendar.monthrange(month.year, month.month)[1]
    if moving_day["before"]:
        return last - int(moving_day["before"])
    if (near := int(moving_day["near"])) > last:
        return None
    weekdays = (day for day in range(1, last + 1) if month.replace(day=day).weekday() < calendar.SATURDAY)
    return min(weekdays, key=lambda day: abs(day - near))


def _to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


@lru_cache(maxsize=256)
def _translate(expression: str) -> tuple[str, list[int], re.Match[str] | None]:
    """The Unix expression with seconds, and the years and the day that it is limited to."""
    from cronsim import CronSim, CronSimError

    try:
        parts = expression.upper().split()
        if len(parts) not in (6, 7):
            raise ValueError(f"it has {len(parts)} fields, not 6 or 7")
        second, minute, hour, day, month, weekday, year = [*parts, "*"][:7]
        if day not in ("?", "*") and weekday not in ("?", "*"):
            raise ValueError("it names both a day of the month and a day of the week; write `?` for one")
        if moving_day := _MOVING_DAY.fullmatch(day):
            day = "*"
        unix = " ".join(
            [
                _listed(second, "second", range(60)),
                _listed(minute, "minute", range(60)),
                _listed(hour, "hour", range(24)),
                day if day in ("L", "LW") else _listed(day.replace("?", "*"), "day of the month", range(1, 32)),
                _listed(_numbered(month, _MONTHS), "month", range(1, 13)),
                _weekdays(_numbered(weekday.replace("?", "*"), _WEEKDAYS)),
            ]
        )
        CronSim(unix, _EPOCH)
        return unix, _values(year, "year", _YEARS), moving_day
    except (ValueError, CronSimError) as fault:
        raise ProgramError(f"cannot use the cron expression '{expression}': {fault}", _HINT) from None


def _numbered(text: str, names: tuple[str, ...]) -> str:
    return re.sub("|".join(names), lambda name: str(names.index(name[0]) + 1), text)


def _weekdays(text: str) -> str:
    if nth := re.fullmatch(r"([1-7])(L|#[1-5])", text):
        return f"{int(nth[1]) - 1}{nth[2]}"
    days = _values("7" if text == "L" else text, "day of the week", range(1, 8))
    return "*" if text == "*" else ",".join(str(day - 1) for day in days)


def _listed(text: str, field: str, allowed: range) -> str:
    return text if text == "*" else ",".join(map(str, _values(text, field, allowed)))


def _values(text: str, field: str, allowed: range) -> list[int]:
    values: set[int] = set()
    for term in text.split(","):
        found = _TERM.fullmatch(term)
        if not found or any(int(end) not in allowed for end in (found["first"], found["last"]) if end):
            raise ValueError(f"`{term}` is not a {field} ({allowed[0]} to {allowed[-1]})")
        first = int(found["first"] or allowed[0])
        last = int(found["last"] or (first if found["first"] and not found["step"] else allowed[-1]))
        onward = [*allowed, *allowed][allowed.index(first) :]
        values.update(onward[: onward.index(last) + 1 : int(found["step"] or 1)])
    return sorted(values)
