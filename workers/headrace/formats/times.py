"""Event times, as epoch milliseconds or as dates the way people write them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, Final, Literal

from headrace.formats.fields import shown
from headrace.formats.records import BadRecord

DateOrder = Literal["dmy", "mdy"]

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
# The end of the year 9999. Microseconds mistaken for milliseconds land beyond it.
LAST_MS: Final = 253_402_300_799_999

_HINT = "write epoch milliseconds, or ISO 8601 such as 2026-03-01T09:30:00Z"
_DIGITS = re.compile(r"-?[0-9]{1,20}")
_NUMERIC_DATE = re.compile(r"(?<![0-9])[0-9]{1,2}[./-] ?[0-9]{1,2}[./-] ?[0-9]{2}")
_YEAR_FIRST = re.compile(r"[0-9]{4}[./-]")
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-][0-9])")


class AmbiguousDate(BadRecord):
    """Such as 01/02/2026."""


def epoch_ms(moment: datetime, zone: tzinfo = UTC) -> int:
    """A moment with no zone of its own is in `zone`, never in the machine's."""
    return (moment.replace(tzinfo=moment.tzinfo or zone) - EPOCH) // timedelta(milliseconds=1)


def event_time_ms(value: Any, order: DateOrder | None = None, zone: tzinfo = UTC) -> int:
    if isinstance(value, str):
        text = value.strip()
        value = int(text) if _DIGITS.fullmatch(text) else epoch_ms(_moment(text, order), zone)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int:
        raise BadRecord("bad-time", f"{shown(value)} is not a time", _HINT)
    if not 0 <= value <= LAST_MS:
        raise BadRecord("bad-time", f"the time {shown(value)} is not within the years 1970 to 9999", _HINT)
    return value


def _moment(text: str, order: DateOrder | None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if not _NUMERIC_DATE.search(text) or _YEAR_FIRST.match(text):
        return _spelled(text, day_first=False)
    if order is None:
        moment = _spelled(text, day_first=False)
        if moment != _spelled(text, day_first=True):
            hint = "write it as ISO 8601 or, for a file, pass --date-order dmy or mdy"
            raise AmbiguousDate("bad-time", f"the date {shown(text)} could be day first or month first", hint)
        return moment
    moment = _spelled(text, day_first=order == "dmy")
    # dateutil swaps day and month rather than fail.
    if int(re.findall("[0-9]+", _NUMERIC_DATE.findall(text)[0])[0]) != (moment.day if order == "dmy" else moment.month):
        raise BadRecord("bad-time", f"the date {shown(text)} is not in the order {order}", _HINT)
    return moment


def _spelled(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    if len(text) <= 80:
        # dateutil reads GMT+2 as POSIX does: two hours *behind*.
        plain = _NAMED_OFFSET.sub("", text)
        try:
            # It also fills what is left out from a default, which two different defaults bring to light.
            first, second = (
                parser.parse(plain, default=default, dayfirst=day_first, tzinfos=_zone)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
            )
            if first == second:
                return first
        except (ValueError, OverflowError):
            pass
    raise BadRecord("bad-time", f"{shown(text)} is not a time", _HINT)


def _zone(name: str | None, offset_s: int | None) -> Any:
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s))
    if name:
        raise BadRecord("bad-time", f"the zone name {name} has no single meaning", "write an offset such as +01:00")
    return None
