"""What the planner needs to know of functions, aggregators and windows. The engine fills the catalog.

An entry's `bind` checks the typed arguments of one call and prepares it, compiling a constant regular expression
for instance. It raises `ProgramError`; the checker adds the call's span if the error has none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from headrace.plan.expressions import Expr, Field, Type

Bound = TypeVar("Bound")


@dataclass(frozen=True)
class BoundStreamFunction:
    """`expand` takes the arguments' values and gives a tuple of the added fields for each copy of the row."""

    adds: tuple[Field, ...]
    expand: Callable[..., Any]
    # The row itself comes before the arguments.
    takes_row: bool = False
    # It does something that dropping its rows would not take back.
    has_effect: bool = field(default=False, kw_only=True)
    # Set where it takes them in other types than the program wrote.
    arguments: tuple[Expr, ...] | None = field(default=None, kw_only=True)
    module_digest: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class BoundAggregator:
    returns: Type
    # engine.operators.Context -> engine.operators.Aggregator
    build: Callable[[Any], Any]
    # Its state grows with the values that it holds.
    grows: bool = False
    # Set where it takes them in other types than the program wrote.
    arguments: tuple[Expr, ...] | None = field(default=None, kw_only=True)
    module_digest: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class BoundWindow:
    # engine.operators.Context -> engine.operators.Window
    build: Callable[[Any], Any]
    # When it emits, in words for `explain`.
    emits: str
    # "any key": running it apart for each value of any key gives each key the same events.
    # "own key": the same, but only for `key`.
    splits: Literal["any key", "own key", "never"] = "never"
    key: Expr | None = None
    # It emits by timer.
    timed: bool = False
    # What it emits depends on where chunks begin and end.
    reads_chunks: bool = False
    # It emits RESET.
    resets: bool = False
    # Nothing bounds its state but the number of keys ever seen.
    unbounded: bool = False


@dataclass(frozen=True)
class Entry(Generic[Bound]):
    """`name` is the classic one, with its namespace: `length`, `unique:time`, `str:concat`."""

    name: str
    usage: str
    doc: str
    bind: Callable[[Sequence[Expr]], Bound]
    aliases: tuple[str, ...] = ()


@dataclass
class Catalog:
    """Entries by name and by each alias. A scalar function binds to the expression that stands for the call."""

    functions: dict[str, Entry[Expr]] = field(default_factory=dict)
    stream_functions: dict[str, Entry[BoundStreamFunction]] = field(default_factory=dict)
    aggregators: dict[str, Entry[BoundAggregator]] = field(default_factory=dict)
    windows: dict[str, Entry[BoundWindow]] = field(default_factory=dict)
    # Stream functions with state, such as `reorder:kslack`. They run as windows that emit only CURRENT events,
    # and do not count as the input's window.
    buffers: dict[str, Entry[BoundWindow]] = field(default_factory=dict)
    # Buffers for the queries that the checker writes itself. They are no part of the language.
    own_buffers: dict[str, Entry[BoundWindow]] = field(default_factory=dict)
    # Compilers for `CREATE FUNCTION`, by language: (name, return type, body) -> entry.
    scripts: dict[str, Callable[[str, Type, str], Entry[Expr]]] = field(default_factory=dict)
    # An exact number as the value of a decimal field. One that does not fit fails its row, with the field's name.
    assign: Callable[[Field, Expr], Expr] = lambda field, value: value
    # The columns that the schema of a `model.Source` describes. This may ask a registry.
    columns: Callable[[Any], Sequence[Field]] = lambda source: ()
    # An operator with a time or an interval on either side: (operator, left, right).
    time_arithmetic: Callable[[str, Expr, Expr], Expr] = field(init=False)
    # Raises `ProgramError` for a faulty cron expression.
    check_cron: Callable[[str], object] = lambda expression: None
    # Raises `ProgramError` for a constant `within` or `per` that no row could be read with: (within, per, aggregation).
    check_range: Callable[[Sequence[Expr], Expr, Any], object] = lambda within, per, aggregation: None
