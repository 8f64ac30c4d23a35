"""The conversions that a program asks for. A number that its new type can't hold raises, and never wraps."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from headrace.errors import ProgramError
from headrace.functions import decimals, instants
from headrace.functions.values import BOUNDS, REALS, shorten_float32, text_writer, to_float32
from headrace.plan.coercion import is_number
from headrace.plan.expressions import Type

Converter = Callable[[Any], Any]

# Python's own `int` and `float` also take `1_000`, `inf` and `nan`.
_INTEGER = re.compile(r"[\0- ]*+([+-]?)(?=\d)0*+(\d*+)[\0- ]*+")
_REAL = re.compile(r"[\0- ]*+([+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)[fFdD]?[\0- ]*+", re.ASCII)
_LONGEST_INTEGER = 20
_TRUTHS = {"true": True, "false": False}


def fitted(type: Type, number: Any) -> Any:
    """A number as an int, long, float or double. A real is cut toward zero for the first two."""
    if type in BOUNDS:
        if BOUNDS[type][0] - 1 < number < BOUNDS[type][1] + 1:
            return int(number)
    elif math.isfinite(real := to_float32(number) if type is Type.FLOAT else float(number)):
        return real
    raise ValueError(f"the number does not fit the type {type.value}")


def _parse_integer(type: Type, text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    return fitted(type, int(f"{match[1]}0{match[2][:_LONGEST_INTEGER]}")) if match else None


def _parse_real(type: Type, text: str) -> float | None:
    return fitted(type, float(match[1])) if (match := _REAL.fullmatch(text)) else None


def _parse_decimal(type: Type, text: str) -> int | None:
    with suppress(decimals.NotANumberError):
        return decimals.rounded(text, type)
    return None


def _parse_date(text: str) -> int:
    """The day as it is written, whatever the offset."""
    instants.parse_timestamp(text)
    return instants.parse_date(text.strip()[: len("2026-03-01")])


# Each gives null for a text that is not such a number.
PARSERS: dict[Type, Converter] = {
    **{type: partial(_parse_integer, type) for type in BOUNDS},
    **{type: partial(_parse_real, type) for type in REALS},
}
_OTHERS: dict[tuple[Type, Type], Converter] = {
    (Type.STRING, Type.BOOL): lambda text: _TRUTHS.get(text.strip().lower()),
    (Type.STRING, Type.TIMESTAMP): instants.parse_timestamp,
    (Type.STRING, Type.DATE): _parse_date,
    (Type.INT, Type.DOUBLE): float,
    (Type.LONG, Type.DOUBLE): float,
    (Type.STRING, Type.BYTES): str.encode,
    (Type.BYTES, Type.STRING): bytes.decode,
    (Type.TIMESTAMP, Type.DATE): lambda us: us // instants.DAY_US,
    (Type.DATE, Type.TIMESTAMP): lambda days: days * instants.DAY_US,
    # A long that stands for a time is in milliseconds, everywhere in the language.
    (Type.TIMESTAMP, Type.LONG): lambda us: us // 1000,
    (Type.DATE, Type.LONG): lambda days: days * (instants.DAY_US // 1000),
    (Type.LONG, Type.TIMESTAMP): lambda ms: instants.checked_timestamp(ms * 1000),
    (Type.INT, Type.TIMESTAMP): lambda ms: ms * 1000,
}


def converter(source: Type, target: Type) -> Converter:
    """For values that are not null. Raises `ProgramError` if there is no such conversion."""
    if (source, target) in _OTHERS:
        return _OTHERS[source, target]
    if target is Type.STRING:
        return text_writer(source)
    if source is Type.STRING and is_number(target):
        return PARSERS.get(target) or partial(_parse_decimal, target)
    if (is_number(source) or source is Type.BOOL) and (is_number(target) or target is Type.BOOL):
        return _between_numbers(source, target)
    hint = f"write cast(x, '{target.value}')" if source is Type.OBJECT else "docs/types.md lists the conversions"
    raise ProgramError(f"a value of type {source.value} can't be converted to {target.value}", hint)


def _between_numbers(source: Type, target: Type) -> Converter:
    unit = 10**source.scale
    if target is Type.BOOL:
        return lambda value: value == unit
    if target.is_decimal and source in REALS:
        return lambda real: decimals.rounded(shorten_float32(real) if source is Type.FLOAT else real, target)
    if target.is_decimal:
        return lambda whole: decimals.checked(decimals.rescale(whole, source.scale, target.scale), target)
    if not source.is_decimal:
        return partial(fitted, target)
    if target in REALS:
        return lambda unscaled: fitted(target, unscaled / unit)
    return lambda unscaled: fitted(target, unscaled // unit if unscaled >= 0 else -(-unscaled // unit))
