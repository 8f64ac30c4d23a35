"""The conversions that happen by themselves: to a type that holds the value, and from a literal to its place's type."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from headrace.errors import ProgramError, Span
from headrace.language.intervals import parse_interval
from headrace.language.types import MAX_PRECISION
from headrace.plan.expressions import NUMERIC, Arithmetic, Call, Choice, Clock, Constant, Expr, Type

_DAY_US = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WHOLE_DIGITS = {Type.INT: 10, Type.LONG: 19}
_WRITTEN_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
# With an exponent, SQL takes it for a double.
_WITH_A_POINT = re.compile(r"-?\d*\.\d*+(?![eE])")
# As in `5 min`. A bare number could be in any unit, so it is no interval.
_DURATION = re.compile(r"\d+\s*[A-Za-z]{3}")
# Python would take the offset of `2026-03-01+01:00` for a time of day, and the 15 of `09:30.15` for a fraction.
_TIME_LITERAL = re.compile(r"\d{4}-\d\d-\d\d(?![+-]|.\d\d(?::?\d\d)?[.,]|.*[.,]\d{7})")


def is_null(value: Expr) -> bool:
    return isinstance(value, Constant) and value.value is None


def is_number(type: Type) -> bool:
    return type in NUMERIC or type.is_decimal


def adopted(value: Expr, type: Type) -> Expr:
    """A literal beside a `type`: `null` takes that type, `1.1` is exact beside a decimal, and text may be a time."""
    if isinstance(value, Call) and value.name == "list_value" and type.kind == "array" and value.type is not type:
        items = [widened(item, type.element) for item in value.arguments]
        return replace(value, arguments=tuple(filter(None, items)), type=type) if all(items) else value
    if not isinstance(value, Constant):
        return (type.is_decimal and _exact(value)) or value
    if value.value is None:
        return replace(value, type=type)
    if type.is_decimal and value.type in (Type.INT, Type.LONG, Type.DOUBLE):
        return _exact_literal(value)
    if type in (Type.TIMESTAMP, Type.DATE) and value.type is Type.STRING:
        return _time_literal(value, type)
    if type is Type.INTERVAL and value.type is Type.STRING:
        with suppress(ValueError):
            months, us = parse_interval(value.value)
            return value if months else replace(value, value=us, type=type)
    if type is Type.INTERVAL and value.span and _DURATION.match(value.span.text, value.span.start, value.span.end):
        return replace(value, value=value.value * 1000, type=type) if value.type is Type.LONG else value
    return value


def written_number(literal: Constant) -> Decimal:
    """With the digits of the program's text, which may be more than a double holds."""
    text = _WRITTEN_NUMBER.match(literal.span.text, literal.span.start) if literal.span else None
    return Decimal(text[0] if text and float(text[0]) == literal.value else repr(literal.value))


def _exact_literal(literal: Constant) -> Expr:
    number = written_number(literal) if literal.type is Type.DOUBLE else Decimal(literal.value)
    whole, _, fraction = f"{number:f}".partition(".")
    unscaled = int(whole + fraction)
    precision = max(len(str(abs(unscaled))), len(fraction))
    if precision > MAX_PRECISION:
        return literal
    return replace(literal, value=unscaled, type=Type.decimal(precision, len(fraction)))


def _exact(value: Expr) -> Expr | None:
    """In exact numbers, unless a real other than a literal has a part in it, as none has in `1 - 0.1 * n`."""
    if value.type is not Type.DOUBLE:
        return value if as_decimal(value.type) else None
    match value:
        case Constant(span=span) if value.value is None or (span and _WITH_A_POINT.match(span.text, span.start)):
            literal = adopted(value, Type.decimal(1, 0))
            return literal if literal.type.is_decimal else None
        case Arithmetic(operator="+" | "-" | "*" | "%"):
            left, right = _exact(value.left), _exact(value.right)
            if left and right and (common := common_type(left.type, right.type)) and common.is_decimal:
                with suppress(ProgramError):
                    return decimal_arithmetic(value.operator, left, right, common, value.span)
        case Choice() if branches := _all_exact([value.then, value.otherwise]):
            return replace(value, then=branches[0], otherwise=branches[1], type=branches[0].type)
        case Call(name="coalesce" | "default") if arguments := _all_exact(value.arguments):
            return replace(value, arguments=tuple(arguments), type=arguments[0].type)
        case Call(function=partial(func=function)) if function is _widen:
            return _exact(value.arguments[0])
    return None


def _all_exact(values: Sequence[Expr]) -> list[Expr] | None:
    exact = list(filter(None, map(_exact, values)))
    return unified(exact) if len(exact) == len(values) and any(one.type.is_decimal for one in exact) else None


def _time_literal(literal: Constant, type: Type) -> Expr:
    text = literal.value.strip()
    try:
        if not _TIME_LITERAL.match(text):
            raise ValueError
        if type is Type.DATE and len(text) == len("2026-03-01"):
            return replace(literal, value=(date.fromisoformat(text) - _EPOCH.date()).days, type=type)
        moment = datetime.fromisoformat(text)
        since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC) - _EPOCH
    except (ValueError, OverflowError):
        hint = "write it as '2026-03-01' or '2026-03-01T09:30:00Z', to the microsecond at most"
        raise ProgramError(f"this text is not a {type.value}", hint, literal.span) from None
    return replace(literal, value=since_epoch // timedelta(microseconds=1), type=Type.TIMESTAMP, clock=Clock.ANY)


def as_decimal(type: Type) -> Type | None:
    """The decimal that holds every value of an exact number."""
    return type if type.is_decimal else Type.decimal(_WHOLE_DIGITS[type], 0) if type in _WHOLE_DIGITS else None


def decimal_of(whole_digits: int, scale: int) -> Type:
    """Past 38 digits it is the whole part that gives way, and a value that needs more fails its row."""
    return Type.decimal(max(1, min(MAX_PRECISION, whole_digits + scale)), scale)


def common_type(first: Type, second: Type) -> Type | None:
    """The type that values of both convert to, if there is one."""
    if first is second:
        return first
    if first in NUMERIC and second in NUMERIC:
        return max(first, second, key=NUMERIC.index)
    if is_number(first) and is_number(second):
        if (one := as_decimal(first)) and (other := as_decimal(second)):
            return decimal_of(max(t.precision - t.scale for t in (one, other)), max(one.scale, other.scale))
        return Type.DOUBLE
    return Type.TIMESTAMP if {first, second} == {Type.TIMESTAMP, Type.DATE} else None


def unified(values: list[Expr]) -> list[Expr] | None:
    """The values in one type, or None if there is none."""
    if decimal := next((value.type for value in values if value.type.is_decimal), None):
        values = [value if isinstance(value, Constant) else adopted(value, decimal) for value in values]
    model = min(values, key=_pliancy)
    values = [adopted(value, model.type) for value in values]
    type: Type | None = model.type
    for value in values:
        type = type and common_type(type, value.type)
    results = [type and widened(value, type) for value in values]
    return [result for result in results if result] if all(results) else None


def _pliancy(value: Expr) -> int:
    """How readily a value takes the type of those beside it: a null most, and then an empty array and a literal."""
    if isinstance(value, Call) and value.name == "list_value":
        return min([2, *map(_pliancy, value.arguments)])
    return 3 * is_null(value) + (isinstance(value, Constant) and not value.type.is_decimal)


def widened(value: Expr, type: Type) -> Expr | None:
    """`value` as a `type`, or None if `type` is not the wider of the two."""
    value = adopted(value, type)
    if value.type is type:
        return value
    if common_type(value.type, type) is not type and not (type.is_decimal and isinstance(value, Constant)):
        return None
    if type is Type.TIMESTAMP:
        midnight = _times(value, Constant(_DAY_US, type=Type.LONG), type)
        return replace(midnight, clock=Clock.WALL) if isinstance(midnight, Constant) else midnight
    if type.is_decimal:
        return rescaled(value, type) if as_decimal(value.type) and value.type.scale <= type.scale else None
    if value.type.is_decimal:
        return Arithmetic("/", value, _one(value.type.scale), type=type, span=value.span)
    inline = {Type.LONG: "{0}", Type.DOUBLE: "float({0})"}.get(type, "")
    return Call("convert", (value,), partial(_widen, type), inline=inline, type=type)


def decimal_arithmetic(operator: Any, left: Expr, right: Expr, common: Type, span: Span | None) -> Expr:
    one, other = as_decimal(left.type), as_decimal(right.type)
    assert one and other
    if operator == "*":
        if (scale := one.scale + other.scale) > MAX_PRECISION:
            message = f"this product has {scale} digits after the point, and the limit is {MAX_PRECISION}"
            raise ProgramError(message, "round a part of it first, as in `convert(x, 'decimal(18,4)')`", span)
        return Arithmetic("*", left, right, type=decimal_of(one.precision + other.precision - scale, scale), span=span)
    left, right = at_scale(left, common), at_scale(right, common)
    # Few quotients end, so no decimal holds them. Both sides are exact, so the double is the nearest one.
    type = Type.DOUBLE if operator == "/" else decimal_of(common.precision - common.scale + 1, common.scale)
    return Arithmetic(operator, left, right, type=common if operator == "%" else type, span=span)


def at_scale(value: Expr, type: Type) -> Expr:
    """A field whose scale is right already stays a field, so that an index can find it."""
    return value if value.type.scale == type.scale else rescaled(value, type)


def rescaled(value: Expr, type: Type) -> Expr:
    """An exact number as a decimal with at least as many digits after the point. That is a product with 1.00."""
    return value if value.type is type else _times(value, _one(type.scale - value.type.scale), type)


def _one(scale: int) -> Constant:
    return Constant(10**scale, type=decimal_of(1, scale))


def _times(value: Expr, factor: Constant, type: Type) -> Expr:
    if isinstance(value, Constant) and (not type.is_decimal or abs(value.value * factor.value) < 10**type.precision):
        return replace(value, value=value.value * factor.value, type=type)
    return Arithmetic("*", value, factor, type=type, span=value.span)


def _widen(type: Type, number: Any) -> Any:
    if number is None or type is Type.LONG:
        return number
    return struct.unpack("f", struct.pack("f", number))[0] if type is Type.FLOAT else float(number)
