"""Timestamps and dates, which a row holds as microseconds and days since 1970. Bad input raises `ValueError`."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Final

DAY_US: Final = 86_400_000_000
MIN_DAY, MAX_DAY = -719_162, 2_932_896
MIN_US, MAX_US = MIN_DAY * DAY_US, (MAX_DAY + 1) * DAY_US - 1

_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH: Final = _EPOCH.replace(tzinfo=None)
_EPOCH_ORDINAL: Final = _EPOCH.toordinal()
_MICROSECOND: Final = timedelta(microseconds=1)
_DATE: Final = re.compile(r"(\d{4}-\d\d-\d\d)(?:Z|[+-](?:0\d|1[0-8]):[0-5]\d)?", re.ASCII)
_USUAL_TIMESTAMP: Final = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,6})?Z", re.ASCII)
_SECONDS: Final = [f":{second:02}" for second in range(60)]
_MOST_SECOND_TEXTS: Final = 4096
# Java prints a zone's name at the end. An offset before it already settles the instant.
_TIMESTAMP: Final = re.compile(
    r"""(\d{4}-\d\d-\d\d)
    (?: [T ] (\d\d:\d\d (?: :\d\d (?:[.,]\d{1,6}+ (\d*+))? )?)
        [ ]? (Z|UTC|[+-]\d\d(?::?[0-5]\d(?::[0-5]\d)?)?)? (?:\[([\w/+:-]+)\])? )?""",
    re.ASCII | re.VERBOSE | re.IGNORECASE,
)


def parse_timestamp(text: str, find_zone: Callable[[str], tzinfo] | None = None) -> int:
    """ISO 8601. With no zone it is UTC, and with no time it is midnight. A zone's name alone takes `find_zone`."""
    if _USUAL_TIMESTAMP.fullmatch(text):
        return (datetime.fromisoformat(text) - _EPOCH) // _MICROSECOND
    match = _TIMESTAMP.fullmatch(text.strip())
    if match is None:
        raise ValueError("it is not a time such as 2026-03-01T09:30:00Z")
    day, time, beyond, zone, zone_name = match.groups("")
    if beyond.strip("0"):
        raise ValueError("it is finer than a microsecond")
    offset = zone if zone[:1] in ("+", "-") else ""
    moment = datetime.fromisoformat(f"{day}T{time or '00:00'}{offset}")
    if zone_name and not zone:
        if find_zone is None:
            raise ValueError("it needs an offset, such as +01:00, before its zone")
        if is_unsettled(moment := moment.replace(tzinfo=find_zone(zone_name))):
            raise ValueError("clocks change then, so that time comes twice or never: write its offset, such as +01:00")
    return from_datetime(moment)


def is_unsettled(local: datetime) -> bool:
    """Whether the clocks of its zone show that time twice, or skip it."""
    return local.utcoffset() != local.replace(fold=1 - local.fold).utcoffset()


class _SecondTexts(dict[int, str]):
    def __missing__(self, seconds: int) -> str:
        if len(self) >= _MOST_SECOND_TEXTS:
            self.clear()
        text = self[seconds] = _minute_text(seconds // 60) + _SECONDS[seconds % 60]
        return text


class _FractionTexts(dict[int, str]):
    def __missing__(self, us: int) -> str:
        return f".{us:06}Z"


# The two halves of a timestamp's text, which generated code can look up with no call.
SECOND_TEXTS: Final = _SecondTexts()
FRACTION_TEXTS: Final = _FractionTexts({0: "Z"} | {ms * 1000: f".{ms:03}Z" for ms in range(1, 1000)})


def timestamp_text(us: int) -> str:
    """ISO 8601 in UTC, with no fraction of a second, or one of 3 or 6 digits."""
    return SECOND_TEXTS[us // 1_000_000] + FRACTION_TEXTS[us % 1_000_000]


@lru_cache(maxsize=4096)
def _minute_text(minutes: int) -> str:
    return (_NAIVE_EPOCH + timedelta(minutes=minutes)).isoformat(timespec="minutes")


def from_datetime(moment: datetime) -> int:
    """One with no zone is in UTC."""
    return checked_timestamp((moment - (_NAIVE_EPOCH if moment.utcoffset() is None else _EPOCH)) // _MICROSECOND)


def to_datetime(us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=us)


def checked_timestamp(us: int) -> int:
    if not MIN_US <= us <= MAX_US:
        raise ValueError("it is outside the years 1 to 9999")
    return us


def interval_text(interval: int | Sequence[int]) -> str:
    """As PostgreSQL and DuckDB print it: `1 day 02:30:00`."""
    months, us = (0, interval) if isinstance(interval, int) else interval
    sign = "-" if us < 0 else ""
    days, rest = divmod(abs(us), DAY_US)
    years = int(months / 12)
    counts = ((years, "year"), (months - 12 * years, "month"), (-days if sign else days, "day"))
    parts = [f"{count} {unit}{'s' * (abs(count) != 1)}" for count, unit in counts if count]
    clock = (_NAIVE_EPOCH + timedelta(microseconds=rest)).time().isoformat()
    return " ".join([*parts, sign + (clock.rstrip("0") if "." in clock else clock)] if rest or not parts else parts)


def parse_date(text: str) -> int:
    """The day as it is written, whatever offset follows it."""
    if not (match := _DATE.fullmatch(text.strip())):
        raise ValueError("it is not a date such as 2026-03-01")
    return from_date(date.fromisoformat(match[1]))


@lru_cache(maxsize=4096)
def date_text(days: int) -> str:
    return to_date(days).isoformat()


def from_date(day: date) -> int:
    return day.toordinal() - _EPOCH_ORDINAL


def to_date(days: int) -> date:
    return date.fromordinal(days + _EPOCH_ORDINAL)
