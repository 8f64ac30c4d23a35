"""`math:` and `geo:`"""

import math
import random
import re
import string
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from headrace.errors import RowError
from headrace.functions.conversion import PARSERS, fitted
from headrace.functions.registry import Registry, call
from headrace.functions.signature import literal
from headrace.functions.values import BOUNDS
from headrace.plan.expressions import Constant, Expr, Type

MATH = Registry(
    "math",
    "A null argument gives null. Angles are in radians. A result that is not a finite number fails the row.",
    "null",
)
GEO = Registry("geo", "A null argument gives null.", "null")

_EARTH_RADIUS_M = 6_371_000
_DIGITS = string.digits + string.ascii_lowercase


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def _cube_root(x: float) -> float:
    # The C library's is a digit off for some exact cubes, such as 27.
    root = math.cbrt(x)
    return float(round(root)) if math.isfinite(root) and round(root) ** 3 == x else root


OF_ONE_NUMBER: dict[str, tuple[Callable[[float], float], str]] = {
    "abs": (math.fabs, "The absolute value."),
    "ceil": (_whole(math.ceil), "Rounded up."),
    "floor": (_whole(math.floor), "Rounded down."),
    "sqrt": (math.sqrt, "The square root."),
    "cbrt": (_cube_root, "The cube root."),
    "exp": (math.exp, "e to the power `x`."),
    "ln": (math.log, "The natural logarithm."),
    "log2": (math.log2, "The logarithm to base 2."),
    "log10": (math.log10, "The logarithm to base 10."),
    "sin": (math.sin, "The sine."),
    "cos": (math.cos, "The cosine."),
    "tan": (math.tan, "The tangent."),
    "asin": (math.asin, "The arc sine."),
    "acos": (math.acos, "The arc cosine."),
    "atan": (math.atan, "The arc tangent."),
    "sinh": (math.sinh, "The hyperbolic sine."),
    "cosh": (math.cosh, "The hyperbolic cosine."),
    "tanh": (math.tanh, "The hyperbolic tangent."),
    "toDegrees": (math.degrees, "Radians to degrees."),
    "toRadians": (math.radians, "Degrees to radians."),
}
for _name, (_function, _doc) in OF_ONE_NUMBER.items():
    MATH.function(f"{_name}(x number) -> double", _doc)(_function)

MATH.function("atan(y number, x number) -> double", "With two arguments, the angle of the point (x, y).")(math.atan2)
MATH.function("copySign(size number, sign number) -> double", "`size` with the sign of `sign`.")(math.copysign)
MATH.function("isNan(x number) -> bool", "Whether `x` is NaN.")(math.isnan)
MATH.function("isInfinite(x number) -> bool", "Whether `x` is infinite.")(math.isinf)
MATH.binder("e() -> double", "The base of the natural logarithm.")(lambda: Constant(math.e, type=Type.DOUBLE))
MATH.binder("pi() -> double", "Half a turn, in radians.")(lambda: Constant(math.pi, type=Type.DOUBLE))


@MATH.function("log(x number, base number) -> double")
def logarithm(x: float, base: float) -> float:
    """The logarithm. A base of 1 fails the row."""
    if base == 1:
        raise RowError("there is no logarithm to base 1")
    return math.log(x) / math.log(base)


@MATH.function("power(x number, y number) -> double")
def power(x: float, y: float) -> float:
    """`x` to the power `y`."""
    return math.pow(x, y)


@MATH.function("min(a number, b number) -> double")
def smaller(a: float, b: float) -> float:
    """The smaller."""
    return math.nan if math.isnan(b) else float(min(a, b))


@MATH.function("max(a number, b number) -> double")
def larger(a: float, b: float) -> float:
    """The larger."""
    return math.nan if math.isnan(b) else float(max(a, b))


@MATH.binder("round(x number) -> long")
@MATH.binder("round(x decimal) -> long")
def nearest(value: Expr) -> Expr:
    """The nearest integer, with halves rounded up. An int for a float or an int."""
    returns = Type.INT if value.type in (Type.INT, Type.FLOAT) else Type.LONG
    unit = 10**value.type.scale

    def rounded(x: float) -> Any:
        # Adding a half first would round 0.49999999999999994 up.
        whole = math.floor(x) if unit == 1 else x // unit
        return fitted(returns, whole + (2 * (x - whole * unit) >= unit))

    return call("math:round", rounded, [value], returns)


@MATH.function("signum(x number) -> int")
def signum(x: float) -> int:
    """-1, 0 or 1."""
    return (x > 0) - (x < 0)


@MATH.function("getExponent(x number) -> int")
def exponent(x: float) -> int:
    """The binary exponent of `x` as a double."""
    return 1024 if not math.isfinite(x) else max(math.frexp(x)[1] - 1, -1023) if x else -1023


@MATH.binder("rand([seed constant long]) -> double")
def uniform(seed: Expr | None = None) -> Expr:
    """A random number from 0 up to 1. The series of a seed starts again when the process does."""
    draw = random.Random(str(literal(seed))).random if seed else random.random
    return replace(call("math:rand", lambda *_: draw(), [seed] if seed else [], Type.DOUBLE), repeatable=False)


def _digits(name: str, code: str, value: Expr) -> Expr:
    if value.type not in BOUNDS:
        return call(f"math:{name}", _real_in_hex, [value], Type.STRING)
    mask = 2 * BOUNDS[value.type][1] + 1
    return call(f"math:{name}", lambda n: format(n & mask, code), [value], Type.STRING)


def _real_in_hex(x: float) -> str:
    text = re.sub(r"(?<=[0-9a-f])0*p\+?", "p", x.hex())
    return text.replace("inf", "Infinity").replace("nan", "NaN")


MATH.binder("bin(n long) -> string", "The binary digits, in two's complement.")(partial(_digits, "bin", "b"))
MATH.binder("oct(n long) -> string", "The octal digits, in two's complement.")(partial(_digits, "oct", "o"))
MATH.binder("hex(x number) -> string", "The hexadecimal digits; a real as `0x1.8p1`.")(partial(_digits, "hex", "x"))


@MATH.function("conv(digits string, fromBase int, toBase int) -> string")
def change_base(digits: str, from_base: int, to_base: int) -> str:
    """An integer of up to 64 digits in another base. Bases run from 2 to 36."""
    if not (2 <= from_base <= 36 and 2 <= to_base <= 36):
        raise RowError("a base must be from 2 to 36")
    if not re.fullmatch(f"[+-]?[{_DIGITS[:from_base]}]{{1,64}}", digits.lower()):
        raise RowError(f"the text is not an integer in base {from_base}")
    number = int(digits, from_base)
    rest, written = abs(number), ""
    while rest:
        rest, digit = divmod(rest, to_base)
        written = _DIGITS[digit] + written
    return "-" * (number < 0) + (written or "0")


def _parse(type: Type, text: str) -> Any:
    if (number := PARSERS[type](text)) is None:
        raise RowError(
            f"the text is not a number of type {type.value}", f"convert(s, '{type.value}') gives null instead"
        )
    return number


for _type in PARSERS:
    _signature = f"parse{_type.value.title()}(s string) -> {_type.value}"
    MATH.function(_signature, "The number that `s` spells. Other text fails the row.")(partial(_parse, _type))


@GEO.function("distance(lat1 number, lon1 number, lat2 number, lon2 number) -> double")
def distance(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """Metres between two points given in degrees, on a sphere of radius 6,371 km."""
    north, east = math.radians(lat2 - lat1), math.radians(lon2 - lon1)
    narrowing = math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    haversine = math.sin(north / 2) ** 2 + narrowing * math.sin(east / 2) ** 2
    return 2 * _EARTH_RADIUS_M * math.asin(math.sqrt(min(abs(haversine), 1.0)))
