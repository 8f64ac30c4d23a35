"""The date patterns of Java's `SimpleDateFormat`, always in English."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache

from headrace.errors import RowError
from headrace.functions.zones import find_zone

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_MAX_PATTERN_CHARS = 200
_TOKEN = re.compile(r"(?P<field>([a-zA-Z])\2*)|'(?P<quoted>(?:[^']|'')*+)'|[^']", re.DOTALL)
_ZONE = r"(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?|[A-Za-z_]++(?:/[A-Za-z_]++)*+"
# In a date's text an abbreviation states the offset, whatever the season.
_ABBREVIATIONS = {
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
}


def from_ms(epoch_ms: int) -> datetime:
    try:
        return _EPOCH + epoch_ms * _MILLISECOND
    except OverflowError:
        raise RowError(f"{epoch_ms} ms is outside the years 1 to 9999") from None


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def american_week(day: date) -> tuple[int, int]:
    """The year and number of a week that starts on Sunday, where week 1 holds 1 January."""
    saturday = day + timedelta(days=6 - day.isoweekday() % 7)
    return saturday.year, (saturday.timetuple().tm_yday + 6) // 7


_NUMBERS: dict[str, Callable[[datetime], int]] = {
    "y": lambda at: at.year,
    "Y": lambda at: american_week(at)[0],
    "M": lambda at: at.month,
    "L": lambda at: at.month,
    "w": lambda at: american_week(at)[1],
    "W": lambda at: (at.day + at.replace(day=1).isoweekday() % 7 + 6) // 7,
    "D": lambda at: at.timetuple().tm_yday,
    "d": lambda at: at.day,
    "F": lambda at: (at.day + 6) // 7,
    "u": lambda at: at.isoweekday(),
    "H": lambda at: at.hour,
    "k": lambda at: at.hour or 24,
    "K": lambda at: at.hour % 12,
    "h": lambda at: at.hour % 12 or 12,
    "m": lambda at: at.minute,
    "s": lambda at: at.second,
    "S": lambda at: at.microsecond // 1000,
}


def _is_number(field: str) -> bool:
    return field[:1] in _NUMBERS and not (field[0] in "ML" and len(field) > 2)


def _offset(field: str, at: datetime) -> str:
    digits = at.strftime("%z")[:5]
    if field[0] == "X" and not at.utcoffset():
        return "Z"
    return {"X": digits[:3], "XXX": f"{digits[:3]}:{digits[3:]}", "ZZ": f"{digits[:3]}:{digits[3:]}"}.get(field, digits)


def _writer(field: str) -> Callable[[datetime], str]:
    letter, width = field[0], len(field)
    if _is_number(field):
        number = _NUMBERS[letter]
        if field in ("yy", "YY"):
            return lambda at: f"{number(at) % 100:02}"
        return lambda at: str(number(at)).zfill(width)
    shown = 3 if width < 4 else None
    writers: dict[str, Callable[[datetime], str]] = {
        "M": lambda at: MONTHS[at.month - 1][:shown],
        "L": lambda at: MONTHS[at.month - 1][:shown],
        "E": lambda at: WEEKDAYS[at.weekday()][:shown],
        "a": lambda at: "AM" if at.hour < 12 else "PM",
        "G": lambda at: "AD",
        "z": lambda at: at.tzname() or "",
        "Z": lambda at: _offset(field, at),
        "X": lambda at: _offset(field, at),
    }
    if letter not in writers:
        raise ValueError(f"`{letter}` means nothing in a date pattern; put text in single quotes")
    return writers[letter]


def _reader(field: str, following: str) -> str:
    if _is_number(field):
        # Only the width tells where one number ends if another follows at once.
        return rf"(\d{{{len(field)}}})" if _is_number(following) else r"(\d{1,9}+)"
    names = {"M": MONTHS, "L": MONTHS, "E": WEEKDAYS, "a": ["AM", "PM"], "G": ["AD"]}.get(field[0])
    return f"({'|'.join(names + [name[:3] for name in names]) if names else _ZONE})"


class DateFormat:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > _MAX_PATTERN_CHARS:
            raise ValueError(f"a date pattern may have {_MAX_PATTERN_CHARS} characters at most")
        if pattern.count("'") % 2:
            raise ValueError("a quote in the date pattern is not closed")
        self._pattern = pattern
        tokens = list(_TOKEN.finditer(pattern))
        self._fields = [token["field"] for token in tokens if token["field"]]
        self._parts: list[str | Callable[[datetime], str]] = []
        readers = []
        for token, following in zip(tokens, [*(token["field"] for token in tokens[1:]), None], strict=False):
            if token["field"]:
                self._parts.append(_writer(token["field"]))
                readers.append(_reader(token["field"], following or ""))
            else:
                text = token[0] if token["quoted"] is None else token["quoted"].replace("''", "'") or "'"
                self._parts.append(text)
                readers.append(re.escape(text))
        self._match = re.compile("".join(readers), re.IGNORECASE | re.ASCII).match

    def write(self, moment: datetime) -> str:
        return "".join([part if isinstance(part, str) else part(moment) for part in self._parts])

    def read(self, text: str, zone: tzinfo = UTC) -> datetime:
        """The moment, in UTC. As in Java, text that follows the date is ignored."""
        match = self._match(text)
        if not match:
            raise RowError(f"the text does not fit the date pattern `{self._pattern}`")
        found = {"y": 1970, "M": 1, "d": 1, "D": 1, "H": 0, "m": 0, "s": 0, "S": 0, "a": 0}
        for field, written in zip(self._fields, match.groups(), strict=True):
            letter = {"Y": "y", "L": "M", "K": "h"}.get(field[0], field[0])
            if letter == "y" and len(field) <= 2 and len(written) == 2:
                found["y"] = 1950 + (int(written) - 50) % 100
            elif letter == "S" and len(written) > 3:
                found["S"] = int(written[:3])
            elif _is_number(field):
                found[letter] = int(written)
            elif letter == "M":
                found["M"] = 1 + [name[:3] for name in MONTHS].index(written[:3].title())
            elif letter == "a":
                found["a"] = 12 * (written.upper() == "PM")
            elif letter in "zZX":
                zone = find_zone(f"{_ABBREVIATIONS[written]:+}" if written in _ABBREVIATIONS else written)
        hour = found["k"] % 24 if "k" in found else found["H"]
        if "h" in found:
            hour = found["h"] if found["h"] > 12 else found["h"] % 12 + found["a"]
        try:
            moment = datetime(found["y"], found["M"], found["d"], hour, found["m"], found["s"], found["S"] * 1000, zone)
            return (moment + timedelta(days=found["D"] - 1)).astimezone(UTC)
        except (ValueError, OverflowError) as error:
            raise RowError(f"there is no such date: {error}") from None


# Raises ValueError for a faulty pattern.
compile_format = lru_cache(maxsize=256)(DateFormat)
