"""The operators whose meaning differs from Python's. Generated code inlines the rest."""

import math
from typing import Any

from headrace.functions.values import to_text


def divide_integers(a: int, b: int) -> int:
    """Toward zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def remainder_of_integers(a: int, b: int) -> int:
    """With the sign of the dividend."""
    return a % abs(b) if a >= 0 else -(-a % abs(b))


def remainder_of_reals(a: float, b: float) -> float:
    return math.nan if math.isinf(a) else math.fmod(a, b)


def real_name(x: float | None) -> Any:
    """A real as the name of a group or bucket. Equal numbers of any type must give the same stored bytes."""
    if x is None:
        return None
    if x % 1 == 0 and abs(x) < 2**63:
        return int(x)
    return "NaN" if math.isnan(x) else x


def object_name(value: Any) -> str | None:
    return None if value is None else to_text(value)
