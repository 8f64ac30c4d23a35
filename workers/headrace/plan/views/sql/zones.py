"""Which columns of a view are instants, and which are what a clock shows."""

from collections.abc import Iterable

from headrace.plan.clocks import clock_of, common_clock
from headrace.plan.expressions import Clock, Column, Expr
from headrace.plan.views import relations as rel
from headrace.plan.views.lineage import origins


class ColumnClocks:
    """A column that does not say which it is takes that from the values that it is made of."""

    def __init__(self, relations: Iterable[rel.Relation]) -> None:
        self._origins = origins(relations)
        self._known: dict[Column, Clock] = {}

    def of(self, value: Expr) -> Clock:
        return clock_of(value, self._of_column)

    def _of_column(self, column: Column) -> Clock:
        if column not in self._known:
            self._known[column] = common_clock(map(self.of, self._origins.get(column, ())))
        return self._known[column]
