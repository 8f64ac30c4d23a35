"""Times to text and back, by DuckDB's `strftime` patterns and PostgreSQL's `to_char` ones. Names are in English."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import Final

from headrace.errors import ProgramError
from headrace.functions import instants
from headrace.functions.registry import Registry
from headrace.functions.signature import literal
from headrace.functions.sql.times import TIMES
from headrace.plan.expressions import Expr

TIME_FORMATS = Registry(title="SQL: times as text", doc="A null argument gives null.", nulls="null")

Writer = Callable[[datetime], str]

_MONTHS: Final = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS: Final = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_CODES: Final[dict[str, Writer]] = {
    "Y": lambda at: f"{at.year:04}",
    "y": lambda at: f"{at.year % 100:02}",
    "m": lambda at: f"{at.month:02}",
    "d": lambda at: f"{at.day:02}",
    "H": lambda at: f"{at.hour:02}",
    "I": lambda at: f"{at.hour % 12 or 12:02}",
    "M": lambda at: f"{at.minute:02}",
    "S": lambda at: f"{at.second:02}",
    "f": lambda at: f"{at.microsecond:06}",
    "g": lambda at: f"{at.microsecond // 1000:03}",
    "j": lambda at: f"{at.timetuple().tm_yday:03}",
    "p": lambda at: "PM" if at.hour >= 12 else "AM",
    "B": lambda at: _MONTHS[at.month - 1],
    "b": lambda at: _MONTHS[at.month - 1][:3],
    "A": lambda at: _DAYS[at.weekday()],
    "a": lambda at: _DAYS[at.weekday()][:3],
    "G": lambda at: f"{at.isocalendar().year:04}",
    "V": lambda at: f"{at.isocalendar().week:02}",
    "u": lambda at: str(at.isoweekday()),
    "w": lambda at: str(at.isoweekday() % 7),
    "W": lambda at: at.strftime("%W"),
    "U": lambda at: at.strftime("%U"),
    "q": lambda at: str((at.month + 2) // 3),
    "z": lambda at: "+00",
    "%": lambda at: "%",
}
_SHORTHANDS: Final = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}
# PostgreSQL's words, longest first where one starts another.
_WORDS: Final = {
    "YYYY": "Y",
    "IYYY": "G",
    "YY": "y",
    "MONTH": "B",
    "MON": "b",
    "MM": "m",
    "DAY": "A",
    "DY": "a",
    "DDD": "j",
    "DD": "d",
    "HH24": "H",
    "HH12": "I",
    "HH": "I",
    "MI": "M",
    "SS": "S",
    "MS": "g",
    "US": "f",
    "AM": "p",
    "PM": "p",
    "IW": "V",
    "ID": "u",
    "Q": "q",
}
_WORD: Final = re.compile(rf'(?is)"([^"]*)"|(FM)?({"|".join(_WORDS)})|(.)')
_LONGEST_NAME: Final = 9
_HOURS_OFFSET: Final = re.compile(r"[+-]\d\d(?![\d:])(?=[^+-]*$)")


def _unpadded(write: Writer) -> Writer:
    return lambda at: write(at).lstrip("0") or "0"


@lru_cache(maxsize=256)
def _strftime_writers(pattern: str) -> list[Writer | str]:
    writers: list[Writer | str] = []
    for plain, dash, code in re.findall(r"(?s)([^%]+)|%(-?)(.?)", _expanded(pattern)):
        if not plain and code not in _CODES:
            raise ValueError(f"`%{code}` is not a part of a time")
        writers.append(plain or (_unpadded(_CODES[code]) if dash else _CODES[code]))
    return writers


def _expanded(pattern: str) -> str:
    return re.sub(r"%.", lambda code: _SHORTHANDS.get(code[0], code[0]), pattern)


def _pieces(pattern: str) -> list[tuple[str, bool, str]]:
    """Of a `to_char` pattern: plain text, or whether to leave padding out and a word."""
    pieces = _WORD.findall(pattern)
    if unknown := re.search("(?i)TZ|SSSS", re.sub('"[^"]*"', " ", pattern)):
        raise ValueError(f'`{unknown[0]}` is not a part that can be used: put plain text in "double quotes"')
    if letter := next((other for *_, other in pieces if other.isalpha() and other not in "TZ"), None):
        raise ValueError(f'`{letter}` is not a part of a time: put plain text in "double quotes"')
    return [(quoted + other, bool(fill_mode), word) for quoted, fill_mode, word, other in pieces]


def _word_writer(word: str, is_unpadded: bool) -> Writer:
    code = _WORDS[word.upper()]
    write = _CODES[code]
    if code not in "BbAap":
        return _unpadded(write) if is_unpadded else write
    in_case = str.upper if word.isupper() else str.lower if word.islower() else str
    width = _LONGEST_NAME if code in "BA" and not is_unpadded else 0
    return lambda at: in_case(write(at)).ljust(width)


@lru_cache(maxsize=256)
def _to_char_writers(pattern: str) -> list[Writer | str]:
    return [_word_writer(word, is_unpadded) if word else plain for plain, is_unpadded, word in _pieces(pattern)]


def _written(writers: list[Writer | str], us: int) -> str:
    at = instants.to_datetime(us)
    return "".join([write if isinstance(write, str) else write(at) for write in writers])


def _checks(compile: Callable[[str], object]) -> Callable[..., None]:
    def check(*arguments: Expr) -> None:
        for argument in arguments[1:]:
            try:
                compile(pattern) if isinstance(pattern := literal(argument), str) else None
            except ValueError as error:
                raise ProgramError(str(error), "docs/functions.md lists the parts", argument.span) from None

    return check


@TIME_FORMATS.function("strftime(at timestamp, pattern string) -> string", check=_checks(_strftime_writers))
def strftime(us: int, pattern: str) -> str:
    """By `%Y %y %m %d %H %I %M %S %f %g %j %p %B %b %A %a %G %V %u %w %W %U %z %F %T`. `%-d` has no padding."""
    return _written(_strftime_writers(pattern), us)


@TIME_FORMATS.function("to_char(at timestamp, pattern string) -> string", check=_checks(_to_char_writers))
def to_char(us: int, pattern: str) -> str:
    """By `YYYY YY MM DD DDD HH24 HH12 MI SS MS US AM Month Mon Day Dy IYYY IW ID Q`. `FMDD` has no padding."""
    return _written(_to_char_writers(pattern), us)


@TIME_FORMATS.function("strptime(s string, pattern string) -> timestamp", check=_checks(_strftime_writers))
def strptime(text: str, pattern: str) -> int:
    """Reads what `strftime` writes. Other text fails the row."""
    in_python = re.sub(r"%-?(.)", lambda code: "%f" if code[1] == "g" else f"%{code[1]}", _expanded(pattern))
    codes = set(re.findall("%(.)", in_python))
    # Python ignores a week with no day of it, and AM or PM beside `%H`, and wants minutes in an offset.
    if codes & set("WUV") and not codes & set("aAuwdj"):
        text, in_python = f"{text} {int('U' not in codes)}", f"{in_python} %w"
    patterns = [in_python.replace("%H", "%I"), in_python] if codes >= set("Hp") else [in_python]
    texts = [text, _HOURS_OFFSET.sub(r"\g<0>00", text)] if "z" in codes else [text]
    for candidate in product(texts, patterns):
        with suppress(ValueError, re.error):
            return instants.from_datetime(datetime.strptime(*candidate))
    raise ValueError("the text does not fit the pattern")


@TIME_FORMATS.function("try_strptime(s string, pattern string) -> timestamp", check=_checks(_strftime_writers))
def try_strptime(text: str, pattern: str) -> int | None:
    """As `strptime`, but other text gives null."""
    with suppress(ValueError):
        return strptime(text, pattern)
    return None


@TIMES.function("to_timestamp(s string, pattern string) -> timestamp", " ", check=_checks(_pieces))
def to_timestamp(text: str, pattern: str) -> int:
    codes = (f"%{_WORDS[word.upper()]}" if word else plain.replace("%", "%%") for plain, _, word in _pieces(pattern))
    return strptime(text, "".join(codes))


@TIME_FORMATS.function("to_date(s string, pattern string) -> date", check=_checks(_pieces))
def to_date(text: str, pattern: str) -> int:
    """Reads what `to_char` writes, as does `to_timestamp`."""
    return to_timestamp(text, pattern) // instants.DAY_US


TIME_FORMATS.function("dayname(at timestamp) -> string", "Such as `Monday`.")(lambda us: strftime(us, "%A"))
TIME_FORMATS.function("monthname(at timestamp) -> string", "Such as `March`.")(lambda us: strftime(us, "%B"))
