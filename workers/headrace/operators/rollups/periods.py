"""The calendar of a named aggregation, and the `within` and `per` of those who read it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, get_args

from headrace.errors import ProgramError, RowError
from headrace.functions.date_format import from_ms, to_ms
from headrace.functions.values import LONG_MAX, LONG_MIN
from headrace.functions.zones import find_zone, first_instant, local_day, wall_clock
from headrace.plan.expressions import Constant, Expr
from headrace.plan.model import Aggregation, Granularity

_GRANULARITIES: tuple[Granularity, ...] = get_args(Granularity)
_FIXED_MS = {"sec": 1000, "min": 60_000, "hour": 3_600_000, "day": 86_400_000}
_WITHIN_A_DAY = ("sec", "min", "hour")
_NAMES: dict[str, Granularity] = {
    **{name + plural: name for name in _GRANULARITIES for plural in ("", "s")},
    "second": "sec",
    "seconds": "sec",
    "minute": "min",
    "minutes": "min",
    "h": "hour",
}
_PART = r"(\d\d|\*\*)"
_DATE = re.compile(rf"\s*(\d{{4}})-{_PART}-{_PART}[ T]{_PART}:{_PART}:{_PART}(?:\.(\d{{1,9}}))? ?(Z|[+-]\d\d:\d\d)?\s*")
_HAS_OFFSET = re.compile(r"(Z|[+-]\d\d:\d\d)\s*$")
_DATE_HINT = "write 'yyyy-MM-dd HH:mm:ss', with an optional offset such as ' +02:00'"


def period_start(time_ms: int, granularity: Granularity, zone: str | None = None) -> int:
    if zone and granularity in _WITHIN_A_DAY:
        # The hour that is repeated when clocks go back is two buckets.
        return time_ms - wall_clock(time_ms * 1000, zone) // 1000 % _FIXED_MS[granularity]
    if zone:
        return _instant_of(_wall_start(time_ms, granularity, zone), zone)
    if granularity in _FIXED_MS:
        return time_ms - time_ms % _FIXED_MS[granularity]
    return _calendar_start(time_ms - time_ms % _FIXED_MS["day"], granularity)


@lru_cache(maxsize=64)
def _calendar_start(day_ms: int, granularity: Granularity) -> int:
    day = from_ms(day_ms)
    return to_ms(day.replace(month=day.month if granularity == "month" else 1, day=1))


def _wall_start(time_ms: int, granularity: Granularity, zone: str) -> int:
    return period_start(local_day(time_ms * 1000, zone) * _FIXED_MS["day"], granularity)


def _instant_of(wall_ms: int, zone: str | None) -> int:
    return first_instant(wall_ms * 1000, zone) // 1000 if zone else wall_ms


def period_end(start_ms: int, granularity: Granularity, zone: str | None = None) -> int:
    if zone and granularity not in _WITHIN_A_DAY:
        return _instant_of(period_end(_wall_start(start_ms, granularity, zone), granularity), zone)
    if granularity in _FIXED_MS:
        return start_ms + _FIXED_MS[granularity]
    days_past_end = 31 if granularity == "month" else 366
    return period_start(start_ms + days_past_end * _FIXED_MS["day"], granularity)


@lru_cache(maxsize=64)
def _read_date(text: str, zone: str | None) -> tuple[int, int, int]:
    """The instant where the date starts, its offset from UTC, and the number of its parts that are `**`."""
    match = _DATE.fullmatch(text)
    parts = match.groups()[:6] if match else ()
    stars = parts.count("**")
    if not match or "**" in parts[: 6 - stars]:
        raise RowError(f"'{text[:40]}' is not a date", _DATE_HINT)
    year, month, day, hour, minute, second = [*map(int, parts[: 6 - stars]), *(1, 1, 0, 0, 0)[5 - stars :]]
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=find_zone(match[8] or zone or "Z"))
    except ValueError as error:
        raise RowError(f"'{text.strip()}' is not a date: {error}", _DATE_HINT) from None
    start_ms = to_ms(moment)
    return start_ms + int((match[7] or "").ljust(3, "0")[:3]), to_ms(moment.replace(tzinfo=UTC)) - start_ms, stars


def instant(value: Any, zone: str | None = None) -> int:
    """Epoch ms, from themselves or from a date's text, which is in `zone` unless it has an offset."""
    if isinstance(value, int):
        return value
    if value is None:
        raise RowError("the time is null")
    start_ms, _, stars = _read_date(value, zone)
    if stars:
        raise RowError(f"'{value}' is a period and not an instant", "`**` is for a `within` of one text")
    return start_ms


def time_range(within: Sequence[Any], zone: str | None = None) -> tuple[int, int]:
    """From its start up to its end, which is left out."""
    if not within:
        return LONG_MIN, LONG_MAX
    if len(within) == 2:
        start_ms, end_ms = (instant(bound, zone) for bound in within)
        if start_ms >= end_ms:
            raise RowError("the start of `within` must come before its end")
        return start_ms, end_ms
    if not isinstance(within[0], str):
        raise RowError("a `within` of one value must be a text", "write two bounds, or '2031-05-** **:**:**'")
    start_ms, offset_ms, stars = _read_date(within[0], zone)
    if zone and not _HAS_OFFSET.search(within[0]):
        return start_ms, period_end(start_ms, _GRANULARITIES[stars], zone)
    return start_ms, period_end(start_ms + offset_ms, _GRANULARITIES[stars]) - offset_ms


def granularity_named(per: Any, aggregation: Aggregation) -> Granularity:
    granularity = _NAMES.get(str(per).strip().lower())
    if granularity is None or granularity not in aggregation.retention_ms:
        raise RowError(
            f"`{aggregation.name}` keeps no buckets per '{str(per)[:40]}'",
            f"it keeps them per {', '.join(aggregation.retention_ms)}",
        )
    return granularity


def check_range(within: Sequence[Expr], per: Expr | None, aggregation: Aggregation) -> None:
    """Raise `ProgramError` for constants that no row could be read with."""
    culprit = per
    try:
        if isinstance(per, Constant):
            granularity_named(per.value, aggregation)
        constants = [bound for bound in within if isinstance(bound, Constant)]
        for culprit in constants if len(within) == 2 else ():
            instant(culprit.value)
        if within and len(constants) == len(within):
            culprit = within[0]
            time_range([bound.value for bound in constants], aggregation.zone)
    except RowError as error:
        raise ProgramError(error.message, error.hint, culprit.span if culprit else None) from None
