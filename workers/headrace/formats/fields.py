"""Outside values become field values, or are refused with the field's name."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

import msgspec

from headrace.formats.records import MAX_NESTING, BadRecord
from headrace.functions.values import INT_MAX, INT_MIN, LONG_MAX, LONG_MIN, shorten_float32, to_float32
from headrace.plan.expressions import Field, Type

Converter = Callable[[Any], Any]

BOUNDS: Final = {Type.INT: (INT_MIN, INT_MAX), Type.LONG: (LONG_MIN, LONG_MAX)}
REALS: Final = (Type.FLOAT, Type.DOUBLE)

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(\.0{0,2})?")
_REAL_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_NOT_FINITE = {"nan": math.nan, "infinity": math.inf, "-infinity": -math.inf}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}

_shortened = lru_cache(maxsize=4096)(shorten_float32)


def shown(value: Any) -> str:
    """The start of a value, for a message."""
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    text = repr(value) if isinstance(value, float) else msgspec.json.encode(value, enc_hook=repr).decode()
    return text if len(text) <= 60 else f"{text[:57]}..."


def wrong_type(field: Field, value: Any) -> BadRecord:
    return BadRecord("wrong-type", f"`{field.name}` must be {field.type.value}, not {shown(value)}")


def missing(field: Field) -> BadRecord:
    return BadRecord("missing-field", f"`{field.name}` is missing")


def _out_of_range(field: Field, value: Any) -> BadRecord:
    return BadRecord("out-of-range", f"`{field.name}` holds {shown(value)}, which does not fit {field.type.value}")


def from_data(field: Field) -> Converter:
    """For parsed JSON and Avro. A number is never read as text, nor text as a number."""
    return _CONVERTERS[field.type](field)


def _string(field: Field) -> Converter:
    def convert(value: Any) -> Any:
        if value is None or type(value) is str:
            return value
        if isinstance(value, list | dict):
            # Counting brackets is far quicker than a walk, and mostly shows that there can't be too many levels.
            try:
                if (text := msgspec.json.encode(value)).count(b"[") + text.count(b"{") <= MAX_NESTING:
                    return text.decode()
            except RecursionError:
                pass
            return msgspec.json.encode(_storable(field, value, integers=False)).decode()
        raise wrong_type(field, value)

    return convert


def _integer(field: Field) -> Converter:
    low, high = BOUNDS[field.type]

    def convert(value: Any) -> Any:
        if type(value) is not int:
            if value is None:
                return None
            if type(value) is not float or not (value.is_integer() or math.isinf(value)):
                raise wrong_type(field, value)
            # Beyond this a real has already lost digits.
            if abs(value) > 2**53:
                raise _out_of_range(field, value)
            value = int(value)
        if not low <= value <= high:
            raise _out_of_range(field, value)
        return value

    return convert


def _real(field: Field) -> Converter:
    narrow = to_float32 if field.type is Type.FLOAT else float

    def convert(value: Any) -> Any:
        if value is None:
            return None
        if type(value) is not float and type(value) is not int:
            raise wrong_type(field, value)
        try:
            real = narrow(value)
        except OverflowError:
            raise _out_of_range(field, value) from None
        if math.isinf(real) and not math.isinf(value):
            raise _out_of_range(field, value)
        return real

    return convert


def _bool(field: Field) -> Converter:
    def convert(value: Any) -> Any:
        if value is None or type(value) is bool:
            return value
        raise wrong_type(field, value)

    return convert


def _object(field: Field) -> Converter:
    return lambda value: _storable(field, value)


def _storable(field: Field, value: Any, depth: int = 0, integers: bool = True) -> Any:
    """The value itself, once it is known that state can hold it: msgpack has no integers beyond 64 bits."""
    if isinstance(value, list | dict):
        if depth == MAX_NESTING:
            raise BadRecord("too-deep", f"`{field.name}` is nested more than {MAX_NESTING} levels deep")
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) is not str:
                _storable(field, item, depth + 1, integers)
    elif integers and type(value) is int and not LONG_MIN <= value < 2**64:
        raise BadRecord("out-of-range", f"`{field.name}` holds {shown(value)}, which does not fit 64 bits")
    return value


_CONVERTERS: Final = {
    Type.STRING: _string,
    Type.INT: _integer,
    Type.LONG: _integer,
    Type.FLOAT: _real,
    Type.DOUBLE: _real,
    Type.BOOL: _bool,
    Type.OBJECT: _object,
}


def from_text(field: Field) -> Converter:
    """For CSV cells, headers and the like. Empty text is null, except in a string."""
    checked = from_data(field)
    if field.type in (Type.STRING, Type.OBJECT):
        return checked

    def convert(text: str | None) -> Any:
        if text is None or (word := text.strip().lower()) in ("", "null"):
            return None
        if field.type is Type.BOOL:
            return checked(_TRUTHS.get(word, text))
        if field.type in BOUNDS:
            whole = _WHOLE_NUMBER.fullmatch(word)
            return checked(int(whole[1]) if whole else text)
        if not _REAL_NUMBER.fullmatch(word):
            return checked(_NOT_FINITE.get(word, text))
        if math.isinf(real := float(word)):
            raise _out_of_range(field, text)
        return checked(real)

    return convert


def from_anything(field: Field) -> Converter:
    """For values picked by a path from other people's documents, where "12" and 12 both mean twelve."""
    data, text = from_data(field), from_text(field)

    def convert(value: Any) -> Any:
        if type(value) is str:
            return text(value)
        if field.type is Type.STRING and isinstance(value, int | float):
            return msgspec.json.encode(value).decode()
        return data(value)

    return convert


def printable_float(value: float | None) -> float | None:
    """A `float` field as it is written out: 0.1, not 0.10000000149011612."""
    # Zero skips the cache, where 0.0 and -0.0 would be one entry.
    return _shortened(value) if value else value
