"""Binds intervals, and the operators that a time or an interval stands beside."""

import re
from typing import Any

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.language.intervals import unit_named
from headrace.plan.expressions import Arithmetic, Constant, Expr, Type
from headrace.plan.views import terms
from headrace.plan.views.sql import typing
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block

_TIMES = ("timestamp", "date", "interval")
_COLONS = {"HOUR TO MINUTE": 1, "HOUR TO SECOND": 2, "DAY TO SECOND": 2}
_FRACTION = re.compile(r"[-+]?\d*\.\d*[1-9]\d*")


def parsed(block: Block, text: str) -> Expr:
    return block.binding.context.catalog.functions["interval"].bind([Constant(text, type=Type.STRING)])


def written(block: Block, node: Any) -> Expr:
    """`INTERVAL '5' MINUTE`, `INTERVAL '1 day'` or `INTERVAL (n) DAY`."""
    unit = node.text("unit")
    span = node.args.get("unit")
    # Whatever the span says, `1:30` is read as hours and minutes.
    if isinstance(span, exp.IntervalSpan) and node.this.name.count(":") != _COLONS.get(span.sql().upper()):
        raise unsupported(f"this `INTERVAL` of `{span.sql()}`", "name each unit, as in '1 minute 30 seconds'")
    is_apart = "second" not in (unit_named(unit) or "second") and not node.args.get("fraction_in_string")
    if is_apart and _FRACTION.fullmatch(node.this.name):
        message = f"SQL drops the fraction of a number that stands apart from `{unit}`"
        raise ProgramError(message, f"write `INTERVAL '{node.this.name} {unit.lower()}'`")
    if isinstance(node.this, exp.Literal):
        return parsed(block, f"{node.this.name} {unit}")
    return arithmetic(block, "*", parsed(block, f"1 {unit}"), block.raw_value(node.this))


def arithmetic(block: Block, sign: str, left: Expr, right: Expr) -> Expr:
    if left.type.kind in _TIMES or right.type.kind in _TIMES:
        return terms.folded(block.binding.context.catalog.time_arithmetic(sign, left, right))
    return typing.arithmetic(sign, left, right)


def comparison(block: Block, sign: str, left: Expr, right: Expr) -> Expr:
    if Type.CALENDAR_INTERVAL in (left.type, right.type):
        hint = "give it in days, or add it to a time, as in `b > a + INTERVAL '1 month'`"
        raise unsupported("a comparison with months or years, whose lengths vary", hint)
    if Type.INTERVAL not in (left.type, right.type):
        return typing.comparison(sign, left, right)
    left, right = _adopted(block, left), _adopted(block, right)
    if isinstance(left, Constant):
        sign, left, right = terms.MIRRORED[sign], right, left
    is_difference = isinstance(left, Arithmetic) and left.left.type is Type.TIMESTAMP and left not in block.group_keys
    if is_difference and isinstance(left, Arithmetic) and isinstance(right, Constant) and right.type is Type.INTERVAL:
        # In this form a join can read its bounds in time.
        return terms.compare(sign, left.left, arithmetic(block, "+", left.right, right))
    return typing.comparison(sign, left, right)


def _adopted(block: Block, value: Expr) -> Expr:
    return parsed(block, value.value) if isinstance(value, Constant) and isinstance(value.value, str) else value


def constant(block: Block, node: Any, what: str) -> tuple[int, int]:
    """Its months and its microseconds."""
    value = _adopted(block, block.value(node))
    if not isinstance(value, Constant) or value.type.kind != "interval" or value.value is None:
        raise ProgramError(f"{what} must be a constant interval", "write it as `INTERVAL '5' MINUTE`")
    return (0, value.value) if value.type is Type.INTERVAL else (value.value[0], value.value[1])
