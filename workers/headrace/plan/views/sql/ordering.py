"""Breaks ties, so that all the parts of a query that depend on an order see the rows in one sequence."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Final

from headrace.plan.expressions import Call, Column, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import Measure, SortKey
from headrace.plan.views.sql.scope import Block
from headrace.plan.views.uniqueness import is_unique_on

IN_ORDER: Final = ("first", "last", "string_agg", "array_agg")
# The parameter of a `min` that stands for `any_value`.
ANY_VALUE: Final = "any value"

Order = tuple[SortKey, ...]


def reversed_keys(keys: Order) -> Order:
    return tuple(SortKey(key.column, not key.descending, not key.nulls_first) for key in keys)


def can_tie(relation: rel.Relation, keys: tuple[Column, ...], order: Order) -> bool:
    return not is_unique_on(relation, [*keys, *(key.column for key in order)])


def ties_in(relation: rel.Relation, keys: tuple[Column, ...], order: Order, name: Hashable) -> rel.Ties | None:
    """`name` is the same each time that a clause is bound, as it is for each use of a `WITH` query."""
    return rel.Ties(name, tuple(rel.by_age(relation.columns))) if can_tie(relation, keys, order) else None


def in_one_order(block: Block, keys: tuple[Column, ...], measures: Mapping[Measure, Column]) -> rel.Measures:
    """Each alone would break ties by its own argument, and two would then give parts of different rows."""
    is_shared = sum(m.function in IN_ORDER or m.parameter == ANY_VALUE for m in measures) > 1
    given = [
        (column, _any_value(block, m, is_shared) if m.parameter == ANY_VALUE and m.function == "min" else m)
        for m, column in measures.items()
    ]
    ranked = [measure for _, measure in given if measure.function in IN_ORDER and not measure.distinct]
    arguments = dict.fromkeys(m.arguments[0] for m in sorted(ranked, key=lambda measure: bool(measure.order)))

    def completed(measure: Measure) -> Measure:
        if measure.function not in IN_ORDER:
            return measure
        order, (value,) = measure.order, measure.arguments
        order = order if order or measure.distinct else block.inherited_order()
        sorted_by = [key.column for key in order]
        if len(ranked) > 1 and not measure.distinct and can_tie(block.relation, keys, order):
            order += tuple(_by_value(block, column) for column in arguments if column not in sorted_by)
        elif not order and terms.is_scalar(value.type):
            # Rows have no order of their own, and the result must not depend on how they came.
            order = (SortKey(value),)
        if measure.function == "last":
            return replace(measure, function="first", order=reversed_keys(order))
        return replace(measure, order=order)

    return tuple((column, completed(measure)) for column, measure in given)


def _any_value(block: Block, measure: Measure, is_shared: bool) -> Measure:
    """Alone it is the least value, which costs least to keep. Beside others it is that of their first row."""
    if not is_shared:
        return replace(measure, parameter=None)
    only = terms.all_of(filter(None, [measure.only, terms.is_present(measure.arguments[0])]))
    return replace(measure, function="first", only=block.column_for(only), parameter=None)


def _by_value(block: Block, column: Column) -> SortKey:
    if terms.is_scalar(column.type):
        return SortKey(column)
    return SortKey(block.column_for(Call("written out", (column,), repr, type=Type.STRING)))
