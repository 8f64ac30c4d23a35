"""Intervals. No column has this type: one only stands beside a time, or as the size of a window or a frame."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError, RowError
from headrace.language.intervals import parse_interval
from headrace.plan.check.hints import a
from headrace.plan.coercion import adopted
from headrace.plan.expressions import Arithmetic, Constant, Expr, Type
from headrace.plan.views import terms
from headrace.plan.views.sql import typing
from headrace.plan.views.sql.scope import Block

TIMES: Final = (Type.TIMESTAMP, Type.DATE)

_EPOCH: Final = datetime(1970, 1, 1)
_ZERO: Final = terms.whole(0)


@dataclass(frozen=True)
class Interval:
    months: Expr = _ZERO
    microseconds: Expr = _ZERO
    # Set where it is the difference of these two times.
    between: tuple[Expr, Expr] | None = None

    def times(self, factor: Expr) -> "Interval":
        if factor.type not in (Type.INT, Type.LONG):
            raise ProgramError("an interval can be multiplied only by a whole number", "use a smaller unit")
        months, rest = (part if part == _ZERO else typing.arithmetic("*", part, factor) for part in self.parts)
        return Interval(months, rest)

    @property
    def parts(self) -> tuple[Expr, Expr]:
        return self.months, self.microseconds

    def constants(self, what: str) -> tuple[int, int]:
        months, microseconds = (part.value if isinstance(part, Constant) else None for part in self.parts)
        if months is None or microseconds is None:
            raise ProgramError(f"{what} must be a constant", "write it as `INTERVAL '5' MINUTE`")
        return months, microseconds

    def fixed(self, what: str) -> Expr:
        if self.months != _ZERO:
            raise ProgramError(f"{what} can't be in months or years, whose lengths vary", "give it in days")
        return self.microseconds


def parse(text: str) -> Interval:
    try:
        months, microseconds = parse_interval(text)
    except ValueError as error:
        raise ProgramError(str(error), "write it as `INTERVAL '5' MINUTE` or `INTERVAL '1 day 2 hours'`") from None
    return Interval(terms.whole(months), terms.whole(microseconds))


def operand(block: Block, node: Any) -> Expr | Interval:
    """A value, or an interval."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    with block.binding.at(node):
        if isinstance(node, exp.Interval):
            unit = node.text("unit")
            if isinstance(node.this, exp.Literal):
                return parse(f"{node.this.name} {unit}")
            return parse(f"1 {unit}").times(block.raw_value(node.this))
        if isinstance(node, exp.Cast) and node.to.is_type("interval") and node.this.is_string:
            return parse(node.this.name)
        if isinstance(node, exp.Neg) and isinstance(inner := node.this, exp.Interval):
            return _combined("*", operand(block, inner), terms.whole(-1))
        if sign := {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}.get(type(node)):
            return _combined(sign, operand(block, node.this), operand(block, node.expression))
        return block.raw_value(node)


def _combined(sign: str, left: Expr | Interval, right: Expr | Interval) -> Expr | Interval:
    if isinstance(left, Interval):
        if isinstance(right, Interval) and sign != "*":
            months, rest = (typing.arithmetic(sign, *pair) for pair in zip(left.parts, right.parts, strict=True))
            return Interval(months, rest)
        if isinstance(right, Interval) or sign == "-":
            raise ProgramError(
                f"`{sign}` does not apply to these", "add an interval to a time, or subtract it from one"
            )
        left, right = right, left
    if isinstance(right, Interval):
        return right.times(left) if sign == "*" else _moved(left, right.times(terms.whole(int(f"{sign}1"))))
    if sign == "*" or not {left.type, right.type} & set(TIMES):
        return typing.arithmetic(sign, left, right)
    if right.type in TIMES and sign == "+":
        left, right = right, left
    if left.type is Type.DATE and right.type in (Type.INT, Type.LONG):
        return Arithmetic(sign, left, right, type=Type.DATE)  # type: ignore[arg-type]
    left, right = adopted(left, right.type), adopted(right, left.type)
    if sign != "-" or left.type not in TIMES or right.type not in TIMES:
        hint = "add an interval, as in `at + INTERVAL '5' MINUTE`"
        raise ProgramError(f"`{sign}` does not apply to {a(left.type)} and {a(right.type)}", hint)
    if left.type is right.type is Type.DATE:
        return Arithmetic("-", left, right, type=Type.LONG)
    left, right = terms.as_timestamp(left), terms.as_timestamp(right)
    return Interval(_ZERO, Arithmetic("-", left, right, type=Type.LONG), (left, right))


def _moved(time: Expr, interval: Interval) -> Expr:
    time = adopted(time, Type.TIMESTAMP)
    if time.type not in TIMES:
        hint = "add milliseconds to a long, or make it a timestamp with `CAST(x AS timestamp)`"
        raise ProgramError(f"an interval can't be added to {a(time.type)}", hint)
    time = terms.as_timestamp(time)
    if interval.months != _ZERO:
        time = typing.call("add months", _add_months, Type.TIMESTAMP, time, interval.months)
    if interval.microseconds != _ZERO:
        time = terms.folded(Arithmetic("+", time, interval.microseconds, type=Type.TIMESTAMP))
    return time


def _add_months(instant_us: int, months: int) -> int:
    moment = _EPOCH + timedelta(microseconds=instant_us)
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    if not 1 <= year <= 9999:
        raise RowError("the time is outside the years 1 to 9999")
    moved = moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))
    return (moved - _EPOCH) // timedelta(microseconds=1)


def comparison(sign: str, left: Expr | Interval, right: Expr | Interval) -> Expr:
    if not isinstance(left, Interval) and not isinstance(right, Interval):
        return typing.comparison(sign, left, right)
    left, right = as_interval(left), as_interval(right)
    if right.between and not left.between:
        sign, left, right = terms.MIRRORED[sign], right, left
    if left.between:
        # In this form a join can read its bounds in time.
        right.fixed("an interval that is compared")
        return terms.compare(sign, left.between[0], _moved(left.between[1], right))
    return typing.comparison(sign, *(side.fixed("an interval that is compared") for side in (left, right)))


def as_interval(value: Expr | Interval) -> Interval:
    if isinstance(value, Interval):
        return value
    if isinstance(value, Constant) and isinstance(value.value, str):
        return parse(value.value)
    raise ProgramError(f"this is {a(value.type)}, and an interval is needed", "write it as `INTERVAL '5' MINUTE`")
