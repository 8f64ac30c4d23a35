"""The operators that bring rows to a query's selector."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from headrace.plan import model
from headrace.plan.expressions import Expr, Field
from headrace.plan.physical.access import Access
from headrace.plan.physical.operators.base import Operator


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
    # A key has one group, whose result is passed on as a row.
    gives_one: bool = False
    keeps_state = uses_time = True


@dataclass(frozen=True)
class Ledger(Operator):
    """Keeps what each row of a window put into the aggregates or the output, until it leaves."""

    keeps_state = True


@dataclass(frozen=True)
class Lookup(Operator):
    """A side of a join that is only searched: a table or a named aggregation."""

    name: str
    access: Access = None
    # The aggregates of a key's rows are remembered, and revised or forgotten when one of those rows changes.
    remembers_totals: bool = False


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
    # For each side: whether its rows are gone as soon as they have probed.
    fleeting: tuple[bool, ...]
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
    # For each step, the fields that are equal in all the events of a match. Empty unless events that differ in them
    # have no effect on each other.
    ties: tuple[tuple[Expr, ...], ...] = ()
    keeps_state = uses_time = multiplies_rows = True
