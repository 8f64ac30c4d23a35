"""`WHERE`: what it says of the input filters rows before they are aggregated, and the rest is `HAVING`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.scope import Scope
from headrace.plan.check.suspects import bare_fields
from headrace.plan.expressions import (
    AggregateValue,
    Column,
    Expr,
    Logical,
    OutputColumn,
    StepColumn,
    Type,
    children,
    walk,
)


def written_conjuncts(condition: tree.Expression) -> list[tree.Expression]:
    if isinstance(condition, tree.Binary) and condition.operator == "and":
        return written_conjuncts(condition.left) + written_conjuncts(condition.right)
    return [condition]


def all_of(conditions: Sequence[Expr]) -> Expr | None:
    """Balanced, so that a list of any length stays shallow."""
    if len(conditions) < 2:
        return next(iter(conditions), None)
    halves = all_of(conditions[: len(conditions) // 2]), all_of(conditions[len(conditions) // 2 :])
    return reduce(lambda left, right: Logical("and", left, right, type=Type.BOOL), filter(None, halves))


def refuse_ambiguous(condition: tree.Expression, inputs: Scope, selector: model.Selector) -> None:
    selected = {field.name: value for field, value in zip(selector.fields, selector.values, strict=True)}
    for field in bare_fields(condition):
        if (
            field.name in selected
            and (meanings := inputs.meanings(field.name))
            and selected[field.name] not in meanings
        ):
            owner = next(row.label or row.origin for row in inputs.bare[0] if field.name in row.positions)
            message = f"in `where`, `{field.name}` could be the input's field or the selected value"
            hint = f"write `{owner}.{field.name}` for the input's, or test the selected one in `having`"
            raise ProgramError(message, hint, field.span)


def uses_aggregate(value: Expr, selector: model.Selector) -> bool:
    return any(
        isinstance(part, AggregateValue)
        or (isinstance(part, OutputColumn) and uses_aggregate(selector.values[part.index], selector))
        for part in walk(value)
    )


def varies_in_group(value: Expr, selector: model.Selector) -> bool:
    """Whether it reads a field that is neither grouped nor aggregated."""
    if isinstance(value, OutputColumn):
        selected = selector.values[value.index]
        return not uses_aggregate(selected, selector) and varies_in_group(selected, selector)
    if value in selector.group_by:
        return False
    return isinstance(value, Column | StepColumn) or any(varies_in_group(part, selector) for part in children(value))


def refuse_mixed(condition: Expr, written: tree.Expression, selector: model.Selector) -> None:
    """`status = 'paid' OR total > 50` can be tested neither before the rows are counted nor after."""
    if varies_in_group(condition, selector):
        message = "this part of `where` tests both an aggregate and a field that is not grouped"
        raise ProgramError(message, "to test each result, select the field and write `having`", written.span)


def filtered(source: model.Input, condition: Expr, aggregates: bool) -> model.Input:
    """The input with `WHERE` among its handlers.

    Rows are left out before a window whose contents are aggregated. A `unique:` window must still see them, since each
    replaces an earlier row.
    """
    handlers, window = list(source.handlers), source.window
    place = len(handlers)
    if aggregates and window and not window.name.startswith("unique:"):
        later = handlers[(before_window := handlers.index(window)) :]
        width = len(source.fields) - sum(len(h.bound.adds) for h in later if isinstance(h, model.StreamCall))
        if all(part.index < width for part in walk(condition) if isinstance(part, Column)):
            place = before_window
    handlers.insert(place, model.Filter(condition, from_where=True))
    return replace(source, handlers=tuple(handlers))
