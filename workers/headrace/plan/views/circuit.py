"""The physical plan of a view: operators that turn changes to their inputs into changes to their output.

A change is a row and a weight: how many copies of the row were added, or if negative removed. An operator takes the
changes of a step together, or in parts if they are many. Its feeds give each change a key, and it keeps its state apart
by that key, so a shuffle can stand at the end of any feed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal

from headrace.errors import Span
from headrace.plan.catalog import BoundAggregator
from headrace.plan.expressions import Column, Expr, Field, Type
from headrace.plan.views.json_values import Places

# The last field of the stream that carries the changes of a view whose rows can change.
WEIGHT = Field("_weight", Type.LONG)
DAY_US = 86_400_000_000
# The microseconds in one unit of a column that holds a time.
UNIT_US = {Type.TIMESTAMP: 1, Type.LONG: 1000, Type.DATE: DAY_US}


@dataclass(frozen=True)
class Grid:
    """Windows of `size` that start every `slide`, counted from the epoch. Days and months are those of `zone`."""

    slide: int
    size: int
    unit: Literal["microsecond", "day", "month"] = "microsecond"
    zone: str = "UTC"


@dataclass(frozen=True)
class SortKey:
    column: Column
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class Horizon:
    """State can go once the clock is more than `lag_us` past its `column`, since no change can reach it after that."""

    column: Column
    lag_us: int
    # The column is one of the feed's key, and not of its row.
    in_key: bool = True


# The steps of a feed. Each adds its columns after those that the row has.


@dataclass(frozen=True)
class Where:
    condition: Expr


@dataclass(frozen=True)
class Compute:
    value: Expr


@dataclass(frozen=True)
class Expand:
    """A row for each item of an array. Adds the item and its position from 1, or nulls if it `keeps_empty`."""

    items: Expr
    type: Type
    keeps_empty: bool


@dataclass(frozen=True)
class Assign:
    """A row for each window that holds the time. Adds the window's start and end."""

    time: Column
    grid: Grid


@dataclass(frozen=True)
class Repeat:
    times: Column


Step = Where | Compute | Expand | Assign | Repeat


@dataclass(frozen=True)
class Feed:
    """What is done with each change between two operators. It keeps no state, and compiles to one loop."""

    # A position in `View.operators`.
    source: int
    steps: tuple[Step, ...]
    key: tuple[Column, ...]
    row: tuple[Column, ...]
    adds_only: bool

    @property
    def expressions(self) -> list[Expr]:
        """Those of its steps."""
        return [value for step in self.steps for value in vars(step).values() if isinstance(value, Expr)]

    @property
    def multiplies(self) -> bool:
        """Whether a change can become several."""
        hops = (step.grid.slide != step.grid.size for step in self.steps if isinstance(step, Assign))
        return any(hops) or any(isinstance(step, Expand | Repeat) for step in self.steps)

    def computed(self, width: int) -> dict[int, Expr]:
        """The values of its `Compute` steps by position, if its source has so many columns."""
        added = (2 if isinstance(step, Assign | Expand) else int(isinstance(step, Compute)) for step in self.steps)
        places = zip(self.steps, accumulate(added, initial=width), strict=False)
        return {at: step.value for step, at in places if isinstance(step, Compute)}


@dataclass(frozen=True)
class Operator:
    """Its expressions read the `row` of a feed: `Column.side` is the feed's position."""

    feeds: tuple[Feed, ...]
    # Of its output.
    types: tuple[Type, ...]


@dataclass(frozen=True)
class Scan(Operator):
    """A stream, whose last column is the event's time in ms, or else a table or a view whose rows change."""

    name: str
    is_stream: bool


@dataclass(frozen=True)
class OneRow(Operator):
    """A row with no columns, from the start: what a `SELECT` with no `FROM` reads."""


@dataclass(frozen=True)
class Union(Operator):
    pass


@dataclass(frozen=True)
class Measure:
    """An aggregate or window function. Rows count where `only` is true. `parameter` is a constant argument."""

    function: str
    arguments: tuple[Column, ...]
    type: Type
    only: Column | None = None
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    parameter: Any = None
    # For a user's aggregator, whose name is the parameter.
    extension: BoundAggregator | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Aggregate(Operator):
    """Gives the key and the measures. With no key there is always one row. `final` gives a row only at the horizon."""

    measures: tuple[Measure, ...]
    horizon: Horizon | None
    final: bool


@dataclass(frozen=True)
class Recall(Operator):
    """Gives the key, and a value of it that calls a user's function. That is computed once, and stored."""

    value: Expr
    horizon: Horizon | None


@dataclass(frozen=True)
class Band:
    """One side of a join is sorted by `column`, and searched between bounds: a column of the other, and an offset."""

    column: Column
    low: tuple[Column, int] | None = None
    high: tuple[Column, int] | None = None


JoinKind = Literal["inner", "left", "full", "semi", "anti", "mark"]


@dataclass(frozen=True)
class Join(Operator):
    """Rows match if their keys are equal and the condition holds. A `mark` join adds whether the left row has one."""

    kind: JoinKind
    condition: Expr | None
    outputs: tuple[Column, ...]
    bands: tuple[Band | None, Band | None]
    horizons: tuple[Horizon | None, Horizon | None]


@dataclass(frozen=True)
class Threshold(Operator):
    """The left rows whose first column compares so with the value of their key's only right row."""

    operator: str


@dataclass(frozen=True)
class AsOf(Operator):
    """Each left row and the last right row that is not after it, by their first columns."""

    is_strict: bool
    keeps_unmatched: bool
    horizons: tuple[Horizon | None, Horizon | None]


Ranking = Literal["row_number", "rank", "dense_rank"]


@dataclass(frozen=True)
class Top(Operator):
    """The rows of each key whose ranking is above `offset` and at most `limit`, and if `numbered` that ranking."""

    order: tuple[SortKey, ...]
    ranking: Ranking
    offset: int
    limit: int
    numbered: bool
    horizon: Horizon | None


@dataclass(frozen=True)
class Frame:
    """Offsets from the current row, in rows or in the value sorted by. A `start` of None is the partition's."""

    start: Any
    end: Any
    is_range: bool = False


@dataclass(frozen=True)
class Over(Operator):
    """Each row, and the measures of its frame."""

    order: tuple[SortKey, ...]
    frame: Frame
    measures: tuple[Measure, ...]
    horizon: Horizon | None


@dataclass(frozen=True)
class Sessions(Operator):
    """The first column is the time. Gives each row, or with `measures` the key and those; then the start and end."""

    gap_us: int
    measures: tuple[Measure, ...] | None
    horizon: Horizon | None
    final: bool
    # No row comes after a later one.
    in_order: bool


@dataclass(frozen=True)
class LateCheck:
    """An event is late if the clock is more than `lag_us` past its time, or with a grid has closed its first window."""

    time: Column
    lag_us: int
    grid: Grid | None = None


@dataclass(frozen=True)
class View:
    """Its changes leave on the stream of its name: plain rows if it `adds_only`, and else rows that end in `WEIGHT`.

    The changes of one step are one chunk, with the removals first.
    """

    name: str
    fields: tuple[Field, ...]
    # Each comes after its sources.
    operators: tuple[Operator, ...]
    output: Feed
    # The column of `output` that holds a row's event time in ms. Without one it is the time of the step.
    time: Column | None
    # The positions of the fields that identify a row. None if rows can repeat.
    key: tuple[int, ...] | None
    # Of an `ORDER BY` on its own fields.
    order: tuple[SortKey, ...] = ()
    # By stream.
    late_checks: Mapping[str, tuple[LateCheck, ...]] = field(default_factory=dict)
    final: bool = False
    retention_ms: int | None = None
    # By the position of a field: how far behind the clock a row that is yet to come or change can be.
    lags_us: Mapping[int, int] = field(default_factory=dict)
    # Of its name, and of its query, which unlike its options holds no secret.
    span: Span | None = field(default=None, compare=False, repr=False)
    body: Span | None = field(default=None, compare=False, repr=False)
    # So many of its last fields are there only for `order`.
    sort_fields: int = field(default=0, compare=False, repr=False)
    # It has an `ORDER BY`, even if on more than its fields.
    is_sorted: bool = field(default=False, compare=False, repr=False)
    # For each field, where its text is JSON.
    json_places: tuple[Places, ...] = field(default=(), compare=False, repr=False)

    @property
    def adds_only(self) -> bool:
        return self.output.adds_only

    @property
    def uses_time(self) -> bool:
        return self.final or self.retention_ms is not None

    @property
    def reads_changes(self) -> bool:
        """Whether any input's rows can be updated or deleted."""
        return any(isinstance(operator, Scan) and not operator.is_stream for operator in self.operators)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The streams, tables and views that it reads."""
        return tuple(operator.name for operator in self.operators if isinstance(operator, Scan))

    def feeds_from(self, input: str) -> list[Feed]:
        scans = {at for at, one in enumerate(self.operators) if isinstance(one, Scan) and one.name == input}
        feeds = self.output, *(feed for operator in self.operators for feed in operator.feeds)
        return [feed for feed in feeds if feed.source in scans]
