"""A topology after names and types are checked. This is what the planner splits and the engine compiles."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from headrace.errors import Span
from headrace.plan.catalog import BoundAggregator, BoundStreamFunction, BoundWindow, Entry
from headrace.plan.expressions import Expr, Field
from headrace.plan.views.circuit import View

Kinds = Literal["current", "expired", "all"]
Granularity = Literal["sec", "min", "hour", "day", "month", "year"]


@dataclass(frozen=True)
class Located:
    span: Span | None = field(kw_only=True, default=None, compare=False, repr=False)


# Sources and sinks


@dataclass(frozen=True)
class Mapper(Located):
    """A format and its options, without the `map.` prefix. `type` is `json` unless the program names another."""

    type: str = "json"
    # The program named the mapper, so upstream's defaults apply (a JSON sink wraps rows in `event`).
    explicit: bool = False
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Field name -> path, for a source.
    attributes: Mapping[str, str] = field(default_factory=dict)
    # One template or named pairs, for a sink.
    payload: str | Mapping[str, str] | None = None


@dataclass(frozen=True)
class Source(Located):
    """Topics are named without the prefix."""

    topics: tuple[str, ...]
    mapper: Mapper = Mapper()
    # Positions of the fields that `key=` and `time=` name.
    key: int | None = None
    time: int | None = None
    # None where the option is not written.
    lateness_ms: int | None = None
    on_late: str | None = None
    # Every other option, as written. These may hold secrets.
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Set where the source feeds a table: the positions of its primary key. The stream's last field, `_deleted`, is
    # then no part of a record. A null value gives a row with it true, and the key's fields from the record's key.
    deletes_by: tuple[int, ...] = ()
    # Whether a record's key is the very text that a row's slot is computed from.
    has_text_key: bool = True

    @property
    def placed_by(self) -> int | None:
        """The field whose slot is the partition's. A key in another form hashes elsewhere, so its rows are shuffled."""
        return self.key if self.has_text_key else None


@dataclass(frozen=True)
class Sink(Located):
    type: Literal["kafka", "log"]
    topic: str
    mapper: Mapper = Mapper()
    options: Mapping[str, str] = field(default_factory=dict, repr=False)


# Definitions


@dataclass(frozen=True)
class Stream(Located):
    """Sources and sinks are filled in by the default rules too. The fault stream of `S` is a stream named `!S`."""

    name: str
    fields: tuple[Field, ...]
    sources: tuple[Source, ...] = ()
    sinks: tuple[Sink, ...] = ()
    # A row that fails in a reader of this stream goes to `!name` rather than to the dead letters.
    has_fault_stream: bool = False


@dataclass(frozen=True)
class Table(Located):
    name: str
    fields: tuple[Field, ...]
    # The primary key first, if there is one.
    unique: tuple[tuple[int, ...], ...] = ()
    indexes: tuple[tuple[int, ...], ...] = ()
    # A row goes this long after it was last written.
    ttl_ms: int | None = None
    replicated: bool = False
    # Read the topics that feed the table to their end before any row is joined to it.
    preload: bool = False
    # The options of a table in a SQL database; None for one kept in Headrace's own state. They may hold secrets.
    external: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class NamedWindow(Located):
    name: str
    fields: tuple[Field, ...]
    window: WindowCall
    outputs: Kinds = "all"


@dataclass(frozen=True)
class Trigger(Located):
    """Fires every `interval_ms`, by `cron`, or with neither once at the start. It is in `Topology.streams` too."""

    name: str
    interval_ms: int | None = None
    cron: str | None = None


@dataclass(frozen=True)
class Aggregation(Located):
    """`fields` are AGG_TIMESTAMP and then the selector's."""

    name: str
    fields: tuple[Field, ...]
    input: Input
    selector: Selector
    # A long or a date text; None for the event's timestamp.
    time: Expr | None
    # The granularities kept, finest first, each with its retention (None: for ever).
    retention_ms: Mapping[Granularity, int | None]
    # Whose calendar the buckets follow; None for UTC.
    zone: str | None = None


# Inputs


@dataclass(frozen=True)
class Filter:
    condition: Expr
    # Written as `WHERE`, which release 0.1.0 left out of the query's state name.
    from_where: bool = False


@dataclass(frozen=True)
class StreamCall(Located):
    name: str
    arguments: tuple[Expr, ...]
    bound: BoundStreamFunction = field(compare=False, repr=False)


@dataclass(frozen=True)
class AggregateCall(Located):
    name: str
    arguments: tuple[Expr, ...]
    bound: BoundAggregator = field(compare=False, repr=False)


@dataclass(frozen=True)
class WindowCondition(Expr):
    """The first argument of an expression window: its text, parsed and typed."""

    condition: Expr
    aggregates: tuple[AggregateCall, ...]


@dataclass(frozen=True)
class WindowCall(Located):
    """`name` is the catalog entry's own, whichever alias was written."""

    name: str
    arguments: tuple[Expr, ...]
    bound: BoundWindow = field(compare=False, repr=False)
    # From `Catalog.buffers`.
    is_buffer: bool = False


Handler = Filter | StreamCall | WindowCall


@dataclass(frozen=True)
class Input(Located):
    """A stream (`#name` inside a partition) or named window; in a join also a table or an aggregation."""

    name: str
    handlers: tuple[Handler, ...]
    # The fields after all handlers.
    fields: tuple[Field, ...]

    @property
    def window(self) -> WindowCall | None:
        return next((h for h in self.handlers if isinstance(h, WindowCall) and not h.is_buffer), None)


@dataclass(frozen=True)
class Join(Located):
    sides: tuple[Input, Input]
    on: Expr | None
    # For each side: whether its events probe the other, and whether they are kept when nothing matches.
    triggers: tuple[bool, bool]
    preserved: tuple[bool, bool]
    # For a join to an aggregation: one pattern or two bounds, and the granularity.
    within: tuple[Expr, ...] = ()
    per: Expr | None = None


@dataclass(frozen=True)
class Step(Located):
    """One `[ref =] Stream[filter]`. Steps are numbered from 0 as written, absent ones too."""

    number: int
    input: Input


@dataclass(frozen=True)
class Absent(Located):
    step: Step
    for_ms: int | None


@dataclass(frozen=True)
class Repeat(Located):
    step: Step
    least: int
    most: int | None


@dataclass(frozen=True)
class Both(Located):
    operator: Literal["and", "or"]
    left: Step | Absent
    right: Step | Absent


@dataclass(frozen=True)
class Every(Located):
    inner: Element


@dataclass(frozen=True)
class Then(Located):
    elements: tuple[Element, ...]


Element = Step | Absent | Repeat | Both | Every | Then


@dataclass(frozen=True)
class Pattern(Located):
    root: Element
    steps: tuple[Step, ...]
    is_sequence: bool
    within_ms: int | None


# Queries


@dataclass(frozen=True)
class Selector(Located):
    """`select *` is written out. `aggregates` holds those of `having` too."""

    fields: tuple[Field, ...]
    values: tuple[Expr, ...]
    aggregates: tuple[AggregateCall, ...] = ()
    group_by: tuple[Expr, ...] = ()
    having: Expr | None = None
    # (position among `values` and then `sort_values`, descending)
    order_by: tuple[tuple[int, bool], ...] = ()
    limit: int | None = None
    offset: int = 0
    # Input fields that are sorted by but not selected.
    sort_values: tuple[Expr, ...] = ()
    # What `WHERE` asks of each pair of a join or match of a pattern, before it is aggregated. A single input has a
    # `Filter` instead.
    where: Expr | None = None

    @property
    def collapses(self) -> bool:
        return bool(self.aggregates or self.group_by)


@dataclass(frozen=True)
class Rate(Located):
    keep: Literal["all", "first", "last", "snapshot"]
    every_ms: int | None = None
    every_events: int | None = None


@dataclass(frozen=True)
class Action(Located):
    """`target` is None for `return`. `assignments` (table field, value) are written out even without `set`."""

    verb: Literal["insert", "delete", "update", "upsert", "return"]
    target: str | None
    kinds: Kinds = "current"
    on: Expr | None = None
    assignments: tuple[tuple[int, Expr], ...] = ()


@dataclass(frozen=True)
class Query(Located):
    """`name` is unique among queries, partitions and definitions. One that is made up does not depend on position."""

    name: str
    input: Input | Join | Pattern
    selector: Selector
    action: Action
    rate: Rate | None = None
    # `@ttl('1 day')`: a group's aggregates go this long after its last event.
    ttl_ms: int | None = None


@dataclass(frozen=True)
class PartitionKey(Located):
    """By `value`, or else by `ranges` of (condition, label)."""

    stream: str
    value: Expr | None
    ranges: tuple[tuple[Expr, str], ...] = ()


@dataclass(frozen=True)
class Purge:
    interval_ms: int
    idle_ms: int


@dataclass(frozen=True)
class Partition(Located):
    name: str
    keys: tuple[PartitionKey, ...]
    queries: tuple[Query, ...]
    # By name, with the `#`.
    inner_streams: Mapping[str, Stream]
    purge: Purge | None = None


Node = Query | Partition | Aggregation
Definition = Stream | Table | NamedWindow | Aggregation


@dataclass(frozen=True)
class Playback:
    idle_ms: int | None = None
    increment_ms: int = 0


@dataclass(frozen=True)
class Topology:
    name: str
    streams: Mapping[str, Stream]
    tables: Mapping[str, Table]
    windows: Mapping[str, NamedWindow]
    triggers: Mapping[str, Trigger]
    aggregations: Mapping[str, Aggregation]
    # In the order that a chunk reaches them: aggregations, then queries and partitions as written.
    nodes: tuple[Node, ...]
    playback: Playback | None = None
    description: str = ""
    warnings: tuple[str, ...] = ()
    # Those that the program defines, which on-demand statements can call too.
    functions: Mapping[str, Entry[Expr]] = field(default_factory=dict, compare=False, repr=False)
    # The `${NAME}` values that the program used. Any may be a secret: see `headrace.plan.secrets`.
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    # The rewrite rules of `headrace.plan.physical` that a test has turned off.
    rules_off: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    # Of the program: see `headrace.plan.identity`.
    digest: str = field(default="", kw_only=True, compare=False)
    # Each comes after those that it reads. The stream of a view's name carries its changes.
    views: Mapping[str, View] = field(default_factory=dict, kw_only=True)


@dataclass(frozen=True)
class OnDemand(Located):
    """One statement run once. `source` is None where the select list holds only constants."""

    source: str | None
    selector: Selector
    on: Expr | None = None
    within: tuple[Expr, ...] = ()
    per: Expr | None = None
    action: Action | None = None
