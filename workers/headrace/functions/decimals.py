"""Exact decimals. A row holds one as the integer of its digits, and its type says where the point is."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal, localcontext
from typing import Any, Final, NoReturn

from headrace.errors import RowError
from headrace.language.types import MAX_PRECISION, Type

# Python's own `Decimal` also takes `1_000`, `NaN` and digits of other scripts.
_NUMBER: Final = re.compile(r"\s*+([+-]?)(?=\.?\d)(\d*+)(?:\.(\d*+))?(?:[eE]([+-]?\d{1,9}))?\s*+", re.ASCII)
_POWERS: Final[tuple[int, ...]] = tuple(10**digits for digits in range(MAX_PRECISION + 1))


class NotANumberError(ValueError):
    pass


def python_context(type_names: Iterable[str]) -> Callable[[], AbstractContextManager[Any]]:
    """For users' code that takes or gives these types. Python would silently round their decimals to 28 digits."""
    return _wide_context if any("decimal" in name for name in type_names) else nullcontext


def _wide_context() -> AbstractContextManager[Any]:
    return localcontext(prec=2 * MAX_PRECISION)


def keeping_digits(function: Callable[..., Any], type_names: Iterable[str]) -> Callable[..., Any]:
    """The function, run in its `python_context`."""

    def apply(*values: Any) -> Any:
        with _wide_context():
            return function(*values)

    return apply if python_context(type_names) is _wide_context else function


def exact(value: int | float | str | Decimal, type: Type) -> int:
    """A number as `type` holds it. Raises `ValueError` if it is no number, is too large, or would lose digits."""
    return _read(value, type, rounds=False)


def rounded(value: int | float | str | Decimal, type: Type) -> int:
    """As `exact`, for a conversion that the user wrote: further digits round half away from zero."""
    return _read(value, type, rounds=True)


def _read(value: int | float | str | Decimal, type: Type, rounds: bool) -> int:
    match = _NUMBER.fullmatch(str(value))
    if match is None:
        raise NotANumberError("it is not a number")
    sign, whole, fraction, exponent = match.groups("")
    digits = (whole + fraction).lstrip("0")
    shift = type.scale - len(fraction) + int(exponent or 0)
    if not digits:
        return 0
    # Lengths are tested first, so that `1e999999999` costs nothing.
    kept = len(digits) + shift
    if kept > type.precision:
        raise ValueError(f"it is too large for {type.value}")
    if shift >= 0:
        unscaled = int(digits) * _POWERS[shift]
    else:
        if not rounds and digits[max(kept, 0) :].strip("0"):
            raise ValueError(f"it has more digits after the point than {type.value} holds")
        unscaled = int(digits[:kept] or 0) + (digits[kept] >= "5") if kept >= 0 else 0
        if unscaled == _POWERS[type.precision]:
            raise ValueError(f"it is too large for {type.value}")
    return -unscaled if sign == "-" else unscaled


def text(unscaled: int, scale: int) -> str:
    """With every digit of its scale, and no exponent."""
    if not scale:
        return str(unscaled)
    digits = str(abs(unscaled)).rjust(scale + 1, "0")
    return f"{'-' if unscaled < 0 else ''}{digits[:-scale]}.{digits[-scale:]}"


def to_decimal(unscaled: int, scale: int) -> Decimal:
    # From text, since arithmetic on a `Decimal` rounds to the thread's precision.
    return Decimal(f"{unscaled}E-{scale}")


def rescale(unscaled: int, scale: int, wanted: int) -> int:
    """To another scale, rounding half away from zero."""
    unit: int = 10 ** abs(wanted - scale)
    if wanted >= scale:
        return unscaled * unit
    return (unscaled + unit // 2) // unit if unscaled >= 0 else -((unit // 2 - unscaled) // unit)


def largest(type: Type) -> int:
    return _POWERS[type.precision] - 1


def checked(unscaled: int, type: Type) -> int:
    return unscaled if abs(unscaled) < _POWERS[type.precision] else too_large(type)


def too_large(type: Type) -> NoReturn:
    raise RowError(f"the result is too large for {type.value}")
