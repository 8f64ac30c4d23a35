"""SQL's functions of timestamps, dates and intervals."""

from calendar import monthrange
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Final

from headrace.errors import ProgramError
from headrace.functions import instants
from headrace.functions.conversion import fitted
from headrace.functions.instants import DAY_US, to_datetime
from headrace.functions.registry import Registry, call
from headrace.functions.signature import literal
from headrace.functions.sql import intervals
from headrace.functions.sql.casts import cast
from headrace.functions.zones import first_instant, last_instant, wall_clock
from headrace.language.intervals import MICROSECONDS, MONTHS, unit_named
from headrace.plan.clocks import clock_of, on_clock
from headrace.plan.expressions import Clock, Constant, Expr, Type

TIMES = Registry(
    title="SQL: times",
    doc="A null argument gives null. A date passes as its midnight, and calendar parts are those of UTC. "
    "[types.md](types.md#intervals-and-zones) has the operators.",
    nulls="null",
)

_MINUTE_US: Final = MICROSECONDS["minute"]
# 1970-01-05 was a Monday.
_MONDAY_US: Final = 4 * DAY_US
_PARTS: Final[dict[str, Callable[[datetime], int]]] = {
    "year": lambda at: at.year,
    "quarter": lambda at: (at.month + 2) // 3,
    "month": lambda at: at.month,
    "week": lambda at: at.isocalendar().week,
    "day": lambda at: at.day,
    "microsecond": lambda at: at.second * 10**6 + at.microsecond,
    "dow": lambda at: at.isoweekday() % 7,
    "isodow": lambda at: at.isoweekday(),
    "doy": lambda at: at.timetuple().tm_yday,
    "isoyear": lambda at: at.isocalendar().year,
    "decade": lambda at: at.year // 10,
    "century": lambda at: (at.year + 99) // 100,
    "yearweek": lambda at: at.isocalendar().year * 100 + at.isocalendar().week,
}
_OTHER_NAMES: Final = {
    "weekday": "dow",
    "dayofweek": "dow",
    "dayofyear": "doy",
    "dayofmonth": "day",
    "weekofyear": "week",
}
# The part's length, and that of the next larger part.
_CLOCK_PARTS: Final = {
    "hour": (60 * _MINUTE_US, DAY_US),
    "minute": (_MINUTE_US, 60 * _MINUTE_US),
    "second": (10**6, _MINUTE_US),
    "millisecond": (1000, _MINUTE_US),
}
_UTC_NAMES: Final = ("UTC", "utc", "Etc/UTC", "GMT", "Z")
_INTERVAL_PARTS: Final = {"day": (DAY_US, 2**63), **_CLOCK_PARTS}


def _unit(name: Expr, *known: Any) -> str:
    unit = unit_named(str(literal(name)))
    names = [one for some in known for one in some]
    if (unit := _OTHER_NAMES.get(unit, unit)) not in names:
        raise ProgramError(f"'{literal(name)}' is no part of this", f"use one of {', '.join(names)}", name.span)
    return unit


def _calendar_part(part: Expr, value: Expr) -> Expr:
    unit = _unit(part, ["year", "month", "epoch"], _INTERVAL_PARTS)
    if unit in ("year", "month"):
        place = int(unit == "month")
        return call(unit, lambda by: divmod(abs(by[0]), 12)[place] * (-1 if by[0] < 0 else 1), [value], Type.LONG)

    def length_us(by: Any) -> Any:
        # In SQL's `epoch` a year has 365.25 days, and a month 30.
        return by[1] + (by[0] * 30 * DAY_US + int(by[0] / 12) * 21 * DAY_US // 4) * (unit == "epoch")

    return date_part(part, call(f"length for {unit}", length_us, [value], Type.INTERVAL))


@TIMES.binder("date_part(part constant string, x span) -> long")
@TIMES.binder("date_part(part constant string, at timestamp) -> long")
def date_part(part: Expr, value: Expr) -> Expr:
    """Also written `EXTRACT(part FROM at)`. The parts are `year`, `quarter`, `month`, `week` (ISO), `day`, `hour`,
    `minute`, `second` (whole), `millisecond`, `microsecond`, `dow` (Sunday is 0), `isodow`, `doy`, `isoyear`,
    `yearweek`, `decade` and `century`. `epoch` is a double: the seconds since 1970, or in the interval."""
    if value.type is Type.CALENDAR_INTERVAL:
        return _calendar_part(part, value)
    unit = _unit(part, _INTERVAL_PARTS if value.type is Type.INTERVAL else [*_PARTS, *_CLOCK_PARTS], ["epoch"])
    if unit == "epoch":
        return call("epoch", lambda us: us / 10**6, [value], Type.DOUBLE)
    if value.type is Type.INTERVAL:
        size, larger = _INTERVAL_PARTS[unit]
        return call(unit, lambda us: abs(us) % larger // size * (-1 if us < 0 else 1), [value], Type.LONG)
    if unit in _CLOCK_PARTS:
        size, larger = _CLOCK_PARTS[unit]
        return call(unit, lambda us: us % larger // size, [value], Type.LONG, inline=f"{{0}} % {larger} // {size}")
    read = _PARTS[unit]
    return call(unit, lambda us: read(to_datetime(us)), [value], Type.LONG)


for _name in (*(name for name in _PARTS if name not in ("dow", "doy")), *_CLOCK_PARTS, *_OTHER_NAMES, "epoch"):
    _bind = partial(date_part, Constant(_name, type=Type.STRING))
    _returns = "double" if _name == "epoch" else "long"
    TIMES.binder(f"{_name}(at timestamp) -> {_returns}", f"`date_part('{_name}', at)`.")(_bind)
TIMES.binder("epoch(x interval) -> double", " ")(_bind)


def truncated(unit: str, us: int) -> int:
    if unit in MICROSECONDS:
        return us - (us - _MONDAY_US) % MICROSECONDS[unit]
    return _month_start(_months(us) // MONTHS[unit] * MONTHS[unit])


def _months(us: int) -> int:
    moment = to_datetime(us)
    return moment.year * 12 + moment.month - 1


def _month_start(months: int) -> int:
    return instants.from_date(date(months // 12, months % 12 + 1, 1)) * DAY_US


@TIMES.binder("date_trunc(unit constant string, at timestamp [, zone zone]) -> timestamp")
@TIMES.binder("date_trunc(unit constant string, day date, zone zone) -> timestamp")
@TIMES.binder("date_trunc(unit constant string, day date) -> date")
def date_trunc(name: Expr, value: Expr, zone: Expr | None = None) -> Expr:
    """The start of the `year`, `quarter`, `month`, `week` (Monday), `day`, `hour`, `minute` or `second`. With a zone,
    the instant at which it starts there, and a date is a day there."""
    unit = _unit(name, MICROSECONDS, MONTHS)
    label = f"date_trunc {unit}"
    if value.type is Type.DATE and zone:

        def local_start(days: int, zone_name: str) -> int:
            return first_instant(truncated(unit, days * DAY_US), zone_name)

        return on_clock(call(label, local_start, [value, zone], Type.TIMESTAMP), Clock.INSTANT)
    if value.type is Type.DATE:
        return call(label, lambda days: truncated(unit, days * DAY_US) // DAY_US, [value], Type.DATE)
    if zone is None:
        return call(label, partial(truncated, unit), [value], Type.TIMESTAMP)

    def in_zone(us: int, zone_name: str) -> int:
        local = wall_clock(us, zone_name)
        start = truncated(unit, local)
        # The hour that is repeated when clocks go back is two hours.
        return us - (local - start) if MICROSECONDS.get(unit, DAY_US) < DAY_US else first_instant(start, zone_name)

    return on_clock(call(label, in_zone, [value, zone], Type.TIMESTAMP), Clock.INSTANT)


@TIMES.binder("date_diff(unit constant string, start timestamp, end timestamp) -> long")
def date_diff(name: Expr, *times: Expr) -> Expr:
    """How many starts of that unit lie between them; for weeks, how many whole ones between their days."""
    unit = _unit(name, MICROSECONDS, MONTHS)

    def number(us: int) -> int:
        return _months(us) // MONTHS[unit] if unit in MONTHS else us // min(MICROSECONDS[unit], DAY_US)

    def difference(start: int, end: int) -> int:
        return int((number(end) - number(start)) / 7) if unit == "week" else number(end) - number(start)

    return call(f"date_diff {unit}", difference, times, Type.LONG)


def _age(end_us: int, start_us: int) -> tuple[int, int]:
    if end_us < start_us:
        months, us = _age(start_us, end_us)
        return -months, -us
    months = _months(end_us) - _months(start_us)
    us = end_us - truncated("month", end_us) - (start_us - truncated("month", start_us))
    start = to_datetime(start_us)
    return (months, us) if us >= 0 else (months - 1, us + monthrange(start.year, start.month)[1] * DAY_US)


@TIMES.binder("age(end timestamp, start timestamp) -> interval")
def age(*times: Expr) -> Expr:
    """The years, months, days and time between them. `EXTRACT` reads its parts."""
    return call("age", _age, times, Type.CALENDAR_INTERVAL)


@TIMES.binder("date_sub(unit constant string, start timestamp, end timestamp) -> long")
def whole_units(name: Expr, *times: Expr) -> Expr:
    """How many whole units lie between them."""
    unit = _unit(name, MICROSECONDS, MONTHS)

    def count(start: int, end: int) -> int:
        if end < start:
            return -count(end, start)
        if unit in MICROSECONDS:
            return (end - start) // MICROSECONDS[unit]
        months = _months(end) - _months(start)
        return (months - (intervals.moved(start, (months, 0)) > end)) // MONTHS[unit]

    return call(f"date_sub {unit}", count, times, Type.LONG)


def _units(unit: str, count: Expr) -> Expr:
    return intervals.time_arithmetic("*", intervals.constant(Constant(f"1 {unit}", type=Type.STRING)), count)


@TIMES.binder("dateadd(unit constant string, n long, at timestamp) -> timestamp")
def add_units(name: Expr, count: Expr, value: Expr) -> Expr:
    """`at + INTERVAL (n) unit`."""
    return intervals.time_arithmetic("+", value, _units(_unit(name, MICROSECONDS, MONTHS), count))


for _name in ("year", "month", "week", "day", "hour", "minute", "second", "millisecond"):
    TIMES.binder(f"to_{_name}s(n long) -> interval", f"`INTERVAL (n) {_name.upper()}`.")(partial(_units, _name))


@TIMES.function("time_bucket(size interval, at timestamp [, origin timestamp]) -> timestamp")
@TIMES.function("date_bin(size interval, at timestamp, origin timestamp) -> timestamp", "As `time_bucket`.")
def time_bucket(size_us: int, us: int, origin_us: int = 10_959 * DAY_US) -> int:
    """The start of the bucket that holds `at`. Buckets count from `origin`, or from Monday 2000-01-03."""
    if size_us <= 0:
        raise ValueError("the size must be above zero")
    return instants.checked_timestamp(us - (us - origin_us) % size_us)


@TIMES.binder("time_bucket(size months, at timestamp) -> timestamp")
def month_bucket(months: Expr, at: Expr) -> Expr:
    """Buckets of whole months count from January 2000."""

    def start(size: Any, us: int) -> int:
        if size[0] <= 0 or size[1]:
            raise ValueError("the size must be above zero, and can't mix months with shorter units")
        month = _months(us)
        return _month_start(month - (month - 2000 * 12) % size[0])

    return call("time_bucket of months", start, [months, at], Type.TIMESTAMP)


@TIMES.binder("timezone(zone zone, at timestamp) -> timestamp")
def at_time_zone(zone: Expr, value: Expr) -> Expr:
    """Also written `at AT TIME ZONE zone`. Of an instant, what clocks in the zone show. Of a wall-clock time, the
    instant at which they show it. [types.md](types.md#instants-and-wall-clock-times) says which is which."""
    clock, is_utc = clock_of(value), literal(zone) in _UTC_NAMES
    if clock is Clock.MIXED:
        message = "this time is from a struct that holds both instants and wall-clock times"
        raise ProgramError(message, "say which it is, with `::timestamptz` or `::timestamp`", value.span)
    if clock in (Clock.WALL, Clock.UTC_WALL):
        if literal(zone) != "UTC":
            value = call("instant", last_instant, [value, zone], Type.TIMESTAMP)
        elif clock is Clock.WALL:
            value = call("instant", int, [value], Type.TIMESTAMP)
        return on_clock(value, Clock.INSTANT)
    shown = value if literal(zone) == "UTC" else call("wall clock", wall_clock, [value, zone], Type.TIMESTAMP)
    if is_utc and clock is Clock.UNSTATED:
        # Of a `timestamp` column, SQL asks for local time with `AT TIME ZONE 'UTC' AT TIME ZONE zone`.
        return on_clock(shown, Clock.INSTANT)
    return on_clock(shown, Clock.UTC_WALL if shown is value else Clock.WALL)


@TIMES.function("make_timestamp(year long, month long, day long, hour long, minute long, second number) -> timestamp")
def make_timestamp(year: int, month: int, day: int, hour: int, minute: int, second: float) -> int:
    """That time, in UTC."""
    if not 0 <= second < 60:
        raise ValueError("the seconds must be from 0 up to 60")
    return instants.from_datetime(datetime(year, month, day, hour, minute, tzinfo=UTC)) + round(second * 10**6)


@TIMES.function("last_day(at timestamp) -> date")
def last_day(us: int) -> int:
    """The last day of its month."""
    day = to_datetime(us).date()
    return instants.from_date(day.replace(day=monthrange(day.year, day.month)[1]))


@TIMES.binder("interval(text constant string) -> interval")
def interval(text: Expr) -> Expr:
    """Written `INTERVAL '1 day 2 hours'`, `INTERVAL '5' MINUTE` or `INTERVAL (n) DAY`."""
    return replace(intervals.constant(text), span=text.span)


TIMES.function("now() -> timestamp", "The wall clock.", clock=True)(lambda now_ms: now_ms * 1000)
TIMES.function("today() -> date", "The wall clock's day.", clock=True)(lambda now_ms: now_ms * 1000 // DAY_US)
TIMES.function("make_date(year long, month long, day long) -> date", "That day.")(
    lambda *parts: instants.from_date(date(*parts))
)
TIMES.function("to_timestamp(seconds number) -> timestamp", "From seconds since 1970, or from text.")(
    lambda seconds: instants.checked_timestamp(round(seconds * 10**6))
)
TIMES.function("epoch_ms(at timestamp) -> long", "To milliseconds since 1970, or from them.")(lambda us: us // 1000)
TIMES.function("epoch_ms(ms long) -> timestamp", " ")(lambda ms: instants.checked_timestamp(ms * 1000))
TIMES.function("epoch_us(at timestamp) -> long", "To microseconds since 1970.")(int)
TIMES.function("epoch_ns(at timestamp) -> long", "To nanoseconds since 1970.")(lambda us: fitted(Type.LONG, us * 1000))
TIMES.binder("date(x any) -> date", "`CAST(x AS date)`.")(lambda value: cast(value, Type.DATE))
TIMES.binder("date_add(at any, by any) -> any", "`at + by`.")(partial(intervals.time_arithmetic, "+"))
TIMES.binder("date_add(unit constant string, n long, at timestamp) -> timestamp", "Or as `dateadd`.")(add_units)
TIMES.aliases = {
    "date_part": ("datepart",),
    "date_trunc": ("datetrunc",),
    "date_diff": ("datediff",),
    "now": ("current_timestamp",),
    "today": ("current_date",),
}
