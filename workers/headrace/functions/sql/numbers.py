"""SQL's functions of numbers. Those that round keep a decimal exact."""

import math
import operator
import random
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from headrace.errors import ProgramError
from headrace.functions import decimals, maths
from headrace.functions.conversion import fitted
from headrace.functions.registry import Registry, call
from headrace.functions.signature import literal
from headrace.functions.values import BOUNDS
from headrace.plan.check.operators import arithmetic
from headrace.plan.coercion import decimal_of, is_number
from headrace.plan.expressions import Constant, Expr, Type

NUMBERS = Registry(
    title="SQL: numbers",
    doc="A null argument gives null, and a result that is no finite number fails the row. `a ^ b` is `power`.",
    nulls="null",
)

# An integer and a unit -> the integer in those units.
Division = Callable[[Any, Any], Any]

_SAME_AS_MATH = (
    *("sqrt", "cbrt", "exp", "ln", "log2", "log10"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
)
for _name, _other in (
    *zip(_SAME_AS_MATH, _SAME_AS_MATH, strict=True),
    ("degrees", "toDegrees"),
    ("radians", "toRadians"),
):
    _function, _doc = maths.OF_ONE_NUMBER[_other]
    NUMBERS.function(f"{_name}(x number) -> double", _doc)(_function)
NUMBERS.function("log(x number) -> double", "The logarithm to base 10, or to `base`.")(math.log10)
NUMBERS.function("log(base number, x number) -> double", " ")(lambda base, x: maths.logarithm(x, base))
NUMBERS.function("power(x number, y number) -> double", "`x` to the power `y`.")(math.pow)
NUMBERS.function("atan2(y number, x number) -> double", "The angle of the point (x, y).")(math.atan2)
NUMBERS.function("sign(x number) -> int", "-1, 0 or 1.")(maths.signum)
NUMBERS.function("isnan(x number) -> bool", "Whether `x` is NaN.")(math.isnan)
NUMBERS.function("isfinite(x number) -> bool", "Whether `x` is neither NaN nor infinite.")(math.isfinite)
NUMBERS.function("isinf(x number) -> bool", "Whether `x` is infinite.")(math.isinf)
NUMBERS.function("random() -> double", "A random number from 0 up to 1.", repeatable=False)(random.random)
NUMBERS.binder("pi() -> double", "Half a turn, in radians.")(lambda: Constant(math.pi, type=Type.DOUBLE))
NUMBERS.binder("mod(a any, b any) -> any", "`a % b`.")(partial(arithmetic, "%"))
NUMBERS.function("cot(x number) -> double", "The cotangent.")(lambda x: 1 / math.tan(x) if x else math.inf)
NUMBERS.function("gcd(a long, b long) -> long", "The greatest common divisor.")(
    lambda a, b: fitted(Type.LONG, math.gcd(a, b))
)
NUMBERS.function("lcm(a long, b long) -> long", "The least common multiple.")(
    lambda a, b: fitted(Type.LONG, math.lcm(a, b))
)


def _bitwise(name: str, function: Callable[[int, int], int], *sides: Expr) -> Expr:
    if any(side.type not in BOUNDS for side in sides):
        hint = "write `and` or `or` between conditions, and `a || b` to join text"
        raise ProgramError(f"`{name}` works on the bits of whole numbers", hint)
    return call(name, function, sides, Type.INT if all(side.type is Type.INT for side in sides) else Type.LONG)


for _name, _bits, _doc in (
    ("&", operator.and_, "Written `a & b`: the bits that both have."),
    ("|", operator.or_, "Written `a | b`: the bits that either has."),
    ("xor", operator.xor, "The bits that just one has."),
):
    NUMBERS.binder(f"{_name}(a any, b any) -> any", _doc)(partial(_bitwise, _name, _bits))


def _number(name: str, value: Expr) -> Type:
    if not is_number(value.type):
        raise ProgramError(f"`{name}` needs a number, not {value.type.value}", "write `CAST(x AS double)`", value.span)
    return value.type


@NUMBERS.binder("abs(x any) -> any")
def absolute(value: Expr) -> Expr:
    """The absolute value, in the same type."""
    type = _number("abs", value)
    return call("abs", abs if type.is_decimal else lambda number: fitted(type, abs(number)), [value], type)


@NUMBERS.function("width_bucket(x number, low number, high number, count long) -> long")
def width_bucket(number: float, low: float, high: float, count: int) -> Any:
    """Which of `count` equal buckets holds `x`, from 1. It is 0 before `low`, and `count + 1` from `high` on."""
    if count <= 0 or low == high:
        raise ValueError("the count must be above zero, and the bounds must differ")
    # As they are written, so that 0.3 starts the fourth tenth.
    at, start, end = (Fraction(str(value)) for value in (number, low, high))
    return fitted(Type.LONG, min(max((at - start) * count // (end - start) + 1, 0), count + 1))


def _toward_zero(number: Any, unit: int) -> Any:
    return number // unit if number >= 0 else -(-number // unit)


def _half_away(number: Any, unit: int) -> Any:
    whole = _toward_zero(number, unit)
    return whole + (2 * abs(number - whole * unit) >= unit) * (1 if number > 0 else -1)


def _rounding(name: str, divide: Division, value: Expr, places: Expr | None = None) -> Expr:
    type, arguments = _number(name, value), [value, *filter(None, [places])]
    if not type.is_decimal:
        return call(name, partial(_rounded_whole if type in BOUNDS else _rounded_real, divide, type), arguments, type)
    # Where the places vary by row, the type keeps its scale.
    wanted = literal(places) if places else 0
    scale = min(max(wanted, 0), type.scale) if isinstance(wanted, int) else type.scale
    result = decimal_of(type.precision - type.scale + 1, scale)

    def apply(unscaled: int, kept: int = 0) -> int:
        unit = 10 ** min(max(type.scale - kept, 0), 40)
        return decimals.checked(divide(unscaled, unit) * unit // 10 ** (type.scale - scale), result)

    return call(name, apply, arguments, result)


def _rounded_whole(divide: Division, type: Type, number: int, places: int = 0) -> Any:
    unit = 10 ** min(max(-places, 0), 20)
    return fitted(type, divide(number, unit) * unit)


def _rounded_real(divide: Division, type: Type, real: float, places: int = 0) -> Any:
    unit = 10.0 ** min(abs(places), 308)
    scaled = real * unit if places >= 0 else real / unit
    if abs(scaled) >= 2**53:
        return fitted(type, real)
    return fitted(type, divide(scaled, 1) / unit if places >= 0 else divide(scaled, 1) * unit)


for _name, _places, _divide, _doc in (
    ("round", " [, places long]", _half_away, "To that many places, or to none. Halves round away from zero."),
    ("trunc", " [, places long]", _toward_zero, "Cut toward zero, to that many places or to none."),
    ("floor", "", lambda number, unit: number // unit, "Rounded down."),
    ("ceil", "", lambda number, unit: -(-number // unit), "Rounded up."),
):
    NUMBERS.binder(f"{_name}(x any{_places}) -> any", _doc)(partial(_rounding, _name, _divide))

NUMBERS.aliases = {"ceil": ("ceiling",), "power": ("pow",)}
