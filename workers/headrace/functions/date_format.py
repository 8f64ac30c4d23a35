"""The date patterns of Java's `SimpleDateFormat`, with the commonest letters of `java.time`, always in English."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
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
    if letter == "S":
        return lambda at: f"{at.microsecond:06}".ljust(width, "0")[:width]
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
        "x": lambda at: _offset("ZZ" if width > 2 else "Z", at),
        "V": lambda at: str(at.tzinfo),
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


def _as_meant(field: str, letters: set[str]) -> str:
    """`uuuu` is the year in `java.time`, and the year of a week is meant only beside a week's number."""
    is_year = field.startswith("uu") or (field[0] == "Y" and "w" not in letters)
    return "y" * len(field) if is_year else field


def _refuse_mix_ups(fields: list[str]) -> None:
    letters = "".join(field[0] for field in fields)
    if re.search("ymd|dmy|mdy", letters) and "M" not in letters:
        raise ValueError("`mm` is minutes in a date pattern; the month is `MM`")
    if re.search("[Hh]Ms|[Hh]M$", letters):
        raise ValueError("`MM` is the month in a date pattern; minutes are `mm`")
    if "D" in letters and "M" in letters and "d" not in letters:
        raise ValueError("`DD` is the day of the year in a date pattern; the day of the month is `dd`")
    if "mS" in letters:
        raise ValueError("`SS` is a fraction of a second in a date pattern; seconds are `ss`")


class DateFormat:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > _MAX_PATTERN_CHARS:
            raise ValueError(f"a date pattern may have {_MAX_PATTERN_CHARS} characters at most")
        if pattern.count("'") % 2:
            raise ValueError("a quote in the date pattern is not closed")
        self._pattern = pattern
        tokens = list(_TOKEN.finditer(pattern))
        letters = {token["field"][0] for token in tokens if token["field"]}
        self._fields = [_as_meant(token["field"], letters) for token in tokens if token["field"]]
        _refuse_mix_ups(self._fields)
        self._has_fraction = bool(re.search("[.,]'?S", pattern))
        self._parts: list[str | Callable[[datetime], str]] = []
        readers = []
        for token, following in zip(tokens, [*(token["field"] for token in tokens[1:]), None], strict=False):
            if token["field"]:
                self._parts.append(_writer(_as_meant(token["field"], letters)))
                readers.append(_reader(token["field"], following or ""))
            else:
                text = token[0] if token["quoted"] is None else token["quoted"].replace("''", "'") or "'"
                self._parts.append(text)
                readers.append(re.escape(text))
        self._match = re.compile("".join(readers), re.IGNORECASE | re.ASCII).match

    def write(self, moment: datetime) -> str:
        return "".join([part if isinstance(part, str) else part(moment) for part in self._parts])

    def read(self, text: str, zone: tzinfo = UTC, ignorable: str = "") -> datetime:
        """The moment, in UTC. Text after the pattern fails the row, unless it fits the expression `ignorable`."""
        match = self._match(text := text.strip())
        if not match:
            raise RowError(f"the text does not fit the date pattern `{self._pattern}`")
        found: dict[str, int] = {}
        names_zone = False
        for field, written in zip(self._fields, match.groups(), strict=True):
            if field[0] in "zZXxV":
                names_zone = True
                zone = find_zone(f"{_ABBREVIATIONS[written]:+}" if written in _ABBREVIATIONS else written)
            elif field[0] != "G":
                letter, number = self._number(field, written)
                if found.setdefault(letter, number) != number:
                    raise RowError(f"the date pattern `{self._pattern}` reads two values for `{letter}`")
        # These repeat what is known: Java's name of a zone after its offset, or a sign of UTC.
        harmless = r"\[[\w/+:-]+\]" if names_zone else r" ?(Z|UTC|GMT|\+00:?00)" if zone is UTC else ""
        if (rest := text[match.end() :]) and not re.fullmatch(f"(?:{ignorable})?(?:{harmless})?", rest):
            raise RowError(f"`{rest[:30]}` is left over after the date pattern `{self._pattern}`")
        try:
            return self._moment(found, zone).astimezone(UTC)
        except (ValueError, OverflowError) as error:
            raise RowError(f"there is no such date: {error}") from None

    def _number(self, field: str, written: str) -> tuple[str, int]:
        letter = {"Y": "y", "L": "M", "K": "h"}.get(field[0], field[0])
        if letter == "y" and len(written) == 2:
            if len(field) > 2:
                raise RowError(f"the year {written} has two digits, and the date pattern `{self._pattern}` has more")
            return letter, 1950 + (int(written) - 50) % 100
        if letter == "S":
            is_fraction = self._has_fraction or len(written) > 3
            return letter, int(written[:6].ljust(6, "0")) if is_fraction else 1000 * int(written)
        if _is_number(field):
            return letter, int(written)
        if letter == "a":
            return letter, 12 * (written.upper() == "PM")
        names = [name[:3] for name in (MONTHS if letter == "M" else WEEKDAYS)]
        return "M" if letter == "M" else "u", 1 + names.index(written[:3].title())

    def _moment(self, found: dict[str, int], zone: tzinfo) -> datetime:
        hour = found.get("h", found.get("H", 0 if found.get("k") == 24 else found.get("k", 0)))
        if "a" in found:
            if hour > 12 and not found["a"]:
                raise ValueError(f"the hour {hour} is not AM")
            hour = hour if hour > 12 else hour % 12 + found["a"]
        year = found.get("y", 1970)
        day = date(year, found.get("M", 1), found.get("d", 1))
        if "D" in found:
            day = date(year, 1, 1) + timedelta(days=found["D"] - 1)
            if day.year != year:
                raise ValueError(f"{year} has no day {found['D']}")
        elif "d" not in found and "w" in found:
            first = date(year, 1, 1)
            day = first + timedelta(days=7 * (found["w"] - 1) - first.isoweekday() % 7 + found.get("u", 0) % 7)
        elif "d" not in found and found.keys() & {"W", "F"}:
            raise ValueError("a week of the month can't be read without the day")
        if found.keys() >= {"y", "M", "d", "u"} and day.isoweekday() != found["u"]:
            raise ValueError(f"{day} is a {WEEKDAYS[day.weekday()]}")
        return datetime.combine(day, time(hour, found.get("m", 0), found.get("s", 0), found.get("S", 0)), zone)


# Raises ValueError for a faulty pattern.
compile_format = lru_cache(maxsize=256)(DateFormat)
