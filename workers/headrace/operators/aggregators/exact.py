"""Totals of reals with no rounding error, so that a value that leaves takes out exactly what it put in."""

import math
import sys
from fractions import Fraction
from typing import Any, Final, NoReturn

from headrace.errors import RowError
from headrace.functions.values import LONG_MAX, LONG_MIN
from headrace.plan.expressions import Type

# One float where that is exact. Else floats that add up to it exactly, of which the first is the nearest.
Total = Any

LARGEST: Final = sys.float_info.max


def is_real(type: Type) -> bool:
    return type in (Type.FLOAT, Type.DOUBLE)


def bounds(type: Type) -> tuple[int, int]:
    """The least and the greatest sum of integers or decimals."""
    return (1 - 10**type.precision, 10**type.precision - 1) if type.is_decimal else (LONG_MIN, LONG_MAX)


def unit(type: Type) -> int:
    """What a row holds for the number 1."""
    return int(10**type.scale) if type.is_decimal else 1


def sum_overflows() -> NoReturn:
    raise RowError("a sum does not fit its type", "sum a wider type, or fewer rows")


def require_finite(x: float | None) -> None:
    if x is not None and not math.isfinite(x):
        raise RowError("NaN and infinity can't be totalled", "filter such rows out")


def plus(total: Total, x: float, must_fit: bool = False) -> Total:
    """Two floats hold nearly every total, and Knuth's two-sum adds to them without a loop."""
    if type(total) is not list:
        high, low = total, 0.0
    elif len(total) == 2:
        high, low = total
    else:
        return _of_parts([*total, x], must_fit)
    near = high + x
    part = near - high
    error = (high - (near - part)) + (x - part)
    rest = low + error
    if rest - low == error and rest - error == low:
        nearest = near + rest
        part = nearest - near
        rest = (near - (nearest - part)) + (rest - part)
        if not rest:
            return nearest
        if rest == rest:
            return [nearest, rest]
    return _of_parts([high, low, x], must_fit)


def nearest_double(total: Total) -> float:
    nearest: float = total[0] if type(total) is list else total
    if -LARGEST < nearest < LARGEST:
        return nearest
    try:
        return float(sum(map(Fraction, total)) if type(total) is list else Fraction(total))
    except (OverflowError, ValueError):
        sum_overflows()


def _of_parts(parts: list[float], must_fit: bool) -> Total:
    for part in parts:
        require_finite(part)
    total = []
    while nearest := _clamped_sum(parts):
        total.append(nearest)
        parts.append(-nearest)
    if len(total) < 2:
        return total[0] if total else 0.0
    if must_fit:
        nearest_double(total)
    return total


def _clamped_sum(parts: list[float]) -> float:
    """A total can pass the largest double when a value of the other sign leaves."""
    try:
        return math.fsum(parts)
    except OverflowError:
        return float(max(-LARGEST, min(sum(map(Fraction, parts)), LARGEST)))
