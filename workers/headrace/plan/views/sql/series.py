"""Binds `generate_series` and `range`, as an array for `UNNEST`."""

from collections.abc import Callable
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError, RowError
from headrace.plan.expressions import Call, Constant, Expr, Type
from headrace.plan.views import terms
from headrace.plan.views.sql import intervals
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block

_MOST_ITEMS: Final = 100_000


def is_series(node: Any) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in ("generate_series", "range")


def series(block: Block, call: Any) -> Expr:
    """`range` leaves its end out."""
    name, usage = call.name.lower(), f"write `{call.name}(1, 10)`, or give two times and an interval"
    if not 1 <= len(call.expressions) <= 3:
        raise ProgramError(f"`{call.name}` takes a start, an end and a step", usage)
    months = 0
    ends = [block.value(node) for node in call.expressions[:2]]
    if all(end.type in (Type.TIMESTAMP, Type.DATE) for end in ends) and len(call.expressions) == 3:
        months, microseconds = intervals.constant(block, call.expressions[2], "the step")
        if months and (microseconds or months < 0):
            raise unsupported("this step for a series", "take whole months forward, or a step with no months")
        type, arguments = Type.TIMESTAMP, [*map(terms.as_timestamp, ends), terms.whole(months or microseconds)]
    else:
        step = block.value(call.expressions[2]) if call.expressions[2:] else terms.whole(1)
        type, arguments = Type.LONG, [terms.whole(0), *ends, step][-3:]
        if any(argument.type not in (Type.INT, Type.LONG) for argument in arguments):
            raise ProgramError(f"`{call.name}` takes whole numbers or times", usage)
    has_end = name != "range"
    items = _months(block, arguments[0], months, has_end=has_end) if months else _items(has_end=has_end)
    if len(values := [one.value for one in arguments if isinstance(one, Constant)]) == len(arguments):
        try:
            items(*values)
        except RowError as error:
            raise ProgramError(error.message, error.hint) from None
    return Call(f"{name} of months" if months else name, tuple(arguments), items, type=Type.array(type))


def _items(*, has_end: bool) -> Callable[[int | None, int | None, int | None], list[int] | None]:
    def items(start: int | None, end: int | None, step: int | None) -> list[int] | None:
        if start is None or end is None or step is None:
            return None
        _check_length((end - start) // step if step else _MOST_ITEMS)
        return list(range(start, end + has_end * (1 if step > 0 else -1), step))

    return items


def _months(
    block: Block, first: Expr, months: int, *, has_end: bool
) -> Callable[[int | None, int | None, int | None], list[int] | None]:
    step = Constant((months, 0), type=Type.CALENDAR_INTERVAL)
    moved = block.binding.context.catalog.time_arithmetic("+", first, step)
    assert isinstance(moved, Call)

    def items(time: int | None, end: int | None, _: int | None) -> list[int] | None:
        if time is None or end is None:
            return None
        times: list[int] = []
        while time < end + has_end:
            _check_length(len(times))
            times.append(time)
            # Each goes on from the one before, as in SQL, so the 31st stays the 29th after February.
            time = int(moved.function(time, step.value))
        return times

    return items


def _check_length(steps: int) -> None:
    if steps >= _MOST_ITEMS:
        raise RowError(f"a series may have at most {_MOST_ITEMS:,} items", "take a longer step")
