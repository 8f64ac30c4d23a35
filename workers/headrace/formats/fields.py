"""Outside values become field values, or are refused with the field's name."""

import logging
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Final
from uuid import UUID

from headrace.formats.json_text import number, parse
from headrace.formats.records import MAX_NESTING, BadRecord
from headrace.formats.scalars import CONVERTERS, NUMBER_TEXT, SURELY_MS, Converter, shown, wrong_type
from headrace.functions import instants
from headrace.functions.values import BOUNDS, REALS
from headrace.plan.expressions import Field, Type

__all__ = [
    "BOUNDS",
    "REALS",
    "from_anything",
    "from_data",
    "from_marked_text",
    "from_native",
    "from_text",
    "missing",
    "plain",
    "shown",
]

_log = logging.getLogger(__name__)

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(\.0{0,2})?")
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)")
# PostgreSQL's `COPY` writes `t` and `f`.
_TRUTHS = dict.fromkeys(["true", "t", "yes", "1"], True) | dict.fromkeys(["false", "f", "no", "0"], False)
_OF_JSON: Final = (str, int, float, bool, type(None))


class Nanoseconds(int):
    """A count since 1970, by its schema. A `timestamp` takes the moment, and any other column the count."""


def missing(field: Field) -> BadRecord:
    return BadRecord("missing-field", f"`{field.name}` is missing")


def from_data(field: Field) -> Converter:
    """For parsed JSON. Text is read as a number only for a decimal, and a number is never read as text."""
    return _nested(field, from_data) if field.type.is_nested else CONVERTERS[field.type.kind](field)


def _nested(field: Field, converter: Callable[[Field], Converter]) -> Converter:
    """A struct's member that is absent is null, and one that the struct does not declare is ignored."""
    type, shape = field.type, list | tuple if field.type.kind == "array" else dict
    if type.kind == "struct":
        members = [(name, converter(Field(f"{field.name}.{name}", inner))) for name, inner in type.members]
    else:
        item, key = converter(Field(f"{field.name}[]", type.element)), from_data(Field(field.name, Type.STRING))

    def convert(value: Any) -> Any:
        if value is None:
            return None
        if not isinstance(value, shape):
            raise wrong_type(field, value)
        if not isinstance(value, dict):
            return list(map(item, value))
        if type.kind == "map":
            return {key(name): item(held) for name, held in value.items()}
        return [member(value.get(name)) for name, member in members]

    return convert


def from_text(field: Field) -> Converter:
    """For CSV cells, headers and the like. Empty text is null, except in a string. A nested value is JSON."""
    type = field.type
    checked = _nested(field, from_anything) if type.is_nested else from_data(field)
    if type in (Type.STRING, Type.OBJECT):
        return checked

    def convert(text: str | None) -> Any:
        if text is None or (word := text.strip().lower()) in ("", "null"):
            return None
        if type is Type.BOOL:
            return checked(_TRUTHS.get(word, text))
        whole = _WHOLE_NUMBER.fullmatch(word)
        if type in BOUNDS:
            return checked(int(whole[1]) if whole else text)
        if type in REALS:
            if whole and not whole[2] and int(word):
                return checked(int(word))
            if NUMBER_TEXT.fullmatch(word):
                return checked(number(word))
            if _NOT_FINITE.fullmatch(word):
                message = f"`{field.name}` holds {text.strip()}, which is not a finite number: leave it empty for null"
                raise BadRecord("out-of-range", message)
            return checked(text)
        if type is Type.TIMESTAMP and whole and int(whole[1]) in SURELY_MS:
            return checked(int(whole[1]))
        return checked(_parsed(field, text) if type.is_nested else text.strip())

    return convert


def from_marked_text(field: Field) -> Converter:
    """As `from_text`, where a null has a form of its own. Then empty bytes are not null."""
    if field.type is not Type.BYTES:
        return from_text(field)
    checked = from_data(field)
    return lambda text: checked(text.strip())


def _parsed(field: Field, text: str) -> Any:
    try:
        return parse(text)
    except BadRecord:
        raise wrong_type(field, text) from None


def from_native(field: Field) -> Converter:
    """For Avro and Protobuf, whose moments and decimals also go into the simpler types."""
    if field.type.is_nested:
        return _nested(field, from_native)
    checked = from_data(field)
    if field.type is Type.TIMESTAMP:
        return lambda value: _microseconds(field, value) if type(value) is Nanoseconds else checked(value)
    if field.type.kind in ("decimal", "date", "bytes"):
        return lambda value: checked(int(value) if type(value) is Nanoseconds else value)
    is_text = field.type is Type.STRING
    is_number = field.type in BOUNDS or field.type in REALS
    must_warn = is_number

    def convert(value: Any) -> Any:
        nonlocal must_warn
        if type(value) in _OF_JSON or (is_number and type(value) is Decimal):
            return checked(value)
        # To refuse it would stop nearly every record of a topic that is read for its milliseconds.
        if must_warn and isinstance(value, datetime | time) and value.microsecond % 1000:
            must_warn = False
            keeper = "timestamp" if isinstance(value, datetime) else "string"
            _log.warning("`%s` holds whole milliseconds: declare it a %s to keep its microseconds", field.name, keeper)
        return checked(value.isoformat() if is_text and isinstance(value, date | time) else plain(value))

    return convert


def _microseconds(field: Field, count: Nanoseconds) -> int:
    if count % 1000:
        message = f"`{field.name}` holds {count} nanoseconds, which is finer than a microsecond: read it as a long"
        raise BadRecord("out-of-range", message)
    return count // 1000


def plain(value: Any, depth: int = 0) -> Any:
    """Moments and dates as epoch ms, a time of day as ms since midnight, decimals and UUIDs as exact text."""
    # What is deeper is refused by the converter that comes next.
    if depth > MAX_NESTING:
        return value
    if type(value) is Nanoseconds:
        return int(value)
    if isinstance(value, dict):
        return {name: plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, time):
        value = datetime.combine(instants.to_date(0), value)
    if isinstance(value, datetime):
        return instants.from_datetime(value) // 1000
    if isinstance(value, date):
        return instants.from_date(value) * instants.DAY_US // 1000
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value) if isinstance(value, UUID) else value


def from_anything(field: Field) -> Converter:
    """For keys, and values picked by a path from other people's documents, where "12" and 12 both mean twelve."""
    data = _nested(field, from_anything) if field.type.is_nested else from_native(field)
    text = from_marked_text(field) if not field.type.is_nested else lambda value: data(_parsed(field, value or "null"))

    def convert(value: Any) -> Any:
        if type(value) is str:
            return text(value)
        if field.type is Type.STRING and isinstance(value, int | float):
            return str(value).lower() if type(value) is bool else str(value)
        return data(value)

    return convert
