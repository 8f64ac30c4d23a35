"""Where the values of a column come from."""

from collections.abc import Iterable
from typing import Final

from headrace.plan.coercion import is_null
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.views import relations as rel

# These give one of their argument's values, or one between two of those.
_PICKING: Final = ("min", "max", "first", "last", "nth", "mode", "quantile_cont", "quantile_disc")


def origins(relations: Iterable[rel.Relation]) -> dict[Column, tuple[Expr, ...]]:
    """For each column in or below these that is computed, picked or united: the expressions that give its values."""
    found: dict[Column, tuple[Expr, ...]] = {}
    for node in (node for relation in relations for node in rel.descendants(relation)):
        if isinstance(node, rel.Map):
            found |= {column: (value,) for column, value in node.values}
        elif isinstance(node, rel.Union):
            found |= zip(node.outputs, zip(*node.sources, strict=True), strict=True)
        elif isinstance(node, rel.Keyed):
            found |= {column: measure.arguments for column, measure in node.measures if measure.function in _PICKING}
        # A window that follows a zone has instants for edges.
        if isinstance(node, rel.Sessions) or (isinstance(node, rel.Windows) and node.grid.zone == "UTC"):
            found |= dict.fromkeys([node.start, node.end], (node.time,))
    return found


def is_untyped_null(relation: rel.Relation, column: Column) -> bool:
    """Whether it holds only the literal `NULL`, which takes the type of what it meets."""
    if column.type is not Type.OBJECT:
        return False
    known, pending, seen = origins([relation]), [column], {column}
    while pending:
        if not (values := known.get(pending.pop())) or not all(isinstance(v, Column) or is_null(v) for v in values):
            return False
        pending += (fresh := {value for value in values if isinstance(value, Column)} - seen)
        seen |= fresh
    return True
