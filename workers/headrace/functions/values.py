"""Numbers of fixed width, and the way that each type reads as text."""

import json
import math
from base64 import b64encode
from collections.abc import Callable
from ctypes import c_float
from typing import Any

from headrace.functions import decimals, instants
from headrace.plan.expressions import Type

INT_MIN, INT_MAX = -(2**31), 2**31 - 1
LONG_MIN, LONG_MAX = -(2**63), 2**63 - 1
BOUNDS = {Type.INT: (INT_MIN, INT_MAX), Type.LONG: (LONG_MIN, LONG_MAX)}
REALS = (Type.FLOAT, Type.DOUBLE)


def to_float32(x: float) -> float:
    """The nearest 32-bit float; infinity for what is too large."""
    return c_float(x).value


def shorten_float32(x: float) -> float:
    """The double with the fewest digits that is the same 32-bit float: 0.1 for 0.10000000149011612."""
    for digits in (6, 7, 8):
        short = float(f"{x:.{digits}g}")
        if c_float(short).value == x:
            return short
    return float(f"{x:.9g}")


def printable(value: Any, type: Type) -> Any:
    """The value as it should be written out."""
    return shorten_float32(value) if type is Type.FLOAT and value is not None else value


def double_text(x: float) -> str:
    if 1e-3 <= abs(x) < 1e7 or x == 0:
        return repr(float(x))
    if math.isnan(x):
        return "NaN"
    if math.isinf(x):
        return "Infinity" if x > 0 else "-Infinity"
    digits = repr(float(abs(x))).partition("e")[0].replace(".", "").strip("0")
    exponent = int(f"{x:.{len(digits) - 1}e}".partition("e")[2])
    return f"{'-' if x < 0 else ''}{digits[0]}.{digits[1:] or '0'}E{exponent}"


def float_text(x: float) -> str:
    return double_text(shorten_float32(x))


def to_text(value: Any) -> str:
    """As Java's `String.valueOf` writes it. A real counts as a double: see `text_writer`."""
    if isinstance(value, str):
        return value
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return double_text(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_text(key)}={to_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


def text_writer(type: Type) -> Callable[[Any], str]:
    """`to_text` for values of a known type. Times are ISO 8601, bytes are base64, and nested values are JSON."""
    write = _TEXTS.get(type.kind)
    return to_text if write is None else lambda value: "null" if value is None else write(value, type)


def json_text(value: Any, type: Type) -> str:
    if value is None:
        return "null"
    if type.kind == "array":
        return f"[{','.join([json_text(item, type.element) for item in value])}]"
    if type.is_nested:
        members = type.members or [(key, type.element) for key in value]
        held = zip(members, value if type.members else value.values(), strict=True)
        return "{" + ",".join([f"{_quoted(name)}:{json_text(item, inner)}" for (name, inner), item in held]) + "}"
    if type is Type.OBJECT:
        return _quoted(value)
    text = text_writer(type)(value)
    return _quoted(text) if type in (Type.STRING, Type.TIMESTAMP, Type.DATE, Type.BYTES) else text


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=to_text)


_TEXTS: dict[str, Callable[[Any, Type], str]] = {
    "float": lambda value, _: float_text(value),
    "decimal": lambda value, type: decimals.text(value, type.scale),
    "timestamp": lambda value, _: instants.timestamp_text(value),
    "interval": lambda value, _: instants.interval_text(value),
    "date": lambda value, _: instants.date_text(value),
    "bytes": lambda value, _: b64encode(value).decode(),
    **dict.fromkeys(["struct", "array", "map"], json_text),
}
