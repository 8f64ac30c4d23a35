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
    ends = [block.value(node) for node in call.expressions[:2]]
    if all(end.type in (Type.TIMESTAMP, Type.DATE) for end in ends) and len(call.expressions) == 3:
        months, microseconds = intervals.constant(block, call.expressions[2], "the step")
        if months:
            raise unsupported("a series of months", "add `n * INTERVAL '1' MONTH` to its start, for a series of `n`")
        type, arguments = Type.TIMESTAMP, [*map(terms.as_timestamp, ends), terms.whole(microseconds)]
    else:
        step = block.value(call.expressions[2]) if call.expressions[2:] else terms.whole(1)
        type, arguments = Type.LONG, [terms.whole(0), *ends, step][-3:]
        if any(argument.type not in (Type.INT, Type.LONG) for argument in arguments):
            raise ProgramError(f"`{call.name}` takes whole numbers or times", usage)
    items = _items(has_end=name != "range")
    if len(values := [one.value for one in arguments if isinstance(one, Constant)]) == len(arguments):
        try:
            items(*values)
        except RowError as error:
            raise ProgramError(error.message, error.hint) from None
    return Call(name, tuple(arguments), items, type=Type.array(type))


def _items(*, has_end: bool) -> Callable[[int | None, int | None, int | None], list[int] | None]:
    def items(start: int | None, end: int | None, step: int | None) -> list[int] | None:
        if start is None or end is None or step is None:
            return None
        if not step or (end - start) // step >= _MOST_ITEMS:
            raise RowError(f"a series may have at most {_MOST_ITEMS:,} items", "take a longer step")
        return list(range(start, end + has_end * (1 if step > 0 else -1), step))

    return items
