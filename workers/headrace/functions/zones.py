"""Time zones by the names that Java knows."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache

OFFSET = r"(?:GMT|UTC)?([+-])(\d{1,2}?)(?::?([0-5]\d))?(?!\d)"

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
