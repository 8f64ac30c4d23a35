"""The physical operators. Each states the facts that the emitters and the worker need to know of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from headrace.plan import model
from headrace.plan.expressions import Constant, Expr, Field, can_raise
from headrace.plan.physical.access import Access
from headrace.plan.physical.risks import Risks
from headrace.plan.views.circuit import View


class Operator:
    """The defaults are those of an operator that looks at one row and remembers nothing."""

    @property
    def expressions(self) -> Iterable[Expr | None]:
        """Those that it evaluates for a row."""
        return ()

    @property
    def can_raise(self) -> bool:
        return can_raise(*self.expressions)

    @property
    def keeps_state(self) -> bool:
        return False

    @property
    def keeps_rows(self) -> bool:
        """Whole input rows may be stored or shown, and not only what its expressions make of them."""
        return self.keeps_state

    @property
    def uses_time(self) -> bool:
        """Its results depend on when rows come, so it needs them in order of time."""
        return False

    @property
    def sets_timers(self) -> bool:
        return self.uses_time

    @property
    def reads_clock(self) -> bool:
        """It needs the task's time, if only to stamp the rows that it lets go."""
        return self.sets_timers

    @property
    def multiplies_rows(self) -> bool:
        """One row may make it give any number."""
        return False


@dataclass(frozen=True)
class Scan(Operator):
    """The chunks of a stream, or the events of a named window."""

    stream: str
    # None for a named window.
    fields: tuple[Field, ...] | None
    # What the planner runs the query apart by, if anything, and what the rows of one key have in common.
    key: Expr | None = None
    apart_by: Expr | None = None
    # How the other side of a join searches this input's window.
    access: Access = None


@dataclass(frozen=True)
class Filter(Operator):
    condition: Expr

    @property
    def expressions(self) -> Iterable[Expr]:
        return (self.condition,)


@dataclass(frozen=True)
class Expand(Operator):
    """A stream function: each row becomes any number of wider ones."""

    call: model.StreamCall
    can_raise = multiplies_rows = True

    @property
    def keeps_rows(self) -> bool:
        return self.call.bound.takes_row

    @property
    def expressions(self) -> Iterable[Expr]:
        return self.call.arguments


@dataclass(frozen=True)
class Window(Operator):
    """A window, or a stream function with state."""

    call: model.WindowCall
    gives_expired: bool = False
    feeds_aggregates: bool = False
    # A join reads its contents.
    searched: bool = False
    # Rows come out some time after they went in.
    holds_rows_back: bool = False
    # Each row expires by a timer at its very instant.
    punctual: bool = True
    # It is unique by this, which all the rows of one key have in common.
    only_row_of: Expr | None = None
    # A single row goes through `push_one`.
    takes_one: bool = False
    keeps_state = reads_clock = True

    @property
    def expressions(self) -> Iterable[Expr]:
        return self.call.arguments

    @property
    def multiplies_rows(self) -> bool:
        return self.only_row_of is None

    @property
    def uses_time(self) -> bool:
        return self.call.bound.timed


@dataclass(frozen=True)
class ShortWindow(Operator):
    """A `length` window that lies in its aggregates' entry, and keeps only the values that they will subtract."""

    length: int
    keeps_state = True
    keeps_rows = False


@dataclass(frozen=True)
class PeriodTotals(Operator):
    """A tumbling time window whose rows are added to the aggregates as they come."""

    period_ms: int
    # An instant at which a period begins, or the zone whose days the periods are.
    start: int | str
    keeps_state = uses_time = multiplies_rows = True


@dataclass(frozen=True)
class Ledger(Operator):
    """Keeps what each row of a window put into the aggregates or the output, until it leaves."""

    keeps_state = True


@dataclass(frozen=True)
class Lookup(Operator):
    """A side of a join that is only searched: a table or a named aggregation."""

    name: str
    access: Access = None


# For how long a join remembers a pair: not at all, while the row that found it lasts, or while both rows do.
Tracking = Literal["none", "trigger", "both sides"]


@dataclass(frozen=True)
class Join(Operator):
    join: model.Join
    # What is left to test of `on`.
    condition: Expr | None
    # For each side: whether it holds nothing to match, and whether its rows search the other.
    bare: tuple[bool, bool]
    probes: tuple[bool, bool]
    # Both sides are tumbling windows that close together.
    same_period: bool
    tracking: Tracking
    # The sides with no window whose late rows can't be joined, since the rows that they should meet may have left.
    refuses_late: frozenset[int]
    # Rows whose key is null match nothing.
    needs_key: bool = False
    # The sides for which one row gives one result at most.
    gives_one: frozenset[int] = frozenset()

    @property
    def multiplies_rows(self) -> bool:
        return len(self.gives_one) < sum(self.probes)

    @property
    def expressions(self) -> Iterable[Expr | None]:
        return self.condition, self.join.per, *self.join.within

    @property
    def keeps_state(self) -> bool:
        return self.tracking != "none"

    @property
    def reads_clock(self) -> bool:
        return self.keeps_state or bool(self.refuses_late)


@dataclass(frozen=True)
class Match(Operator):
    """A pattern or a sequence."""

    pattern: model.Pattern
    keeps_state = uses_time = multiplies_rows = True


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


@dataclass(frozen=True)
class Timer(Operator):
    """A trigger, the purging of a partition, or the expiry of a table's rows."""

    name: str
    keeps_state = uses_time = True


@dataclass(frozen=True)
class Circuit(Operator):
    """The weighted operators of a view, which take a whole batch once its chunks have run."""

    view: View
    keeps_state = True

    @property
    def uses_time(self) -> bool:
        return self.view.uses_time
