"""Event times, as numbers since 1970 or as dates the way people write them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any, Final, Literal, NamedTuple

from headrace.formats.fields import shown
from headrace.formats.records import BadRecord
from headrace.formats.scalars import DAY_IN_DIGITS, Converter
from headrace.functions.instants import from_date, from_datetime, is_unsettled
from headrace.functions.zones import find_zone
from headrace.plan.expressions import Field, Type
from headrace.plan.model import Source

DateOrder = Literal["dmy", "mdy"]

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
# The end of the year 9999.
LAST_MS: Final = 253_402_300_799_999
NANOSECONDS_IN: Final = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
# The numbers that are milliseconds beyond doubt: the years 1977 to 2286.
PLAIN_MS: Final = range(220_000_000_000, 10**13)
# The digits of a fraction that Python's parsers would drop.
BEYOND_MICROSECONDS: Final = re.compile(r"[.,][0-9]{6}0*+[1-9]")

_YEAR_1980_S: Final = 315_532_800
_HINT = "write epoch milliseconds, or ISO 8601 such as 2026-03-01T09:30:00Z"
_UNIT_HINT = "say which with the source's `time.unit` or, for a file, with --time-unit"
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,9})?")
# 20260314, with or without 0930 or 093000 after it.
_DATE_IN_DIGITS = re.compile(DAY_IN_DIGITS + "([0-9]{4}|[0-9]{6})?")
_NUMERIC_DATE = re.compile(r"(?<![0-9])[0-9]{1,2}[./-] ?[0-9]{1,2}[./-] ?[0-9]{2}")
_YEAR_FIRST = re.compile(r"[0-9]{4}[./-]")
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-][0-9])")
_JAVA_ZONE = re.compile(r"(.{1,80})\[([\w/+:-]{1,60})\]")
# Both libraries would take the 30 of 09.30 for a fraction.
_DOTTED_TIME = re.compile(r"(?<=[0-9][T ])([0-9]{1,2})\.([0-9]{2})(?:\.([0-9]{2}))?(?= |$)")

# What the libraries misread, and why it is in doubt.
_IN_DOUBT = {
    re.compile(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(\+|-[0-9]{2}:[0-9]{2}$)"): "an offset or a time of day after its date",
    re.compile(r"^[^:]*[0-9][T _][0-9]{1,2}-[0-9]{2}(-[^:]*)?$"): "an offset or minutes after its hour",
    re.compile(r"(?<![0-9:])[0-9]{1,2}:[0-9]{2}[.,][0-9]+(?![0-9./])"): "seconds or a fraction after its minutes",
}


class AmbiguousDate(BadRecord):
    """Such as 01/02/2026."""


class _NotATime(BadRecord):
    """Text that is no date in any spelling."""


@dataclass(frozen=True)
class TimeReader:
    """Turns a value into epoch milliseconds. Its fields settle what the value can't say about itself."""

    order: DateOrder | None = None
    zone: tzinfo = UTC
    # A key of NANOSECONDS_IN. Without one, a number's size tells.
    unit: str | None = None

    def __call__(self, value: Any) -> int:
        if type(value) is int and value in PLAIN_MS and self.unit is None:
            return value
        if isinstance(value, str) and not _NUMBER.fullmatch(text := value.strip()):
            time_ms = epoch_ms(moment(text, self.order), self.zone)
        elif type(value) in (int, float, str, Decimal) and (number := Decimal(str(value))).is_finite():
            unit = self.unit or _unit_of(number)
            time_ms = int(min(number, Decimal(10**20)) * NANOSECONDS_IN[unit]) // 10**6 if number >= 0 else -1
        else:
            raise BadRecord("bad-time", f"{shown(value)} is not a time", _HINT)
        if not 0 <= time_ms <= LAST_MS:
            raise BadRecord("bad-time", f"the time {shown(value)} is not within the years 1970 to 9999", _HINT)
        return time_ms


event_time_ms: Final = TimeReader()


def time_reader(source: Source, fields: Sequence[Field], given: TimeReader = event_time_ms) -> Callable[[Any], int]:
    """Reads the field that the source's `time=` names."""
    kind = None if source.time is None else fields[source.time].type
    if kind is Type.DATE:
        in_ms = TimeReader(unit="milliseconds")
        return lambda days: in_ms(None if days is None else days * 86_400_000)
    if kind is Type.TIMESTAMP:
        in_us = TimeReader(given.order, given.zone, "microseconds")
        return lambda us: us // 1000 if type(us) is int and 0 <= us <= LAST_MS * 1000 else in_us(us)
    return TimeReader(given.order, given.zone, source.options.get("time.unit", given.unit))


def with_written_times(field: Field, convert: Converter, reader: TimeReader) -> Converter:
    """For a file, whose `date` and `timestamp` fields may be spelled as its events' times are."""
    if field.type not in (Type.DATE, Type.TIMESTAMP):
        return convert
    is_zoned = field.type is Type.TIMESTAMP and reader.zone is not UTC

    def read(value: Any) -> Any:
        try:
            held = convert(value)
        except BadRecord:
            if (held := _held(field, value, reader)) is None:
                raise
            return held
        return placed if is_zoned and (placed := _held(field, value, reader)) is not None else held

    return read


def _held(field: Field, value: Any, reader: TimeReader) -> int | None:
    """As a row holds it. None for what is no date, and for what the field could hold only in part."""
    if not isinstance(value, str) or _NUMBER.fullmatch(text := value.strip()) or BEYOND_MICROSECONDS.search(text):
        return None
    try:
        written = moment(text, reader.order)
        # The century of an event is this one, but that of a birthday may not be.
        if f"{written.year:04}" not in text:
            raise BadRecord("bad-time", f"the date {shown(text)} has no century", "write its year with four digits")
        if field.type is Type.DATE:
            return from_date(written.date()) if written.time() == time() else None
        return from_datetime(written if written.tzinfo else _in_zone(written, reader.zone))
    except _NotATime:
        return None
    except BadRecord as error:
        raise type(error)(error.cause, f"`{field.name}`: {error.message}", error.hint) from None
    except ValueError:
        return None


class PlainTimes(NamedTuple):
    """The values of a time field that need no more reading than a division."""

    values: range
    units_a_ms: int


def plain_times(source: Source, fields: Sequence[Field]) -> PlainTimes | None:
    kind = None if source.time is None else fields[source.time].type
    if kind is Type.TIMESTAMP:
        return PlainTimes(range(LAST_MS * 1000), 1000)
    return PlainTimes(PLAIN_MS, 1) if kind is Type.LONG and "time.unit" not in source.options else None


def _unit_of(number: Decimal) -> str:
    if _DATE_IN_DIGITS.fullmatch(str(number)):
        hint = f"write a date as ISO 8601, such as 2026-03-01T09:30:00Z, or {_UNIT_HINT}"
        raise BadRecord("bad-time", f"the time {number} could be a date or milliseconds", hint)
    if _YEAR_1980_S <= number < 10**9:
        raise BadRecord("bad-time", f"the time {number} could be seconds or milliseconds", _UNIT_HINT)
    for unit, per_second in ("seconds", 1), ("microseconds", 10**6), ("nanoseconds", 10**9):
        if _YEAR_1980_S * per_second <= number < 10**10 * per_second:
            return unit
    if number < PLAIN_MS.start and number != number.to_integral_value():
        raise BadRecord("bad-time", f"{number} is not a time", _HINT)
    return "milliseconds"


def epoch_ms(moment: datetime, zone: tzinfo = UTC) -> int:
    """A moment with no zone of its own is in `zone`, never in the machine's."""
    return ((moment if moment.tzinfo else _in_zone(moment, zone)) - EPOCH) // timedelta(milliseconds=1)


def _in_zone(moment: datetime, zone: tzinfo) -> datetime:
    placed = moment.replace(tzinfo=zone)
    if zone is not UTC and is_unsettled(placed):
        message = f"clocks change at {moment} in {zone}, so that time comes twice or never"
        raise BadRecord("bad-time", message, "write its offset, such as +01:00")
    return placed


def moment(text: str, order: DateOrder | None) -> datetime:
    """A date and time as people write it. It has a zone only if the text has one."""
    if not (zoned := _JAVA_ZONE.fullmatch(text)):
        return _written(text, order)
    if (written := _written(zoned[1], order)).tzinfo:
        return written
    try:
        return _in_zone(written, find_zone(zoned[2]))
    except ValueError as error:
        raise BadRecord("bad-time", str(error), _HINT) from None


def _written(text: str, order: DateOrder | None) -> datetime:
    # The usual form, with seconds, is spared these searches.
    if text[13:17:3] != "::":
        if "." in text and ":" not in text:
            text = _DOTTED_TIME.sub(lambda found: ":".join(filter(None, found.groups())), text)
        for form, doubt in _IN_DOUBT.items():
            if form.search(text):
                raise BadRecord("bad-time", f"the time {shown(text)} could have {doubt}", _HINT)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if _YEAR_FIRST.match(text):
        return _spelled(text, day_first=False)
    is_numeric = _NUMERIC_DATE.search(text)
    read = _spelled(text, day_first=order == "dmy")
    if order is None:
        hint = "write it as ISO 8601 or, for a file, pass --date-order dmy or mdy"
        if read != _spelled(text, day_first=False, year_first=True):
            raise AmbiguousDate("bad-time", f"the date {shown(text)} could have its year first or last", hint)
        if is_numeric and read != _spelled(text, day_first=True):
            raise AmbiguousDate("bad-time", f"the date {shown(text)} could be day first or month first", hint)
    # dateutil swaps day and month rather than fail.
    elif is_numeric and int(re.findall("[0-9]+", is_numeric[0])[0]) != (read.day if order == "dmy" else read.month):
        raise BadRecord("bad-time", f"the date {shown(text)} is not in the order {order}", _HINT)
    return read


def _spelled(text: str, day_first: bool, year_first: bool = False) -> datetime:
    from dateutil import parser

    if len(text) <= 80:
        # dateutil reads GMT+2 as POSIX does: two hours *behind*.
        plain = _NAMED_OFFSET.sub("", text)
        try:
            # It also fills what is left out from a default, which two different defaults bring to light.
            first, second = (
                parser.parse(plain, default=default, dayfirst=day_first, yearfirst=year_first, tzinfos=_zone)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
            )
            if first == second:
                return first
        except (ValueError, OverflowError):
            pass
    raise _NotATime("bad-time", f"{shown(text)} is not a time", _HINT)


def _zone(name: str | None, offset_s: int | None) -> Any:
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s))
    if name:
        raise BadRecord("bad-time", f"the zone name {name} has no single meaning", "write an offset such as +01:00")
    return None
