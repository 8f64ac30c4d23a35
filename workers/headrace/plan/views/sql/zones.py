"""Which timestamps are what a clock shows, and not instants. No type says so, and `AT TIME ZONE` goes by it."""

from collections.abc import Iterable
from typing import Final

from headrace.plan.check.context import Context
from headrace.plan.coercion import is_null
from headrace.plan.expressions import Call, Column, Constant, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.lineage import origins

# `timezone` knows its own results by this name.
_WALL_CLOCK: Final = "wall clock"
_UTC: Final = Constant("UTC", type=Type.STRING)


class WallClocks:
    """`timezone` sees only its operand's expression, so the columns in that are marked while it is bound."""

    def __init__(self, context: Context, relations: Iterable[rel.Relation]) -> None:
        relations = list(relations)
        self._timezone, self._origins = context.catalog.functions["timezone"], origins(relations)
        scans = (node for relation in relations for node in rel.descendants(relation) if isinstance(node, rel.Scan))
        views = ((scan, context.views[scan.name]) for scan in scans if scan.kind == "view")
        # None for a column that holds only nulls, which can be either.
        self._known: dict[Column, bool | None] = {
            scan.fields[position]: True for scan, view in views for position in view.wall_clocks
        }

    def at_time_zone(self, zone: Expr, time: Expr) -> Expr:
        marks = self._marks(time)
        bound = self._timezone.bind([zone, terms.substituted(time, marks)])
        return terms.substituted(bound, {mark: column for column, mark in marks.items()})

    def holds(self, value: Expr) -> bool | None:
        if is_null(value):
            return None
        if value.type is not Type.TIMESTAMP:
            return value.type is Type.DATE
        if not isinstance(value, Column):
            marked = terms.substituted(value, self._marks(value))
            # In UTC, an instant is left as it is.
            return self._timezone.bind([_UTC, marked]) != marked
        if value not in self._known:
            kinds = set(map(self.holds, self._origins[value])) if value in self._origins else {False}
            self._known[value] = False if False in kinds else True in kinds or None
        return self._known[value]

    def _marks(self, value: Expr) -> dict[Column, Expr]:
        columns = (column for column in terms.used(value) if column.type is Type.TIMESTAMP and self.holds(column))
        return {column: Call(_WALL_CLOCK, (column,), int, type=column.type) for column in columns}
