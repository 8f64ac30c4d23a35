"""Values on their way into a schema's types. Each function raises `ValueError` rather than lose a digit."""

import re
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, Final

from headrace.formats.json_text import Number
from headrace.formats.scalars import read_base64
from headrace.functions import instants
from headrace.functions.values import shorten_float32, to_float32

# A double is good for 15 digits. If those end in zeros after the point, what follows is noise, as in 0.1 + 0.2.
_BEFORE_NOISE: Final = re.compile(r"-?[0-9]+\.[0-9]*000(e-[0-9]+)?")
_NANOSECONDS: Final = re.compile(r"(?<=[.,][0-9]{6})([0-9]{1,3})0*+(?![0-9])")


def as_moment(value: Any) -> datetime:
    """In UTC. A number is epoch milliseconds."""
    if isinstance(value, str):
        return instants.to_datetime(instants.parse_timestamp(value))
    if isinstance(value, datetime):
        return value
    if type(value) is int:
        return instants.to_datetime(value * 1000)
    if isinstance(value, date):
        return instants.to_datetime(instants.from_date(value) * instants.DAY_US)
    numerator, denominator = as_decimal(value, 3).as_integer_ratio()
    if 1000 % denominator:
        raise ValueError("it is finer than a microsecond")
    return instants.to_datetime(numerator * 1000 // denominator)


def as_nanoseconds(value: Any) -> int:
    """Since 1970. Only text can hold the last three digits."""
    if type(value) is datetime:
        return instants.from_datetime(value) * 1000
    if isinstance(value, str) and (found := _NANOSECONDS.search(value)):
        return as_nanoseconds(value[: found.start()] + value[found.end() :]) + int(found[1].ljust(3, "0"))
    return instants.from_datetime(as_moment(value)) * 1000


def as_date(value: Any) -> date:
    if instants.from_datetime(moment := as_moment(value)) % instants.DAY_US:
        raise ValueError("a date can't hold a time of day")
    return moment.date()


def as_decimal(value: Any, scale: int = 9) -> Decimal:
    """A double has the digits that it prints with. Only noise that goes beyond `scale` places is dropped."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError("it is not a number") from None
    if not number.is_finite() or abs(number.adjusted()) > 1000:
        raise ValueError("it is not a number that a decimal holds")
    is_finer = type(value) is float and int(number.as_tuple().exponent) < -scale
    if is_finer and _BEFORE_NOISE.fullmatch(f"{value:#.15g}"):
        return Decimal(f"{value:.15g}")
    return number


def as_real(value: Any, is_single: bool) -> Any:
    """The real that prints as `value` does."""
    if type(value) not in (int, float, Number, Decimal) or value != value:
        return value
    real = shorten_float32(to_float32(float(value))) if is_single else float(value)
    if Decimal(repr(real)) != Decimal(str(value)) and to_float32(real) != value:
        raise ValueError(f"a {'float' if is_single else 'double'} can't hold all of its digits")
    return real


def as_text(value: Any) -> Any:
    if isinstance(value, datetime):
        return instants.timestamp_text(instants.from_datetime(value))
    return f"{value:f}" if isinstance(value, Decimal) else value.isoformat() if isinstance(value, date) else value


def as_bytes(value: Any) -> Any:
    """A JSON template holds bytes as base64."""
    return read_base64(value) if isinstance(value, str) else value
