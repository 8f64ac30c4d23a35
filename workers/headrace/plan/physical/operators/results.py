"""The operators that compute a query's results and hand them on."""

from collections.abc import Iterable
from dataclasses import dataclass

from headrace.plan import model
from headrace.plan.expressions import Constant, Expr
from headrace.plan.physical.access import Access
from headrace.plan.physical.operators.base import Operator
from headrace.plan.physical.risks import Risks


@dataclass(frozen=True)
class Aggregate(Operator):
    calls: tuple[model.AggregateCall, ...]
    group_by: tuple[Expr, ...]
    ttl_ms: int | None = None
    # The aggregators keep the state that lets rows leave, and the rows of its one input do leave one by one.
    removes: bool = False
    subtracts: bool = False
    # The numbers of the calls that the generated code steps by itself.
    inlined: frozenset[int] = frozenset()
    has_one_group: bool = False
    keeps_state = True
    keeps_rows = False

    @property
    def stepped_by(self) -> list[Expr]:
        """All that it needs to know of a row."""
        needed = list(self.expressions)[len(self.group_by) * self.has_one_group :]
        return [expr for expr in dict.fromkeys(needed) if not isinstance(expr, Constant)]

    @property
    def expressions(self) -> Iterable[Expr]:
        return *self.group_by, *(argument for call in self.calls for argument in call.arguments)

    @property
    def uses_time(self) -> bool:
        return self.ttl_ms is not None


@dataclass(frozen=True)
class LocalAggregate(Aggregate):
    """Aggregates that end with each chunk, and live in local variables."""

    by_column: bool = False
    keeps_state = False


@dataclass(frozen=True)
class ResultSetAggregate(LocalAggregate):
    """Over the matches of one row of a stream with no window, or over the rows that a statement finds."""


@dataclass(frozen=True)
class Rollup(Operator):
    """The buckets of a named aggregation."""

    aggregation: model.Aggregation
    keeps_state = sets_timers = True


@dataclass(frozen=True)
class Project(Operator):
    """The select list, with `having`, `order by` and `limit`."""

    selector: model.Selector
    # Each event of a chunk gives a result of its own. Otherwise the chunk is a closed batch or a result set.
    is_running: bool = False

    @property
    def can_fail_any_row(self) -> bool:
        """Whether a row can fail here even if another's result takes the place of its own."""
        return Risks(self.selector, ()).of_rows

    @property
    def expressions(self) -> Iterable[Expr | None]:
        return *self.selector.values, *self.selector.sort_values, self.selector.where, self.selector.having

    @property
    def arranges(self) -> bool:
        return bool(self.selector.order_by or self.selector.offset or self.selector.limit is not None)


@dataclass(frozen=True)
class RateLimit(Operator):
    rate: model.Rate
    keeps_state = reads_clock = multiplies_rows = True

    @property
    def uses_time(self) -> bool:
        return self.rate.every_ms is not None


@dataclass(frozen=True)
class Sink(Operator):
    """Hands rows to a stream or a named window."""

    action: model.Action


@dataclass(frozen=True)
class TableWrite(Sink):
    """Inserts, updates or deletes a table's rows."""

    table: model.Table
    access: Access = None
    can_raise = keeps_state = True
    keeps_rows = False

    @property
    def expressions(self) -> Iterable[Expr | None]:
        return self.action.on, *(value for _, value in self.action.assignments)

    @property
    def uses_time(self) -> bool:
        return self.table.ttl_ms is not None
