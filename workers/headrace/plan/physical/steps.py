"""Queries without state as one straight run of steps over variables, with no row built between them.

A variable is a `Column`. The first are the fields of the input row, and each step that makes a value adds one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.model import AggregateCall, StreamCall
from headrace.plan.physical.operators import Filter, Operator


@dataclass(frozen=True)
class ObjectShape:
    """The members that are read of a JSON object, in a fixed order."""

    members: tuple[tuple[str, "Shape"], ...]


@dataclass(frozen=True)
class ArrayShape:
    element: ObjectShape


Shape = Type | ObjectShape | ArrayShape


@dataclass(frozen=True)
class JsonMember(Expr):
    """A part of a parsed document: the place of a member in its `ObjectShape`, for each level."""

    document: int
    places: tuple[int, ...]


@dataclass(frozen=True)
class Let(Operator):
    variable: Column
    value: Expr

    @property
    def expressions(self) -> Iterable[Expr]:
        return (self.value,)


@dataclass(frozen=True)
class Scatter(Operator):
    """The steps after it run once for each row that the stream function gives."""

    variables: tuple[Column, ...]
    call: StreamCall

    @property
    def expressions(self) -> Iterable[Expr]:
        return self.call.arguments


@dataclass(frozen=True)
class Parse(Operator):
    """Reads the variable's JSON into this shape, as the document of the same number."""

    variable: Column
    shape: ObjectShape | ArrayShape


@dataclass(frozen=True)
class ScatterElements(Operator):
    """The steps after it run once for each element of the array, which is the document of this number."""

    document: int
    array: JsonMember

    @property
    def expressions(self) -> Iterable[Expr]:
        return (self.array,)


@dataclass(frozen=True)
class NextQuery(Operator):
    """Rows that get here have left one query and entered the next, which the metrics count."""


Step = Filter | Let | Scatter | Parse | ScatterElements | NextQuery


@dataclass(frozen=True)
class Fused(Operator):
    """Runs one input row through several queries at once.

    It changes nothing until it has its result. So if any step raises, the row takes the queries' own operators, which
    alone decide what fails and where.
    """

    queries: tuple[str, ...]
    inputs: tuple[Column, ...]
    steps: tuple[Step, ...]
    # The last query's result: a row each time the steps are passed or, with aggregates, one for them all.
    values: tuple[Expr, ...]
    having: Expr | None = None
    # Each takes a variable, and then constants.
    aggregates: tuple[AggregateCall, ...] = ()

    @property
    def expressions(self) -> Iterator[Expr | None]:
        for step in self.steps:
            yield from step.expressions
        yield from (*self.values, self.having)
        yield from (argument for call in self.aggregates for argument in call.arguments)

    @property
    def scatters(self) -> bool:
        return any(isinstance(step, Scatter | ScatterElements) for step in self.steps)
