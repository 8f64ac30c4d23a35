"""Time zones by the names that Java knows."""

import re
from datetime import UTC, date, timedelta, timezone, tzinfo
from functools import lru_cache

from headrace.functions.instants import DAY_US, from_date, from_datetime, to_datetime

OFFSET = r"(?:GMT|UTC)?([+-])(\d{1,2}?)(?::?([0-5]\d))?(?!\d)"

_LAST_DAY = from_date(date.max)
_SHORT_NAMES = {
    "AET": "Australia/Sydney",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "ECT": "Europe/Paris",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "PST": "America/Los_Angeles",
}


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo:
    """Raises ValueError for an unknown name."""
    if name in ("Z", "UTC", "GMT"):
        return UTC
    if offset := re.fullmatch(OFFSET, name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    from importlib.resources import files
    from zoneinfo import ZoneInfo

    # From the package and not the host, so that all workers agree and `localtime` names nothing.
    key = _SHORT_NAMES.get(name, name)
    if re.fullmatch(r"[\w+-]{1,40}(/[\w+-]{1,40}){0,2}", key):
        path = files("tzdata").joinpath(f"zoneinfo/{key}")
        if path.is_file():
            with path.open("rb") as file:
                return ZoneInfo.from_file(file, key)
    raise ValueError(f"there is no time zone `{name[:60]}`")


def wall_clock(us: int, name: str) -> int:
    """What clocks in the zone show at an instant, as if that were a time in UTC. Both are in microseconds."""
    return from_datetime(to_datetime(us).astimezone(find_zone(name)).replace(tzinfo=None))


def first_instant(wall_us: int, name: str) -> int:
    """When the zone's clocks first show this. A time that they skip is read by the offset before the skip."""
    return from_datetime(to_datetime(wall_us).replace(tzinfo=find_zone(name)))


def last_instant(wall_us: int, name: str) -> int:
    """As `first_instant`, but the second time where clocks show it twice, as PostgreSQL and DuckDB choose."""
    second = from_datetime(to_datetime(wall_us).replace(tzinfo=find_zone(name), fold=1))
    return max(first_instant(wall_us, name), second)


def local_day(us: int, name: str) -> int:
    """The zone's day that holds an instant, in days since 1970. A day lasts from its first midnight to the next day's.

    Where clocks go back across midnight they show the day before again, but that has ended.
    """
    day = wall_clock(us, name) // DAY_US
    if us < first_instant(day * DAY_US, name):
        return day - 1
    return day + (day < _LAST_DAY and us >= first_instant((day + 1) * DAY_US, name))
