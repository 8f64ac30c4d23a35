"""Conversions between the scalar types, by Java's rules."""

import re
from collections.abc import Callable
from typing import Any

from headrace.functions.values import (
    INT_MAX,
    INT_MIN,
    LONG_MAX,
    LONG_MIN,
    text_writer,
    to_float32,
    truncate,
    wrap_int,
)
from headrace.plan.expressions import Type

BOUNDS = {Type.INT: (INT_MIN, INT_MAX), Type.LONG: (LONG_MIN, LONG_MAX)}

# Python's own `int` and `float` also take `1_000`, `inf` and `nan`.
_INTEGER = re.compile(r"([+-]?)(?=\d)0*+(\d{0,19})")
_REAL = re.compile(r"[\0- ]*+([+-]?(?:NaN|Infinity|(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?))[fFdD]?[\0- ]*+", re.ASCII)


def _integer_parser(low: int, high: int) -> Callable[[str], int | None]:
    def parse(text: str) -> int | None:
        match = _INTEGER.fullmatch(text)
        return value if match and low <= (value := int(f"{match[1]}0{match[2]}")) <= high else None

    return parse


def _parse_double(text: str) -> float | None:
    return float(match[1]) if (match := _REAL.fullmatch(text)) else None


def _parse_float(text: str) -> float | None:
    return to_float32(float(match[1])) if (match := _REAL.fullmatch(text)) else None


# Each gives null for a text that is not such a number.
PARSERS: dict[Type, Callable[[str], Any]] = {
    Type.INT: _integer_parser(*BOUNDS[Type.INT]),
    Type.LONG: _integer_parser(*BOUNDS[Type.LONG]),
    Type.FLOAT: _parse_float,
    Type.DOUBLE: _parse_double,
}


def converter(source: Type, target: Type) -> Callable[[Any], Any]:
    """For values that are not null."""
    if target is Type.STRING:
        return text_writer(source)
    if source is Type.STRING:
        return PARSERS.get(target, lambda text: text.lower() == "true")
    if target is Type.BOOL:
        return lambda value: value == 1
    if target not in BOUNDS:
        return to_float32 if target is Type.FLOAT else float
    if source in (Type.FLOAT, Type.DOUBLE):
        low, high = BOUNDS[target]
        return lambda value: truncate(value, low, high)
    return wrap_int if target is Type.INT else int
