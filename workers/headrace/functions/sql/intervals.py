"""Intervals, and arithmetic on times. `language.types` says how an interval is held."""

import re
from calendar import monthrange
from fractions import Fraction
from typing import Any, Final

from headrace.errors import ProgramError, RowError
from headrace.functions import instants
from headrace.functions.conversion import fitted
from headrace.functions.registry import call
from headrace.language.intervals import MONTHS, parse_interval, unit_named
from headrace.plan.coercion import adopted, is_null, is_number, widened
from headrace.plan.expressions import Arithmetic, Constant, Expr, Type, children

_TIMES: Final = (Type.TIMESTAMP, Type.DATE)
_INTERVALS: Final = (Type.INTERVAL, Type.CALENDAR_INTERVAL)


def constant(text: Expr) -> Expr:
    assert isinstance(text, Constant)
    try:
        months, us = parse_interval(text.value)
    except ValueError as error:
        raise ProgramError(str(error), "write `INTERVAL '5' MINUTE` or `INTERVAL '1 day 2 hours'`", text.span) from None
    return Constant((months, us), type=Type.CALENDAR_INTERVAL) if months else Constant(us, type=Type.INTERVAL)


def from_text(text: Expr) -> Expr:
    """Written `text::interval`. It can have months or years only if a literal names them, as in `n || ' months'`."""
    if text.type in _INTERVALS:
        return text
    if text.type is not Type.STRING and not is_null(text):
        raise ProgramError(f"a value of type {text.type.value} is no interval", "write `INTERVAL (n) SECOND`")
    if _names_months(text):
        return call("cast_interval", parse_interval, [text], Type.CALENDAR_INTERVAL)
    return call("cast_interval", _without_months, [text], Type.INTERVAL)


def _names_months(text: Expr) -> bool:
    if isinstance(text, Constant) and isinstance(text.value, str):
        return any(unit_named(word) in MONTHS for word in re.findall("[A-Za-z]+", text.value))
    return any(map(_names_months, children(text)))


def _without_months(text: str) -> int:
    months, us = parse_interval(text)
    if months:
        raise RowError("this interval has months or years, which have no one length", "write `INTERVAL (n) MONTH`")
    return us


def moved(us: int, by: Any) -> int:
    """By a calendar interval. A day that the new month lacks becomes its last."""
    moment = instants.to_datetime(us)
    year, month = divmod(moment.year * 12 + moment.month - 1 + by[0], 12)
    moment = moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))
    return instants.checked_timestamp(instants.from_datetime(moment) + by[1])


def time_arithmetic(operator: Any, left: Expr, right: Expr) -> Expr:
    """For an operator with a time or an interval on either side."""
    if operator in "+*" and right.type in (_TIMES if operator == "+" else _INTERVALS):
        left, right = right, left
    if operator in "*/" and left.type in _INTERVALS and is_number(right.type):
        return _scaled(operator, left, right)
    if operator in "+-":
        right = adopted(right, Type.INTERVAL)
        left, right = adopted(left, right.type), adopted(right, left.type)
        if left.type is Type.DATE and right.type in (Type.INT, Type.LONG):
            return Arithmetic(operator, left, right, type=Type.DATE)
        if left.type in _TIMES and right.type in _INTERVALS:
            start = _timestamp(left)
            if right.type is Type.INTERVAL:
                return Arithmetic(operator, start, right, type=Type.TIMESTAMP)
            return call("+ months", moved, [start, right if operator == "+" else _negated(right)], Type.TIMESTAMP)
        if operator == "-" and left.type is right.type is Type.DATE:
            return Arithmetic("-", left, right, type=Type.LONG)
        if operator == "-" and left.type in _TIMES and right.type in _TIMES:
            return Arithmetic("-", _timestamp(left), _timestamp(right), type=Type.INTERVAL)
        if left.type is right.type is Type.INTERVAL:
            return Arithmetic(operator, left, right, type=Type.INTERVAL)
        if left.type in _INTERVALS and right.type in _INTERVALS:
            sides = [left, right if operator == "+" else _negated(right)]
            return call("+ intervals", _sum, sides, Type.CALENDAR_INTERVAL)
    hint = "add an interval to a time, as in `at + INTERVAL '5' MINUTE`, or subtract two times"
    raise ProgramError(f"`{operator}` does not apply to {left.type.value} and {right.type.value}", hint)


def _sum(*intervals: Any) -> tuple[int, int]:
    months, us = zip(*((0, one) if isinstance(one, int) else one for one in intervals), strict=True)
    return fitted(Type.LONG, sum(months)), fitted(Type.LONG, sum(us))


def _timestamp(time: Expr) -> Expr:
    return widened(time, Type.TIMESTAMP) or time


def _negated(interval: Expr) -> Expr:
    return _scaled("*", interval, Constant(-1, type=Type.INT))


def _scaled(operator: str, interval: Expr, number: Expr) -> Expr:
    is_whole_product = operator == "*" and number.type in (Type.INT, Type.LONG)
    if interval.type is Type.CALENDAR_INTERVAL:
        if not is_whole_product:
            raise ProgramError("months can only be multiplied by a whole number", "give the interval in days")
        return call("* months", lambda parts, n: (parts[0] * n, parts[1] * n), [interval, number], interval.type)
    if is_whole_product:
        return Arithmetic("*", interval, number, type=Type.INTERVAL)
    unit = 10**number.type.scale

    def scale(us: int, factor: Any) -> Any:
        exact = Fraction(factor) / unit
        return (
            fitted(Type.LONG, round(us * exact if operator == "*" else us / exact))
            if exact or operator == "*"
            else None
        )

    return call(f"{operator} interval", scale, [interval, number], Type.INTERVAL)
