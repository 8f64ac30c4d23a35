"""The logical plan of a view. A relation passes on all its input's variables unless it groups or unites them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.views.circuit import Frame, Grid, JoinKind, Measure, Ranking, SortKey
from headrace.plan.views.json_values import Places
from headrace.plan.views.terms import TRUE, Variables, used

Measures = tuple[tuple[Column, Measure], ...]


@dataclass(frozen=True, eq=False)
class Relation:
    @property
    def inputs(self) -> tuple[Relation, ...]:
        return ()

    def with_inputs(self, *inputs: Relation) -> Relation:
        return self

    @property
    def added(self) -> Iterable[Column]:
        return ()

    @property
    def reads(self) -> set[Column]:
        """The variables that its own expressions use."""
        return set()

    @cached_property
    def columns(self) -> set[Column]:
        return set(self.added).union(*(input.columns for input in self.inputs))

    @cached_property
    def size(self) -> int:
        """Of its tree, where a relation counts as often as it is read."""
        return 1 + sum(input.size for input in self.inputs)

    @cached_property
    def free(self) -> set[Column]:
        """The variables that it takes from an enclosing query."""
        own = self.reads.difference(*(input.columns for input in self.inputs))
        return own.union(*(input.free for input in self.inputs))


@dataclass(frozen=True, eq=False)
class Scan(Relation):
    """A stream's last column is the event's time in ms."""

    name: str
    kind: Literal["stream", "table", "view"]
    fields: tuple[Column, ...]
    adds_only: bool
    unique: tuple[tuple[Column, ...], ...] = ()
    # The column that `time=` names.
    time: Column | None = None
    lags_us: Mapping[Column, int] = field(default_factory=dict)
    json_places: Mapping[Column, Places] = field(default_factory=dict)

    @property
    def added(self) -> Iterable[Column]:
        return self.fields


@dataclass(frozen=True, eq=False)
class OneRow(Relation):
    pass


@dataclass(frozen=True, eq=False)
class Unary(Relation):
    input: Relation

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return (self.input,)

    def with_inputs(self, *inputs: Relation) -> Relation:
        return replace(self, input=inputs[0])


@dataclass(frozen=True, eq=False)
class Filter(Unary):
    condition: Expr

    @property
    def reads(self) -> set[Column]:
        return used(self.condition)


@dataclass(frozen=True, eq=False)
class Map(Unary):
    """Each value reads only the input's columns."""

    values: tuple[tuple[Column, Expr], ...]

    @property
    def added(self) -> Iterable[Column]:
        return [column for column, _ in self.values]

    @property
    def reads(self) -> set[Column]:
        return used(*(value for _, value in self.values))


@dataclass(frozen=True, eq=False)
class Unnest(Unary):
    items: Expr
    item: Column
    position: Column
    keeps_empty: bool = False

    @property
    def added(self) -> Iterable[Column]:
        return self.item, self.position

    @property
    def reads(self) -> set[Column]:
        return used(self.items)


@dataclass(frozen=True, eq=False)
class Repeat(Unary):
    times: Column

    @property
    def reads(self) -> set[Column]:
        return {self.times}


@dataclass(frozen=True, eq=False)
class Windows(Unary):
    time: Column
    grid: Grid
    start: Column
    end: Column
    # Over dates in a zone: the instants at which `start` and `end` begin there, which a `Map` above computes.
    local_edges: tuple[Column, ...] = ()

    @property
    def added(self) -> Iterable[Column]:
        return self.start, self.end

    @property
    def reads(self) -> set[Column]:
        return {self.time}


@dataclass(frozen=True)
class Ties:
    """Relations whose ties have one `name` must break them alike. Their `columns` correspond by position."""

    name: Hashable
    columns: tuple[Column, ...]


@dataclass(frozen=True, eq=False)
class Keyed(Unary):
    """Rows that differ in `keys` have no effect on each other."""

    keys: tuple[Column, ...]
    measures: Measures = field(default=(), kw_only=True)
    order: tuple[SortKey, ...] = field(default=(), kw_only=True)
    # Set where the result depends on the order of rows that can tie.
    ties: Ties | None = field(default=None, kw_only=True)

    @property
    def added(self) -> Iterable[Column]:
        return [column for column, _ in self.measures]

    @property
    def reads(self) -> set[Column]:
        return {*self.keys, *(key.column for key in self.order), *read_by(self.measures)}


@dataclass(frozen=True, eq=False)
class Aggregate(Keyed):
    # The start and end of windows, where both are keys. Either tells the other.
    twins: tuple[tuple[Column, Column], ...] = ()

    @cached_property
    def columns(self) -> set[Column]:
        return {*self.keys, *self.added}


@dataclass(frozen=True, eq=False)
class Over(Keyed):
    frame: Frame


@dataclass(frozen=True, eq=False)
class Top(Keyed):
    ranking: Ranking
    offset: int
    limit: int
    number: Column | None = None

    @property
    def added(self) -> Iterable[Column]:
        return [self.number] if self.number else []


@dataclass(frozen=True, eq=False)
class Sessions(Keyed):
    """If it `is_grouped`, it gives one row for each session."""

    time: Column
    gap_us: int
    start: Column
    end: Column
    is_grouped: bool = False

    @property
    def added(self) -> Iterable[Column]:
        return *super().added, self.start, self.end

    @property
    def reads(self) -> set[Column]:
        return super().reads | {self.time}

    @cached_property
    def columns(self) -> set[Column]:
        return {*(self.keys if self.is_grouped else self.input.columns), *self.added}


@dataclass(frozen=True)
class Bound:
    """In every pair that matches, `right` is at most, or else at least, `left + offset`."""

    left: Column
    right: Column
    offset: int
    is_upper: bool


@dataclass(frozen=True, eq=False)
class Join(Relation):
    kind: JoinKind
    left: Relation
    right: Relation
    condition: Expr = TRUE
    mark: Column | None = None
    is_asof: bool = False
    # The last rule takes the equalities out of the condition, and notes the bounds in the rest.
    keys: tuple[tuple[Column, Column], ...] = ()
    bounds: tuple[Bound, ...] = ()

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return self.left, self.right

    def with_inputs(self, *inputs: Relation) -> Relation:
        return replace(self, left=inputs[0], right=inputs[1])

    @property
    def reads(self) -> set[Column]:
        return used(self.condition).union(*self.keys)

    @property
    def gives_pairs(self) -> bool:
        return self.kind in ("inner", "left", "full")

    @cached_property
    def columns(self) -> set[Column]:
        return self.left.columns | (self.right.columns if self.gives_pairs else used(self.mark))


@dataclass(frozen=True, eq=False)
class Union(Relation):
    branches: tuple[Relation, ...]
    # For each branch, the columns that become `outputs`.
    sources: tuple[tuple[Column, ...], ...]
    outputs: tuple[Column, ...]

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return self.branches

    def with_inputs(self, *inputs: Relation) -> Relation:
        return replace(self, branches=inputs)

    @cached_property
    def columns(self) -> set[Column]:
        return set(self.outputs)


def by_age(columns: Iterable[Column]) -> list[Column]:
    return sorted(columns, key=lambda column: column.index)


def read_by(measures: Measures) -> set[Column]:
    return used(*(part for _, m in measures for part in (*m.arguments, m.only, *(key.column for key in m.order))))


def descendants(relation: Relation) -> Iterator[Relation]:
    """It and all below it, each once."""
    seen, pending = {relation}, [relation]
    while pending:
        yield (found := pending.pop())
        pending += (fresh := [input for input in dict.fromkeys(found.inputs) if input not in seen])
        seen.update(fresh)


def bottom_up(relation: Relation, rule: Callable[[Relation], Relation]) -> Relation:
    return rule(relation.with_inputs(*(bottom_up(input, rule) for input in relation.inputs)))


def filtered(relation: Relation, condition: Expr) -> Relation:
    return relation if condition == TRUE else Filter(relation, condition)


def with_columns(relation: Relation, values: Iterable[Expr], variables: Variables) -> tuple[Relation, list[Column]]:
    """A column for each value, computed if the relation has none."""
    made: dict[Expr, Column] = {}
    columns = [
        value
        if isinstance(value, Column) and value in relation.columns
        else made.get(value) or made.setdefault(value, variables.new(value.type))
        for value in values
    ]
    return Map(relation, tuple((column, value) for value, column in made.items())) if made else relation, columns


def renamed(relation: Relation, columns: Iterable[Column], variables: Variables) -> tuple[Relation, tuple[Column, ...]]:
    """Copies of the columns under new variables, for a relation that stands on both sides of a join."""
    values = tuple((variables.new(column.type), column) for column in columns)
    return Map(relation, values), tuple(copy for copy, _ in values)


def count_of_rows(variables: Variables, only: Column | None = None) -> tuple[Column, Measure]:
    return variables.new(Type.LONG), Measure("count", (), Type.LONG, only)
