"""The syntax tree. Both spellings of a statement give equal trees: spans take no part in equality.

Nothing here is resolved or typed. SQL's conveniences (`between`, `case`, `is not null`) are already
rewritten in terms of the core language.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from headrace.errors import Span

Kind: TypeAlias = Literal["current", "expired", "all"]


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Name(Node):
    """An identifier. That of an inner or a fault stream includes its `#` or `!`."""

    text: str


# Expressions


@dataclass(frozen=True)
class Constant(Node):
    """`type` is a type's name, or "null". A duration is a long, in milliseconds."""

    value: str | int | float | bool | None
    type: str


@dataclass(frozen=True)
class Field(Node):
    """`name`, `owner.name` or `owner[pick].name`. A negative pick counts from the end: `last` is -1."""

    name: str
    owner: str | None = None
    pick: int | None = None


@dataclass(frozen=True)
class PickedEvent(Node):
    """`step[pick]` with no field, as in `b[2] is null`."""

    owner: str
    pick: int


@dataclass(frozen=True)
class Access(Node):
    """`value.name` or `value[index]`, where `Field` and `PickedEvent` can't say it."""

    value: Expression
    part: Name | Expression


@dataclass(frozen=True)
class Call(Node):
    """A function, aggregator, stream function or window. `name` includes any namespace."""

    name: Name
    arguments: tuple[Expression, ...]
    on_all: bool = False  # Written `f(*)`.
    # An aggregate's `DISTINCT`, `FILTER (WHERE ...)`, and `ORDER BY` or `WITHIN GROUP`.
    is_distinct: bool = False
    filter: Expression | None = None
    order_by: tuple[Ordering, ...] = ()


@dataclass(frozen=True)
class Binary(Node):
    """The operator is one of `+ - * / % < <= > >= == != and or`."""

    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Unary(Node):
    operator: Literal["not", "-", "is null"]
    operand: Expression


@dataclass(frozen=True)
class Like(Node):
    text: Expression
    pattern: Expression


@dataclass(frozen=True)
class Choice(Node):
    """One `when` of a `case`. Those after it are in `otherwise`."""

    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class InTable(Node):
    condition: Expression
    table: Name


Expression: TypeAlias = Constant | Field | PickedEvent | Access | Call | Binary | Unary | Like | Choice | InTable


# Annotations


@dataclass(frozen=True)
class Option(Node):
    """Nesting is written with dots, so `@map(type='csv')` in an annotation is `map.type`. A bare value has key ""."""

    key: str
    value: str


@dataclass(frozen=True)
class Annotation(Node):
    """`@name(...)`, or what a `WITH (...)` stands for. `name` is in lower case, as in `app:name`."""

    name: str
    options: tuple[Option, ...] = ()


# Inputs


@dataclass(frozen=True)
class Filter(Node):
    condition: Expression


@dataclass(frozen=True)
class StreamFunction(Node):
    call: Call


@dataclass(frozen=True)
class InlineWindow(Node):
    call: Call


Handler: TypeAlias = Filter | StreamFunction | InlineWindow


@dataclass(frozen=True)
class Source(Node):
    stream: Name
    handlers: tuple[Handler, ...] = ()
    alias: Name | None = None
    unidirectional: bool = False


@dataclass(frozen=True)
class BucketRange(Node):
    """`within start [, end] per granularity`."""

    start: Expression
    end: Expression | None
    per: Expression


@dataclass(frozen=True)
class Join(Node):
    left: Source
    kind: Literal["inner", "left", "right", "full"]
    right: Source
    on: Expression | None
    buckets: BucketRange | None


@dataclass(frozen=True)
class Repeat(Node):
    least: int
    most: int | None
    by_sign: bool = False  # Written `+`, `*` or `?`, which only sequences allow.


@dataclass(frozen=True)
class Step(Node):
    reference: Name | None
    source: Source
    repeat: Repeat | None


@dataclass(frozen=True)
class Absent(Node):
    source: Source
    for_ms: int | None


@dataclass(frozen=True)
class Logical(Node):
    operator: Literal["and", "or"]
    left: Link
    right: Link


@dataclass(frozen=True)
class Every(Node):
    body: Link


@dataclass(frozen=True)
class Chain(Node):
    """Two or more links."""

    links: tuple[Link, ...]
    connective: Literal["->", ","]


Link: TypeAlias = Step | Absent | Logical | Every | Chain


@dataclass(frozen=True)
class Pattern(Node):
    body: Link
    within_ms: int | None


Input: TypeAlias = Source | Join | Pattern


# Queries


@dataclass(frozen=True)
class Selected(Node):
    """`o.*`, and `*` beside other values, are a field called `*`."""

    expression: Expression
    alias: Name | None


@dataclass(frozen=True)
class Ordering(Node):
    field: Expression
    descending: bool
    nulls_first: bool = False


@dataclass(frozen=True)
class Rate(Node):
    """`output KIND every ...`. Exactly one of the two periods is set."""

    kind: Literal["all", "first", "last", "snapshot"]
    every_ms: int | None
    every_events: int | None


@dataclass(frozen=True)
class Selection(Node):
    """Everything between a query's input and its action. `select` is None for `select *` and for no `select`."""

    select: tuple[Selected, ...] | None = None
    group_by: tuple[Expression, ...] = ()
    where: Expression | None = None
    having: Expression | None = None
    order_by: tuple[Ordering, ...] = ()
    limit: Expression | None = None
    offset: Expression | None = None
    rate: Rate | None = None
    is_distinct: bool = False


@dataclass(frozen=True)
class Assignment(Node):
    field: Field
    value: Expression


@dataclass(frozen=True)
class Action(Node):
    """`target` is None only for "return", and `kind` where the query names none."""

    verb: Literal["insert", "delete", "update", "upsert", "return"]
    target: Name | None
    kind: Kind | None = None
    assignments: tuple[Assignment, ...] = ()
    on: Expression | None = None


@dataclass(frozen=True)
class Statement(Node):
    annotations: tuple[Annotation, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Query(Statement):
    input: Input
    selection: Selection
    action: Action


@dataclass(frozen=True)
class Range(Node):
    condition: Expression
    label: str


@dataclass(frozen=True)
class PartitionKey(Node):
    stream: Name
    by: Expression | tuple[Range, ...]


@dataclass(frozen=True)
class Partition(Statement):
    keys: tuple[PartitionKey, ...]
    queries: tuple[Query, ...]


# Definitions


@dataclass(frozen=True)
class Column(Node):
    name: Name
    type: str


@dataclass(frozen=True)
class StreamDefinition(Statement):
    name: Name
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class TableDefinition(Statement):
    name: Name
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class IndexDefinition(Statement):
    name: Name
    table: Name
    fields: tuple[Name, ...]
    unique: bool
    options: tuple[Option, ...]


@dataclass(frozen=True)
class WindowDefinition(Statement):
    name: Name
    columns: tuple[Column, ...]
    window: Call
    kind: Kind


@dataclass(frozen=True)
class TriggerDefinition(Statement):
    """`at` is a period in milliseconds, or the text "start" or a cron expression."""

    name: Name
    at: Constant


@dataclass(frozen=True)
class FunctionDefinition(Statement):
    name: Name
    language: Name
    returns: str
    body: str


@dataclass(frozen=True)
class Buckets(Node):
    """`aggregate [by time] every ...`. With `is_range`, `granularities` holds the two ends."""

    time: Field | None
    granularities: tuple[Name, ...]
    is_range: bool


@dataclass(frozen=True)
class AggregationDefinition(Statement):
    name: Name
    input: Input
    selection: Selection
    buckets: Buckets


@dataclass(frozen=True)
class ViewDefinition(Statement):
    """`sql` is the query's text, with variables filled in. The planner parses it."""

    name: Name
    columns: tuple[Name, ...]
    options: tuple[Option, ...]
    sql: str
    is_final: bool
    body: Span = field(compare=False, repr=False)
    # Places in `sql`, each with its place in the program.
    anchors: list[tuple[int, int]] = field(compare=False, repr=False)
    # Its rows are to be printed in order, so they must hold all that they are sorted by.
    keeps_order: bool = field(default=False, compare=False, repr=False)

    def span_of(self, start: int, end: int) -> Span:
        own, written = max(anchor for anchor in self.anchors if anchor[0] <= start)
        return replace(self.body, start=written + start - own, end=min(written + end - own, self.body.end))


@dataclass(frozen=True)
class Program(Node):
    """`annotations` holds the `@App:` ones. `variables` are the `${NAME}` values used, which may be secrets."""

    annotations: tuple[Annotation, ...]
    statements: tuple[Statement, ...]
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Stored(Node):
    """What an on-demand statement reads: a table, a named window or an aggregation."""

    name: Name
    alias: Name | None
    on: Expression | None
    buckets: BucketRange | None


@dataclass(frozen=True)
class OnDemand(Node):
    """A read has `stored`, and a write has `action`."""

    stored: Stored | None
    selection: Selection
    action: Action | None
