"""How operators compose: a pipeline for each query, and a stage of pipelines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TypeVar

from headrace.plan.model import Aggregation, Query
from headrace.plan.physical.access import Access
from headrace.plan.physical.operators import Expand, Filter, Lookup, Operator, Project, RateLimit, Scan, Window
from headrace.plan.physical.steps import Fused
from headrace.rows import CURRENT, EXPIRED

Kind = TypeVar("Kind", bound=Operator)


def wanted_kinds(query: Query) -> frozenset[int]:
    """A snapshot needs every event, whichever it outputs."""
    kinds = "all" if query.rate and query.rate.keep == "snapshot" else query.action.kinds
    return frozenset({"current": [CURRENT], "expired": [EXPIRED], "all": [CURRENT, EXPIRED]}[kinds])


@dataclass(frozen=True)
class Pipeline:
    """One query or named aggregation. Rows pass through one of `inputs`, and then through `operators`."""

    node: Query | Aggregation
    # One, the two sides of a join, or a pattern's steps. Each begins with a `Scan` or a `Lookup`.
    inputs: tuple[tuple[Operator, ...], ...]
    operators: tuple[Operator, ...]
    # The names of the rules that rewrote it.
    rules: tuple[str, ...] = ()
    # Takes each single row in the place of these operators, and of those of the queries that follow.
    fused: Fused | None = None

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def wanted(self) -> frozenset[int]:
        """The kinds of event that its output is made of."""
        return wanted_kinds(self.node) if isinstance(self.node, Query) else frozenset([CURRENT])

    @property
    def wants_expired(self) -> bool:
        return EXPIRED in self.wanted

    @property
    def gives_rows_at_once(self) -> bool:
        """Whether a result can be passed on alone, with no regard to the rest of its chunk."""
        return not (self.find(RateLimit) or any(project.arranges for project in self.all(Project)))

    def window(self, number: int) -> Window | None:
        """That of one input. A buffer does not count."""
        return next((one for one in self.inputs[number] if isinstance(one, Window) and not one.call.is_buffer), None)

    def access(self, side: int) -> Access:
        """How the other side of a join searches this one."""
        first = self.inputs[side][0]
        assert isinstance(first, Scan | Lookup)
        return first.access

    def after_window(self, number: int) -> tuple[Operator, ...]:
        """The filters and stream functions that the events of one input's window pass."""
        return tuple(takewhile(lambda one: isinstance(one, Filter | Expand), self.inputs[number][::-1]))[::-1]

    def __iter__(self) -> Iterator[Operator]:
        for operators in *self.inputs, self.operators:
            yield from operators

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [operator for operator in self if isinstance(operator, kind)]

    def find(self, kind: type[Kind]) -> Kind | None:
        return next(iter(self.all(kind)), None)

    def one(self, kind: type[Kind]) -> Kind:
        [operator] = self.all(kind)
        return operator

    def swapped(self, old: Operator, *new: Operator) -> "Pipeline":
        def swap(operators: tuple[Operator, ...]) -> tuple[Operator, ...]:
            return tuple(kept for operator in operators for kept in (new if operator is old else [operator]))

        return replace(self, inputs=tuple(map(swap, self.inputs)), operators=swap(self.operators))

    def without(self, operator: Operator) -> "Pipeline":
        return self.swapped(operator)

    def after(self, *rules: str) -> "Pipeline":
        return replace(self, rules=tuple(dict.fromkeys((*self.rules, *rules))))


@dataclass(frozen=True)
class PhysicalStage:
    # By name, those inside partitions too.
    pipelines: Mapping[str, Pipeline]
    # The operators that belong to no query, by the name of their named window, trigger, table or partition.
    shared: Mapping[str, Operator]
    # The queries whose output can come back to them.
    cyclic: frozenset[str] = frozenset()
    # The queries that a row passes through become one loop body.
    fuses_queries: bool = True
    # The tables that have one row for each of the stage's keys.
    one_row_tables: frozenset[str] = frozenset()

    def __iter__(self) -> Iterator[Operator]:
        yield from self.shared.values()
        for pipeline in self.pipelines.values():
            yield from pipeline

    @property
    def uses_time(self) -> bool:
        return any(operator.uses_time for operator in self)

    @property
    def sets_timers(self) -> bool:
        return any(operator.sets_timers for operator in self)

    @property
    def reads_clock(self) -> bool:
        return any(operator.reads_clock for operator in self)

    @property
    def keeps_state(self) -> bool:
        return any(operator.keeps_state for operator in self)

    @property
    def multiplies_rows(self) -> bool:
        """Whether one chunk may give any number of results. A fused scatter that is gathered again gives one."""
        fusions = [pipeline.fused for pipeline in self.pipelines.values() if pipeline.fused]
        gathered = {name for fused in fusions if fused.aggregates for name in fused.queries}
        others = [
            operator for name, pipeline in self.pipelines.items() if name not in gathered for operator in pipeline
        ]
        return bool(self.cyclic) or any(operator.multiplies_rows for operator in (*self.shared.values(), *others))
