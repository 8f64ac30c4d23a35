"""A view's stored rows, as an on-demand statement reads them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Final

from headrace.codegen.context import StageContext
from headrace.codegen.failures import ignore
from headrace.codegen.views.outputs import ViewRows
from headrace.codegen.views.view import CompiledView
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.physical.conditions import equalities, of_side
from headrace.plan.views.circuit import SortKey, View
from headrace.plan.views.terms import is_scalar
from headrace.rows import WHOLE, Row

# Within each of these, equal values are stored as the same bytes.
_SPELLED_ALIKE: Final = ({Type.INT, Type.LONG}, {Type.STRING}, {Type.BOOL}, {Type.DATE}, {Type.TIMESTAMP})


def view_rows(tasks: Iterable[StageContext], view: View, condition: Expr | None) -> list[Row]:
    """In the view's order, and then by their values, so that the answer does not depend on the number of slots."""
    rows: list[Row] = []
    for context in tasks:
        context.module.helper(ignore)
        # A row that fails was reported when it came.
        own = context.stage.view(context.topology, view.name)
        stored = ViewRows(context, own, CompiledView(context, own, lambda error, *failure: ignore(error)).dataflow)
        write = context.expressions
        holds = write.compiled(write.value(condition) if condition else "True")
        pinned = {at: write.compiled(write.value(given)) for at, given in _pinned(condition).items()}
        context.module.link()
        candidates = stored.candidates({at: value(WHOLE, ()) for at, value in pinned.items()})
        found = ((*row, context.clock.now_ms) for row, count in candidates for _ in range(count))
        rows += (row for row in found if holds(WHOLE, row))
    plain = [at for at, field in enumerate(view.fields) if is_scalar(field.type)]
    rows.sort(key=lambda row: [(row[at] is None, row[at]) for at in plain])
    for key in reversed(view.order):
        rows.sort(key=partial(rank, key), reverse=key.descending)
    return rows


def _pinned(condition: Expr | None) -> dict[int, Expr]:
    """The value that the condition gives each field, by position."""
    return {
        own.index: given
        for own, given in equalities(condition, of_side(0)).items()
        if isinstance(own, Column) and any({own.type, given.type} <= alike for alike in _SPELLED_ALIKE)
    }


def rank(key: SortKey, row: Row) -> tuple[bool, Any]:
    value = row[key.column.index]
    return (value is None) == (key.descending == key.nulls_first), 0 if value is None else value
