"""Reads the field that a window takes as its clock."""

from typing import Any

from headrace.operators.contracts import Context
from headrace.operators.event_time import check_milliseconds
from headrace.operators.windows.base import Evaluator, time_evaluator
from headrace.plan.expressions import Expr, Type
from headrace.rows import Key, Row


def units_per_ms(time: Expr) -> int:
    return 1000 if time.type is Type.TIMESTAMP else 1


def in_milliseconds(time_of: Evaluator, time: Expr) -> Evaluator:
    units = units_per_ms(time)
    return time_of if units == 1 else lambda key, row: time_of(key, row) // units


def field_clock(context: Context, time: Expr) -> Evaluator:
    """Gives the time in the field's own unit."""
    time_of = time_evaluator(context, time)
    if time.type is not Type.LONG:
        return time_of

    def read(key: Key, row: Row) -> Any:
        check_milliseconds(time_ms := time_of(key, row))
        return time_ms

    return read
