"""A converter for each type that is not nested. It takes parsed data, and refuses what would not be held as it is."""

import math
import re
from base64 import b64decode
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Final
from uuid import UUID

import msgspec

from headrace.formats.json_text import Number, non_finite_in, to_json
from headrace.formats.printing import printable_float
from headrace.formats.records import MAX_NESTING, BadRecord, Cause
from headrace.functions import decimals, instants
from headrace.functions.values import BOUNDS, LONG_MIN, REALS, to_float32
from headrace.functions.zones import find_zone
from headrace.plan.expressions import Field, Type

Converter = Callable[[Any], Any]

# Up to these, a real holds every whole number.
EXACT_UP_TO: Final = {Type.FLOAT: 2**24, Type.DOUBLE: 2**53}
# As milliseconds, the years 1973 to 5138. A little under is likely to be seconds, and above, microseconds.
SURELY_MS: Final = range(10**11, 10**14)
_TOO_EARLY_FOR_SECONDS: Final = 10**8
DAY_IN_DIGITS: Final = "(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"
# 20260314, with or without 0930 or 093000 after it.
_TIME_IN_DIGITS: Final = re.compile(DAY_IN_DIGITS + "(([01][0-9]|2[0-3])([0-5][0-9]){1,2})?")
_WHOLE: Final = Type.decimal(38, 0)
_BEYOND_DECIMALS: Final = 10**38
_URL_SAFE: Final = str.maketrans("-_", "+/")
_WHOLE_TEXT: Final = re.compile(r"[+-]?[0-9]{1,40}")
NUMBER_TEXT: Final = re.compile(r"[+-]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][+-]?[0-9]++)?")
_NAMES_A_CURE: Final = re.compile(", so read it |: write ")
# What a field takes, by its type's kind.
_TAKES: Final = {
    "string": "text",
    "int": "a whole number",
    "long": "a whole number",
    "float": "a number",
    "double": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "timestamp": "a time such as 2026-03-01T09:30:00Z",
    "date": "a date such as 2026-03-01",
    "bytes": "base64 text",
    "array": "an array",
    "map": "an object",
    "struct": "an object",
}
# What to declare for a value. The first that matches counts, since a bool is an int and a datetime is a date.
_HOLDERS: Final[tuple[tuple[Any, str], ...]] = (
    (bool, "a bool"),
    (int, "a long"),
    (float | Decimal, "a decimal or a double"),
    (list | tuple, "an array"),
    (dict, "a struct or a map"),
    (bytes, "bytes"),
    (datetime, "a timestamp"),
    (date, "a date"),
)
_WIDER: Final = {"int": "a long or a decimal", "long": "a decimal", "float": "a double or a decimal"}


def shown(value: Any) -> str:
    """The start of a value, for a message."""
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    if isinstance(value, str):
        value = value[:60].encode(errors="backslashreplace").decode()
    if isinstance(value, int) and value.bit_length() > 200:
        return "a number of over 60 digits"
    text = str(value) if isinstance(value, float | Decimal) else msgspec.json.encode(value, enc_hook=repr).decode()
    return text if len(text) <= 60 else f"{text[:57]}..."


def wrong_type(field: Field, value: Any, cure: str | None = None) -> BadRecord:
    cure = cure or _cure(field.type, value)
    return BadRecord("wrong-type", f"`{field.name}` must be {field.type.value}, not {shown(value)}: {cure}")


def _cure(type: Type, value: Any) -> str:
    wanted, holder = _TAKES.get(type.kind, "another value"), _holder(value)
    if isinstance(value, str):
        if type in BOUNDS and NUMBER_TEXT.fullmatch(value) and not _WHOLE_TEXT.fullmatch(value):
            return "send a whole number in plain digits, or declare it a decimal"
        is_number = (type in BOUNDS or type in REALS) and NUMBER_TEXT.fullmatch(value)
        if is_number or (type is Type.BOOL and value in ("true", "false")):
            return "send it without quotes, or declare it a string and cast it in a query"
    return f"send {wanted}, or declare it {holder}"


def _holder(value: Any) -> str:
    return next((holder for kind, holder in _HOLDERS if isinstance(value, kind)), "a string")


def out_of_range(field: Field, value: Any) -> BadRecord:
    size = abs(value if isinstance(value, int) else float(value))
    if not size < math.inf:
        cure = "send a finite number, or null"
    elif size >= _BEYOND_DECIMALS:
        cure = "send it as text, and declare it a string"
    else:
        cure = f"declare it {_WIDER.get(field.type.kind, 'a decimal')}"
    return _does_not_fit("out-of-range", field, value, cure)


def _does_not_fit(cause: Cause, field: Field, value: Any, words: str) -> BadRecord:
    return BadRecord(cause, f"`{field.name}` holds {shown(value)}, which does not fit {field.type.value}: {words}")


def _half_a_character(field: Field) -> BadRecord:
    return BadRecord("invalid-utf8", f"`{field.name}` holds half of a character (a lone surrogate)")


def _whole_text(field: Field, text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise _half_a_character(field) from None
    return text


def _string(field: Field) -> Converter:
    def convert(value: Any) -> Any:
        if type(value) is str:
            return value if value.isascii() else _whole_text(field, value)
        if value is None:
            return None
        if not isinstance(value, list | dict):
            raise wrong_type(field, value)
        try:
            text = to_json(value)
        except RecursionError:
            raise _too_deep(field) from None
        except UnicodeEncodeError:
            raise _half_a_character(field) from None
        except (ValueError, TypeError) as error:
            raise BadRecord("wrong-type", f"`{field.name}` can't be read as JSON text: {error}") from None
        # Counting brackets is far quicker than a walk, and mostly shows that there can't be too many levels.
        if text.count(b"[") + text.count(b"{") > MAX_NESTING and _is_deeper(value, MAX_NESTING):
            raise _too_deep(field)
        if b"null" in text and (real := non_finite_in(value)):
            raise BadRecord("out-of-range", f"`{field.name}` can't be read as JSON text: JSON has no {real}")
        return text.decode()

    return convert


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    return not levels or any(_is_deeper(v, levels - 1) for v in (value.values() if isinstance(value, dict) else value))


def _too_deep(field: Field) -> BadRecord:
    return BadRecord("too-deep", f"`{field.name}` is nested more than {MAX_NESTING} levels deep")


def _integer(field: Field) -> Converter:
    low, high = BOUNDS[field.type]

    def convert(value: Any) -> Any:
        if type(value) is not int:
            if value is None:
                return None
            if not isinstance(value, float | Decimal):
                raise wrong_type(field, value)
            # Beyond this, whoever wrote a real has already lost digits.
            if isinstance(value, float) and abs(value) > EXACT_UP_TO[Type.DOUBLE]:
                raise out_of_range(field, value)
            try:
                value = decimals.exact(value, _WHOLE)
            except ValueError:
                raise wrong_type(field, value) from None
        if not low <= value <= high:
            raise out_of_range(field, value)
        return value

    return convert


def _real(field: Field) -> Converter:
    is_float, exact_up_to = field.type is Type.FLOAT, EXACT_UP_TO[field.type]

    def convert(value: Any) -> Any:
        if value is None or (type(value) is float and not is_float):
            return value
        if type(value) not in (float, int, Number, Decimal):
            raise wrong_type(field, value)
        try:
            real = to_float32(float(value)) if is_float else float(value)
        except OverflowError:
            raise out_of_range(field, value) from None
        if not math.isfinite(real) and (type(value) is not float or math.isfinite(value)):
            raise out_of_range(field, value)
        # A whole number is an id or a count, so it must come out as it went in.
        if type(value) is int and abs(value) > exact_up_to and real != value:
            printed = printable_float(real) if is_float else real
            if Decimal(repr(printed)) != value:
                raise out_of_range(field, value)
        return real

    return convert


def _bool(field: Field) -> Converter:
    def convert(value: Any) -> Any:
        if value is None or type(value) is bool:
            return value
        raise wrong_type(field, value)

    return convert


def _storable(field: Field, value: Any, depth: int = 0) -> Any:
    """The value as state can hold it: msgpack has no integers beyond 64 bits."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _whole_text(field, value)
    if isinstance(value, list | dict):
        if depth == MAX_NESTING:
            raise _too_deep(field)
        if isinstance(value, list):
            return [_storable(field, item, depth + 1) for item in value]
        return {_storable(field, name): _storable(field, item, depth + 1) for name, item in value.items()}
    if kind is int and not LONG_MIN <= value < 2**64:
        message = f"`{field.name}` holds {shown(value)}, which does not fit 64 bits: send it as text"
        raise BadRecord("out-of-range", message)
    if kind is Number and not math.isfinite(value):
        raise out_of_range(field, value)
    return float(value) if kind is Number else value


def _checked(read: Callable[[Any, Type], Any]) -> Callable[[Field], Converter]:
    """`read` raises `TypeError` for a value of another kind, and `ValueError` with the reason for one of its own."""

    def converter(field: Field) -> Converter:
        def convert(value: Any) -> Any:
            try:
                return None if value is None else read(value, field.type)
            except (TypeError, decimals.NotANumberError):
                raise wrong_type(field, value) from None
            except (ValueError, OverflowError) as error:
                cause: Cause = "out-of-range" if field.type.is_decimal else "wrong-type"
                raise _does_not_fit(cause, field, value, _with_cure(error, field.type, value)) from None

        return convert

    return converter


def _with_cure(reason: Exception, type: Type, value: Any) -> str:
    if _NAMES_A_CURE.search(str(reason)):
        return str(reason)
    if type.is_decimal:
        return f"{reason}, so declare a decimal with more digits, or a double"
    return f"{reason}. Correct it, or declare it {_holder(value)}"


def _decimal(value: Any, type: Type) -> int:
    if not isinstance(value, float | str | int | Decimal):
        raise TypeError
    return decimals.exact(value, type)


def _timestamp(value: Any, _: Type) -> int:
    if isinstance(value, str):
        return instants.parse_timestamp(value, find_zone)
    if isinstance(value, date):
        return instants.from_datetime(value) if isinstance(value, datetime) else _date(value, _) * instants.DAY_US
    if type(value) is not int:
        raise TypeError
    if abs(value) >= _TOO_EARLY_FOR_SECONDS and abs(value) not in SURELY_MS:
        raise ValueError("it may not be milliseconds, so read it as a long and convert it")
    if _TIME_IN_DIGITS.fullmatch(str(value)):
        raise ValueError("it could be a date's digits or milliseconds, so read it as a long and convert it")
    return instants.checked_timestamp(value * 1000)


def _date(value: Any, _: Type) -> int:
    if isinstance(value, str):
        return instants.parse_date(value)
    if not isinstance(value, date):
        raise TypeError
    if not isinstance(value, datetime):
        return instants.from_date(value)
    days, rest_us = divmod(instants.from_datetime(value), instants.DAY_US)
    if rest_us:
        raise ValueError("it has a time of day")
    return days


def read_base64(text: str) -> bytes:
    """In either alphabet, with or without its padding, and on any number of lines."""
    if "\n" in text or "\r" in text:
        # Only indentation goes. A space within a line may be a `+` that was lost in a URL.
        text = "".join(map(str.strip, text.splitlines()))
    try:
        return b64decode(text.translate(_URL_SAFE) + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise ValueError("it is not base64") from None


def _bytes(value: Any, _: Type) -> bytes:
    if not isinstance(value, str | bytes):
        if isinstance(value, UUID):
            return value.bytes
        raise TypeError
    return read_base64(value) if isinstance(value, str) else value


# By the type's kind.
CONVERTERS: Final[dict[str, Callable[[Field], Converter]]] = {
    "string": _string,
    "int": _integer,
    "long": _integer,
    "float": _real,
    "double": _real,
    "bool": _bool,
    "object": lambda field: lambda value: _storable(field, value),
    "decimal": _checked(_decimal),
    "timestamp": _checked(_timestamp),
    "date": _checked(_date),
    "bytes": _checked(_bytes),
}
