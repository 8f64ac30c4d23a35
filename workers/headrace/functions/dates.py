"""`time:`"""

from calendar import monthrange
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from headrace.functions.date_format import WEEKDAYS, american_week, compile_format, from_ms, to_ms
from headrace.functions.registry import Registry
from headrace.functions.signature import choice_at, chosen
from headrace.functions.zones import find_zone

_DEFAULT = "yyyy-MM-dd HH:mm:ss.SSS"
_DATE, _TIME = "yyyy-MM-dd", "HH:mm:ss"
# It can't change the day.
_TIME_OF_DAY = r"[T ]\d\d?:\d\d(:\d\d([.,]\d+)?)?"
_DAY_MS = 86_400_000

TIME = Registry(
    "time",
    f"Dates are in UTC and in English, whatever the host's settings. The default pattern is `{_DEFAULT}`, and a "
    "two-digit year is from 1950 to 2049. A null argument gives null; text that is no date, or that goes on after "
    "the pattern, fails the row. The units "
    "are SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, QUARTER and YEAR.",
    "null",
)

_FIELDS: dict[str, Callable[[datetime], int]] = {
    "SECOND": lambda at: at.second,
    "MINUTE": lambda at: at.minute,
    "HOUR": lambda at: at.hour,
    "DAY": lambda at: at.day,
    "WEEK": lambda at: american_week(at)[1],
    "MONTH": lambda at: at.month,
    "QUARTER": lambda at: (at.month + 2) // 3,
    "YEAR": lambda at: at.year,
}
_UNITS = tuple(_FIELDS)
_MONTHS_IN = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_SUNDAY_REGIONS = {"", "BR", "CA", "CN", "HK", "IL", "IN", "JP", "KR", "MX", "PH", "SG", "TW", "US", "ZA"}


def _read(text: str, pattern: str) -> datetime:
    return compile_format(pattern).read(text)


@TIME.function("dateFormat(ms long, to format) -> string")
def format_ms(epoch_ms: int, pattern: str) -> str:
    """A date in another pattern."""
    return compile_format(pattern).write(from_ms(epoch_ms))


@TIME.function("dateFormat(s string, to format [, from format]) -> string")
def reformat(text: str, pattern: str, source_pattern: str = _DEFAULT) -> str:
    return compile_format(pattern).write(_read(text, source_pattern))


TIME.function("currentDate() -> string", f"Today, as `{_DATE}`.", clock=True)(partial(format_ms, pattern=_DATE))
TIME.function("currentTime() -> string", f"Now, as `{_TIME}`.", clock=True)(partial(format_ms, pattern=_TIME))


@TIME.function("currentTimestamp([z zone]) -> string", clock=True)
def current_timestamp(now_ms: int, zone: str = "UTC") -> str:
    """Now, as `yyyy-MM-dd HH:mm:ss`."""
    return compile_format(f"{_DATE} {_TIME}").write(from_ms(now_ms).astimezone(find_zone(zone)))


@TIME.function("utcTimestamp([f format]) -> string", clock=True)
def utc_timestamp(now_ms: int, pattern: str = f"{_DATE} {_TIME}") -> str:
    """Now, as `yyyy-MM-dd HH:mm:ss` or in the given pattern."""
    return format_ms(now_ms, pattern)


TIME.function("timestampInMilliseconds() -> long", "Epoch ms: of now, or of a date.", clock=True)(int)


@TIME.function("timestampInMilliseconds(s string [, f format]) -> long")
def parse_ms(text: str, pattern: str = _DEFAULT) -> int:
    return to_ms(_read(text, pattern))


@TIME.function("date(s string [, f format]) -> string")
def date_part(text: str, pattern: str = _DATE) -> str:
    """The date alone, as `yyyy-MM-dd`."""
    return compile_format(_DATE).write(compile_format(pattern).read(text, ignorable=_TIME_OF_DAY))


@TIME.function("dayOfWeek(s string [, f format]) -> string")
def day_of_week(text: str, pattern: str = _DATE) -> str:
    """The weekday's name."""
    return WEEKDAYS[compile_format(pattern).read(text, ignorable=_TIME_OF_DAY).weekday()]


def _shifted(moment: datetime, count: int, unit: str) -> datetime:
    if (months := _MONTHS_IN.get(chosen(unit, _UNITS))) is None:
        return moment + timedelta(**{f"{unit.lower()}s": count})
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * months, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))


def _shift_text(sign: int, text: str, count: int, unit: str, pattern: str = _DEFAULT) -> str:
    return compile_format(pattern).write(_shifted(_read(text, pattern), sign * count, unit))


def _shift_ms(sign: int, epoch_ms: int, count: int, unit: str) -> str:
    return str(to_ms(_shifted(from_ms(epoch_ms), sign * count, unit)))


for _name, _sign, _way in (("dateAdd", 1, "later"), ("dateSub", -1, "earlier")):
    _doc = f"The date `n` units {_way}, in the same pattern or as epoch ms in text. A month after 31 May is 30 June."
    for _form, _shift in (
        ("s string, n long, unit string [, f format]", _shift_text),
        ("ms long, n long, unit string", _shift_ms),
    ):
        TIME.function(f"{_name}({_form}) -> string", _doc, check=choice_at(2, _UNITS))(partial(_shift, _sign))


@TIME.function("dateDiff(ms1 long, ms2 long) -> long")
def days_between_ms(first_ms: int, second_ms: int) -> int:
    """The first date minus the second, in whole days."""
    days = abs(first_ms - second_ms) // _DAY_MS
    return days if first_ms >= second_ms else -days


@TIME.function("dateDiff(s1 string, s2 string [, f1 format [, f2 format]]) -> long")
def days_between(first: str, second: str, first_pattern: str = _DEFAULT, second_pattern: str = _DEFAULT) -> int:
    return days_between_ms(parse_ms(first, first_pattern), parse_ms(second, second_pattern))


@TIME.function("extract(ms long, unit string [, locale string]) -> int", check=choice_at(1, _UNITS))
def extract_from_ms(epoch_ms: int, unit: str, locale: str = "") -> int:
    """One field of a date. Weeks start on Sunday and week 1 holds 1 January, unless `locale` names a region that does
    not count so, such as `fr_FR`, which gets ISO weeks."""
    moment = from_ms(epoch_ms)
    if unit.upper() == "WEEK" and locale.replace("-", "_").partition("_")[2].upper() not in _SUNDAY_REGIONS:
        return moment.isocalendar().week
    return _FIELDS[chosen(unit, _UNITS)](moment)


@TIME.function("extract(unit string, s string [, f format [, locale string]]) -> int", check=choice_at(0, _UNITS))
def extract(unit: str, text: str, pattern: str = _DEFAULT, locale: str = "") -> int:
    return extract_from_ms(parse_ms(text, pattern), unit, locale)


@TIME.function("timezoneConvert(s string, f format, to zone [, from zone]) -> string")
def change_zone(text: str, pattern: str, zone: str, source_zone: str = "UTC") -> str:
    """The same moment as another zone's clocks show it."""
    layout = compile_format(pattern)
    return layout.write(layout.read(text, find_zone(source_zone)).astimezone(find_zone(zone)))
