"""Expressions over variables. Until a view is lowered, a `Column`'s index names one value in the whole view."""

import operator
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from itertools import count
from typing import Any, Final, Literal

from headrace.errors import RowError
from headrace.plan.clocks import clock_of, on_clock
from headrace.plan.expressions import (
    Arithmetic,
    Call,
    Choice,
    Column,
    Comparison,
    Constant,
    Expr,
    IsNull,
    Logical,
    Member,
    Not,
    Type,
    children,
    walk,
)
from headrace.plan.views.circuit import UNIT_US
from headrace.plan.views.json_values import is_json

TRUE: Final = Constant(True, type=Type.BOOL)
FALSE: Final = Constant(False, type=Type.BOOL)
MIRRORED: Final[dict[str, Any]] = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SAME: Final = "is not distinct from"
_EXACT: Final = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Variables:
    def __init__(self) -> None:
        self._numbers = count()

    def new(self, type: Type) -> Column:
        return Column(0, next(self._numbers), type=type)


def null(type: Type) -> Constant:
    return Constant(None, type=type)


def whole(number: int) -> Constant:
    return Constant(number, type=Type.LONG)


def negation(condition: Expr) -> Expr:
    return condition.operand if isinstance(condition, Not) else Not(condition, type=Type.BOOL)


def is_absent(value: Expr) -> Expr:
    return IsNull(value, type=Type.BOOL)


def is_present(value: Expr) -> Expr:
    return negation(is_absent(value))


def compare(sign: Any, left: Expr, right: Expr) -> Expr:
    """For values of one type."""
    return Comparison(sign, left, right, type=Type.BOOL)


def same(left: Expr, right: Expr) -> Expr:
    """Equality of values of one type, where null equals null."""
    return Call(_SAME, (left, right), operator.eq, type=Type.BOOL)


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Choice(condition, then, otherwise, type=then.type)


def first_present(value: Expr, fallback: Expr) -> Expr:
    return choose(is_present(value), value, fallback)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _chain("and", list(conditions)) or TRUE


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _chain("or", list(conditions)) or FALSE


def _chain(word: Literal["and", "or"], parts: list[Expr]) -> Expr | None:
    """Balanced, since a long list would otherwise be too deep to walk."""
    if len(parts) < 2:
        return next(iter(parts), None)
    half = (len(parts) + 1) // 2
    left, right = _chain(word, parts[:half]), _chain(word, parts[half:])
    assert left and right
    return Logical(word, left, right, type=Type.BOOL)


def parts_of(condition: Expr, word: str = "and") -> list[Expr]:
    if isinstance(condition, Logical) and condition.operator == word:
        return parts_of(condition.left, word) + parts_of(condition.right, word)
    return [] if word == "and" and condition == TRUE else [condition]


def used(*exprs: Expr | None) -> set[Column]:
    return {part for expr in exprs if expr for part in walk(expr) if isinstance(part, Column)}


def can_fail(value: Expr) -> bool:
    return any(isinstance(part, Arithmetic) or (isinstance(part, Call) and part.name != _SAME) for part in walk(value))


def calls_user(expr: Expr) -> bool:
    """Such a function may not give the same answer twice."""
    return any(isinstance(part, Call) and (part.module_digest or part.body) for part in walk(expr))


def substituted(expr: Expr, values: Mapping[Any, Expr]) -> Expr:
    if not values:
        return expr
    if expr in values:
        return on_clock(values[expr], expr.clock)
    return with_children(expr, lambda child: substituted(child, values))


def with_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    changed: dict[str, Any] = {}
    for part in fields(expr):
        value = getattr(expr, part.name)
        if isinstance(value, Expr):
            changed[part.name] = change(value)
        elif isinstance(value, tuple) and part.name != "value":
            changed[part.name] = tuple(change(item) if isinstance(item, Expr) else item for item in value)
    return replace(expr, **changed) if changed else expr


def folded(expr: Expr) -> Expr:
    """A function of constants as a constant. One that fails is left to fail each row that reaches it."""
    values = [child.value for child in children(expr) if isinstance(child, Constant)]
    if len(values) != len(list(children(expr))):
        return expr
    # A user's function does not run while a program is checked.
    is_builtin = isinstance(expr, Call) and not expr.module_digest
    if isinstance(expr, Call) and is_builtin and expr.repeatable and not expr.reads_clock and is_scalar(expr.type):
        with suppress(RowError, ArithmeticError, ValueError):
            constant = on_clock(Constant(expr.function(*values), type=expr.type), clock_of(expr))
            # As a constant, JSON would be plain text.
            return expr if is_json(expr) and constant.value is not None else constant
    if isinstance(expr, Arithmetic) and expr.operator in _EXACT and all(type(value) is int for value in values):
        result = _EXACT[expr.operator](*values)
        limit = (
            10**expr.type.precision
            if expr.type.is_decimal
            else 2**57
            if expr.type in (*UNIT_US, Type.INTERVAL)
            else 2**31
        )
        if abs(result) < limit and expr.type not in (Type.FLOAT, Type.DOUBLE, Type.DATE):
            return on_clock(Constant(result, type=expr.type), clock_of(expr))
    return expr


def is_scalar(type: Type) -> bool:
    return not type.is_nested and type not in (Type.OBJECT, Type.CALENDAR_INTERVAL)


def is_null_without(expr: Expr, absent: set[Column]) -> bool:
    """Whether it is sure to be null where these columns are."""
    if isinstance(expr, Arithmetic | Comparison | Not | Member):
        return any(is_null_without(child, absent) for child in children(expr))
    if isinstance(expr, Call) and expr.repeatable:
        given = (null(part.type) if is_null_without(part, absent) else part for part in expr.arguments)
        return folded(replace(expr, arguments=tuple(given))) == null(expr.type)
    return expr in absent or expr == null(expr.type)


def rejects(condition: Expr, absent: set[Column]) -> bool:
    """Whether it can't be true where these columns are null."""
    match condition:
        case Logical(operator=word, left=left, right=right):
            return (any if word == "and" else all)(rejects(side, absent) for side in (left, right))
        case Not(operand=IsNull(operand=value)):
            return is_null_without(value, absent)
    return is_null_without(condition, absent)


def equated(condition: Expr) -> tuple[Expr, Expr] | None:
    """The two sides of an equality."""
    if isinstance(condition, Comparison) and condition.operator == "==":
        return condition.left, condition.right
    if isinstance(condition, Call) and condition.name == _SAME:
        return condition.arguments[0], condition.arguments[1]
    return None


def across(sides: tuple[Expr, Expr] | None, left: set[Column], right: set[Column]) -> tuple[Expr, Expr] | None:
    """The two values in the order (of `left`, of `right`), if each reads only its own."""
    for one, other in (sides, sides[::-1]) if sides else ():
        if used(one) and used(other) and used(one) <= left and used(other) <= right:
            return one, other
    return None


def shifted(expr: Expr) -> tuple[Expr, int]:
    """A whole number or a time as another value of its type, and the constant that is added to that."""
    if isinstance(expr, Arithmetic) and expr.operator in "+-" and expr.type in (*UNIT_US, Type.INT):
        for value, step in ((expr.left, expr.right), (expr.right, expr.left))[: 1 + (expr.operator == "+")]:
            if isinstance(step, Constant) and step.value is not None and value.type is expr.type:
                base, offset = shifted(value)
                return base, offset + (step.value if expr.operator == "+" else -step.value)
    return expr, 0


def as_timestamp(time: Expr) -> Expr:
    """Of a timestamp, a date or a long in ms."""
    unit = UNIT_US[time.type]
    return time if unit == 1 else folded(Arithmetic("*", time, whole(unit), type=Type.TIMESTAMP))


def time_source(expr: Expr) -> tuple[Column, int] | None:
    """The column that a time follows, and how many microseconds it is ahead."""
    if expr.type not in UNIT_US:
        return None
    base, offset = shifted(expr)
    inner = base.left if isinstance(base, Arithmetic) and base.left.type in UNIT_US else None
    found = time_source(inner) if inner and as_timestamp(inner) == base else None
    column, ahead_us = found or (base, 0)
    return (column, ahead_us + offset * UNIT_US[expr.type]) if isinstance(column, Column) else None
