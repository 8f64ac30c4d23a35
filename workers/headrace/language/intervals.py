"""The text of an interval, and the units of the calendar."""

import re
from fractions import Fraction
from typing import Final

MICROSECONDS: Final = {
    "microsecond": 1,
    "millisecond": 1000,
    "second": 10**6,
    "minute": 60 * 10**6,
    "hour": 3600 * 10**6,
    "day": 86_400 * 10**6,
    "week": 7 * 86_400 * 10**6,
}
MONTHS: Final = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
_SHORT_NAMES: Final = {
    "us": "microsecond",
    "ms": "millisecond",
    "millisec": "millisecond",
    "s": "second",
    "sec": "second",
    "m": "minute",
    "min": "minute",
    "h": "hour",
    "hr": "hour",
    "d": "day",
    "w": "week",
    "mon": "month",
    "y": "year",
    "yr": "year",
}
_PART: Final = re.compile(
    r"\s*(?:([-+]?\d{1,18}(?:\.\d{1,9})?)\s*([a-z]+)|(-?)(\d{1,9}):(\d\d)(?::(\d\d(?:\.\d{1,6})?))?)"
)


def unit_named(text: str) -> str:
    """In the singular, and written out."""
    name = text.strip().lower()
    return _SHORT_NAMES.get(name) or _SHORT_NAMES.get(name := name.removesuffix("s"), name)


def parse_interval(text: str) -> tuple[int, int]:
    """`1 month 2 hours` or `01:30:00`, as months and microseconds. Raises `ValueError`."""
    months, us, at, text = Fraction(0), Fraction(0), 0, text.lower().strip()
    while at < len(text) and (part := _PART.match(text, at)):
        number, written_unit, sign, hours, minutes, seconds = part.groups("")
        unit = unit_named(written_unit)
        if hours:
            us += int(f"{sign}1") * (int(hours) * 3600 + int(minutes) * 60 + Fraction(seconds or 0)) * 10**6
        elif unit in MONTHS or unit in MICROSECONDS:
            months += Fraction(number) * MONTHS.get(unit, 0)
            us += Fraction(number) * MICROSECONDS.get(unit, 0)
        else:
            break
        at = part.end()
    if not text or at < len(text) or months % 1 or us % 1 or abs(us) + abs(months) >= 2**59:
        raise ValueError("this is not an interval")
    return int(months), int(us)
