"""The operators whose meaning differs from Python's. Generated code inlines the rest."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

from headrace.errors import RowError
from headrace.functions.values import REALS, to_text
from headrace.plan.expressions import Type


def does_not_fit(message: str) -> NoReturn:
    raise RowError(message, "convert an operand to a wider type, such as long or decimal(38,0)")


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


def nested_name(value: Any) -> str | None:
    return None if value is None else ascii(_canonical(value))


def _canonical(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value, key=str)}
    return real_name(value) if isinstance(value, float) else value


def namer_of(type: Type) -> Callable[[Any], Any] | None:
    """What turns a value into the name of a group or bucket. None if the value is its own name."""
    return (
        real_name if type in REALS else object_name if type is Type.OBJECT else nested_name if type.is_nested else None
    )
