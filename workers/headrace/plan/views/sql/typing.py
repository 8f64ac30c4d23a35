"""SQL's rules for comparing and combining values, on top of those that event queries have."""

import re
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

from headrace.errors import ProgramError
from headrace.language.types import MAX_PRECISION
from headrace.plan import coercion
from headrace.plan.check import operators
from headrace.plan.check.hints import a
from headrace.plan.expressions import Call, Constant, Expr, Type
from headrace.plan.views import terms

_REALS = (Type.FLOAT, Type.DOUBLE)
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?")
_NUMERAL = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True)
_TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "off", "0"], False)


def number(text: str) -> Expr:
    text = text.replace("_", "")
    if not _NUMERAL.fullmatch(text):
        raise ProgramError("this is not a number", "write it as 12, 1.5 or 1.5e3")
    whole, point, fraction = text.partition(".")
    digits = max(len((whole + fraction).lstrip("0")), len(fraction), 1)
    if not re.fullmatch(r"\d*\.?\d*", text) or digits > MAX_PRECISION:
        if abs(real := float(text)) == float("inf"):
            raise ProgramError("this number is too large for a double", "write a smaller one")
        return Constant(real, type=Type.DOUBLE)
    value = int(whole + fraction)
    if point or value >= 2**63:
        return Constant(value, type=Type.decimal(digits, len(fraction)))
    return Constant(value, type=Type.INT if value < 2**31 else Type.LONG)


def beside(value: Expr, other: Type) -> Expr:
    """`0.1` is exact, except beside a real. `'12'` beside a number is one, and `'true'` beside a bool."""
    if isinstance(value, Constant) and value.type is Type.STRING and value.value is not None:
        value = _unquoted(value.value.strip().lower(), other) or value
    if isinstance(value, Constant) and value.type.is_decimal and other in _REALS and value.value is not None:
        return Constant(value.value / 10**value.type.scale, type=Type.DOUBLE)
    return value


def _unquoted(text: str, type: Type) -> Expr | None:
    if type is Type.BOOL and text in _TRUTHS:
        return Constant(_TRUTHS[text], type=type)
    pattern = _WHOLE_NUMBER if type in (Type.INT, Type.LONG) else _NUMBER
    if not coercion.is_number(type) or not pattern.fullmatch(text):
        return None
    size = number(text.lstrip("+-"))
    assert isinstance(size, Constant)
    value = replace(size, value=-size.value) if text.startswith("-") else size
    if type is Type.FLOAT:
        with suppress(OverflowError):
            return Constant(struct.unpack("f", struct.pack("f", float(text)))[0], type=type)
    return value


def arithmetic(sign: str, left: Expr, right: Expr) -> Expr:
    left, right = beside(left, right.type), beside(right, left.type)
    if coercion.is_null(left) and coercion.is_null(right):
        return terms.null(Type.INT)
    try:
        return terms.folded(operators.arithmetic(sign, left, right))
    except ProgramError as error:
        is_text = Type.STRING in (left.type, right.type) and sign == "+"
        error.hint = "join text with `||`" if is_text else "change a type with `CAST`, as in `CAST(x AS double)`"
        raise


def comparison(sign: Any, left: Expr, right: Expr) -> Expr:
    if coercion.is_null(left) or coercion.is_null(right):
        return terms.null(Type.BOOL)
    left, right = beside(left, right.type), beside(right, left.type)
    if left.type is right.type is Type.BOOL:
        return terms.compare(sign, left, right)
    try:
        return operators.comparison(sign, left, right)
    except ProgramError as error:
        if error.message.startswith("can't compare"):
            error.hint = "give them one type with `CAST`, as in `CAST(x AS text)`"
        raise


def unified(values: list[Expr], what: str) -> list[Expr]:
    for type in dict.fromkeys(value.type for value in values):
        values = [beside(value, type) if value.type is Type.STRING else value for value in values]
    if any(value.type in _REALS for value in values):
        values = [beside(value, Type.DOUBLE) for value in values]
    if (results := coercion.unified(values)) is None:
        types = " and ".join(dict.fromkeys(a(value.type) for value in values if not coercion.is_null(value)))
        raise ProgramError(f"{what} must have one type, but they have {types}", "change one with `CAST`")
    return list(map(terms.folded, results))


def as_condition(value: Expr, place: str) -> Expr:
    value = coercion.adopted(value, Type.BOOL)
    if value.type is not Type.BOOL:
        raise ProgramError(f"{place} needs a condition, but this is {a(value.type)}", "compare it to a value")
    return value


def sortable(value: Expr, place: str) -> Expr:
    if not terms.is_scalar(value.type) and not coercion.is_null(value):
        raise ProgramError(f"{place} can't put {a(value.type)} in order", "use one of its parts, or `CAST` it to text")
    return value


def whole_constant(value: Expr, what: str, least: int = 0) -> int:
    if not (isinstance(value, Constant) and value.type in (Type.INT, Type.LONG) and (value.value or 0) >= least):
        raise ProgramError(f"{what} must be a whole number of at least {least}", "write the number itself")
    if value.value is None:
        raise ProgramError(f"{what} can't be null", "write a number")
    whole: int = value.value
    return whole


def call(name: str, function: Any, type: Type, *arguments: Expr) -> Expr:
    """A function of our own, which gives null if any argument is null."""
    return terms.folded(Call(name, arguments, lambda *values: None if None in values else function(*values), type=type))
