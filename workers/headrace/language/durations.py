"""Time literals such as `2 hours 5 min`, in programs and in the values of options."""

import re

_SECOND = 1000
_DAY = 24 * 60 * 60 * _SECOND

# Each spelling of a unit, with the unit's plain name and its length in milliseconds.
UNITS: dict[str, tuple[str, int]] = {
    spelling: (spellings[0], length_ms)
    for spellings, length_ms in [
        (("year", "years"), 365 * _DAY),
        (("month", "months"), 30 * _DAY),
        (("week", "weeks"), 7 * _DAY),
        (("day", "days"), _DAY),
        (("hour", "hours"), 60 * 60 * _SECOND),
        (("minute", "minutes", "min"), 60 * _SECOND),
        (("second", "seconds", "sec"), _SECOND),
        (("millisecond", "milliseconds", "millisec"), 1),
    ]
    for spelling in spellings
}
UNITS_HINT = "the units are millisec, sec, min, hour, day, week, month and year, as in `1 min 30 sec`"

_PART = re.compile(r"([0-9]{1,18})\s*([a-z]+)\s*")


def duration_ms(text: str) -> int | None:
    """Read `5 sec`, or a plain count of milliseconds. None if the text is neither."""
    text = text.strip().lower()
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    total = position = 0
    while (part := _PART.match(text, position)) and part[2] in UNITS:
        total += int(part[1]) * UNITS[part[2]][1]
        position = part.end()
    return total if text and position == len(text) else None
