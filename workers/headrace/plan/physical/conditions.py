"""Finds in a condition the parts that an index, or a database, can answer."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.expressions import (
    Call,
    Column,
    Comparison,
    Expr,
    Parameter,
    TableColumn,
    Timestamp,
    children,
    compared,
    conjuncts,
    walk,
)

MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

# Whether an expression is a field of the rows that are being searched.
Searched = Callable[[Expr], bool]


def of_side(side: int) -> Searched:
    return lambda expr: isinstance(expr, Column | Timestamp) and expr.side == side


def of_table(table: str) -> Searched:
    return lambda expr: isinstance(expr, TableColumn) and expr.table == table


def rewrite(expr: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """A copy with each outermost part for which `change` has an answer replaced by it."""
    if (changed := change(expr)) is not None:
        return changed
    parts = {}
    for part in fields(expr):
        value = getattr(expr, part.name)
        if isinstance(value, Expr):
            parts[part.name] = rewrite(value, change)
        elif isinstance(expr, Call) and part.name == "arguments":
            parts[part.name] = tuple(rewrite(argument, change) for argument in value)  # type: ignore[assignment]
    return replace(expr, **parts)  # type: ignore[arg-type]


def on_one_row(expr: Expr) -> Expr:
    """An expression over one side of a join, as one over that side's row alone."""
    return rewrite(expr, lambda part: replace(part, side=0) if isinstance(part, Column | Timestamp) else None)


def comparisons(condition: Expr | None, searched: Searched) -> Iterator[tuple[Expr, str, Expr]]:
    """(what is computed from a searched row alone, operator, what is known before the search) that must hold."""
    for part in conjuncts(condition):
        if isinstance(part, Comparison) and part.operator in MIRRORED and is_repeatable(part):
            left, right = compared(part)
            for own, operator, given in (left, part.operator, right), (right, MIRRORED[part.operator], left):
                variables = [leaf for leaf in walk(own) if not any(children(leaf)) and not hasattr(leaf, "value")]
                if variables and all(map(searched, variables)) and not any(map(searched, walk(given))):
                    yield own, operator, given


def equalities(condition: Expr | None, searched: Searched) -> dict[Expr, Expr]:
    return {own: given for own, operator, given in comparisons(condition, searched) if operator == "=="}


def pushed_down(condition: Expr | None, searched: Searched, table: str) -> tuple[list[Expr], list[Expr]]:
    """The conditions that a database can test, and the values of their parameters."""
    parameters: list[Expr] = []

    def translate(part: Expr) -> Expr | None:
        if isinstance(part, Column | TableColumn) and searched(part):
            return TableColumn(table, part.index, type=part.type)
        if any(map(searched, walk(part))):
            return None
        parameters.append(part)
        return Parameter(len(parameters) - 1, type=part.type)

    def can_push(part: Expr) -> bool:
        own = [inner for inner in walk(part) if any(map(searched, walk(inner)))]
        return bool(own) and is_repeatable(part) and not any(isinstance(inner, Call | Timestamp) for inner in own)

    return [rewrite(part, translate) for part in conjuncts(condition) if can_push(part)], parameters
