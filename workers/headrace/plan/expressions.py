"""Typed expressions, with every name resolved to a position."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from ctypes import c_float
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any, Literal

from headrace.errors import Span
from headrace.language.types import SIMPLE as SIMPLE
from headrace.language.types import Type as Type

# Narrowest first: mixed arithmetic takes the later of its two types.
NUMERIC = (Type.INT, Type.LONG, Type.FLOAT, Type.DOUBLE)


class Clock(IntEnum):
    """What a timestamp stands for. Where several meet, the last in this order holds."""

    # A null, or text in quotes, which takes after what stands beside it.
    ANY = 1
    # What a clock somewhere shows: SQL's `timestamp`.
    WALL = 2
    # The same, for an instant that was only declared to be what clocks in UTC show.
    UTC_WALL = 3
    # An instant that SQL would declare as `timestamp`, in the habit of keeping those in UTC.
    UNSTATED = 4
    # SQL's `timestamptz`.
    INSTANT = 5
    # In a struct whose members differ.
    MIXED = 6


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    clock: Clock | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Expr:
    """Two expressions are equal when they compute the same thing, wherever they stand."""

    type: Type = field(kw_only=True)
    span: Span | None = field(kw_only=True, default=None, compare=False, repr=False)
    # None where it follows from the operands.
    clock: Clock | None = field(kw_only=True, default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Constant(Expr):
    """A literal. A `float` is already rounded to 32 bits, and a null has the type that its place asks for."""

    value: Any


@dataclass(frozen=True)
class Column(Expr):
    """A field of the input row, counting those that stream functions have added so far.

    `side` is 1 for the right side of a join, in its `on` and in the selector. It is 0 everywhere else: in the
    handlers of either side, and for the candidate event in a pattern's filter.
    """

    side: int
    index: int


@dataclass(frozen=True)
class Timestamp(Expr):
    """`eventTimestamp()`, or with `side` that of one row of a join."""

    side: int | None = None


@dataclass(frozen=True)
class StepColumn(Expr):
    """A field of an event that a pattern step holds; null if there is no such event.

    `position` indexes the step's events as Python does (-1 is `[last]`). In a step's own filter the candidate is
    not among them yet. With no position the value is the list of that field over all the step's events.
    `index` -1 is the event's timestamp, so `b is null` is `IsNull` of that.
    In an expression window's condition, step 0 holds `first` and step 1 holds `last`.
    """

    step: int
    position: int | None
    index: int


@dataclass(frozen=True)
class OutputColumn(Expr):
    """A selected field: in `having`, and in the `on` and `set` of a table action."""

    index: int


@dataclass(frozen=True)
class TableColumn(Expr):
    """`T.f` inside `in T`, or in the `on` and `set` of an action on `T`."""

    table: str
    index: int


@dataclass(frozen=True)
class Parameter(Expr):
    """A value that is known before a table is searched. The engine makes these for external tables."""

    index: int


@dataclass(frozen=True)
class AggregateValue(Expr):
    """The present value of `aggregates[index]` of the selector or window that holds this expression."""

    index: int


@dataclass(frozen=True)
class Member(Expr):
    """A member of a struct; null if the struct is."""

    operand: Expr
    index: int


@dataclass(frozen=True)
class Arithmetic(Expr):
    """On the numbers as a row holds them, so the checker has given the decimals of a sum or a quotient one scale."""

    operator: Literal["+", "-", "*", "/", "%"]
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Comparison(Expr):
    operator: Literal["==", "!=", "<", "<=", ">", ">="]
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Logical(Expr):
    operator: Literal["and", "or"]
    left: Expr
    right: Expr


@dataclass(frozen=True)
class Not(Expr):
    operand: Expr


@dataclass(frozen=True)
class IsNull(Expr):
    operand: Expr


@dataclass(frozen=True)
class Choice(Expr):
    """`ifThenElse` and `case`. Only the chosen branch is evaluated."""

    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True)
class InTable(Expr):
    table: str
    condition: Expr


@dataclass(frozen=True)
class Call(Expr):
    """A scalar function. `function` takes the arguments' values, after the wall clock in ms if it `reads_clock`."""

    name: str
    arguments: tuple[Expr, ...]
    function: Callable[..., Any] = field(compare=False, repr=False)
    reads_clock: bool = False
    # False for what may answer differently each time it is called.
    repeatable: bool = True
    # The source of a function that the topology defines.
    body: str = field(default="", repr=False)
    # For a user's function, a digest of its module's code.
    module_digest: str = field(default="", compare=False, repr=False)
    # For a batch or `async` function: takes many rows' values, and gives each one's result or `RowError`.
    batch: Callable[..., list[Any]] | None = field(default=None, compare=False, repr=False)
    # For calls that overlap: what each row adds to the time of a batch if all run into their time-out.
    longest_row_ms: float = field(default=0, compare=False, repr=False)
    # For a function that gives null for any null, and costs less than a call: Python that gives the same for the other
    # values. `{0}` is the first argument, `{t}` a free name, and `{call}` the call itself, for the unusual cases.
    inline: str = field(default="", compare=False, repr=False)


def children(expr: Expr) -> Iterator[Expr]:
    for part in fields(expr):
        value = getattr(expr, part.name)
        yield from (child for child in (value if isinstance(value, tuple) else (value,)) if isinstance(child, Expr))


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and everything inside it."""
    pending = [expr]
    while pending:
        yield (found := pending.pop())
        pending.extend(children(found))


def can_raise(*exprs: Expr | None) -> bool:
    """Whether computing any of them can fail a row."""
    return any(_may_fail(part) for expr in exprs if expr for part in walk(expr))


def _may_fail(part: Expr) -> bool:
    if isinstance(part, Arithmetic) and part.type not in (Type.FLOAT, Type.DOUBLE):
        divides_safely = part.operator == "/" and isinstance(part.right, Constant) and part.right.value != -1
        return part.operator != "%" and not divides_safely
    return isinstance(part, Arithmetic | Call | InTable)


def compared(comparison: Comparison) -> tuple[Expr, Expr]:
    """The two sides as they are compared. Beside a float, `0.1` is the float that reads as 0.1, and not the double."""
    left, right = comparison.left, comparison.right
    return as_compared(left, right.type), as_compared(right, left.type)


def as_compared(value: Expr, other: Type) -> Expr:
    if not (other is Type.FLOAT and isinstance(value, Constant) and value.type is Type.DOUBLE and value.value):
        return value
    rounded = c_float(value.value).value
    reads_alike = any(float(f"{rounded:.{digits}g}") == value.value for digits in range(6, 10))
    return replace(value, value=rounded, type=Type.FLOAT) if reads_alike else value


def conjuncts(condition: Expr | None) -> list[Expr]:
    """The parts of a condition that must all hold."""
    if isinstance(condition, Logical) and condition.operator == "and":
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [] if condition is None else [condition]
